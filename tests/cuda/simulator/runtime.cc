// The CUDA runtime, with one GPU and one stream.

#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cuda/simulator/simulator.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {};
struct CUevent_st {
  // How much work came before it.
  int64_t position = 0;
};

namespace oarlock::simulator {
namespace {

constexpr size_t kMemoryBytes = size_t{4} << 30;
constexpr size_t kAlignment = 256;

std::byte* MapMemory() {
  void* memory = mmap(nullptr, kMemoryBytes, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  // Opening and closing it takes time for each page that has been touched.
  madvise(memory, kMemoryBytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

struct Machine {
  // Runs the work up to `position`, and only meanwhile opens the memory.
  void RunUpTo(int64_t position) {
    RequireNoRecording();
    if (done >= position) return;
    mprotect(memory, kMemoryBytes, PROT_READ | PROT_WRITE);
    for (; done < position; ++done) {
      waiting.front()();
      waiting.pop_front();
    }
    mprotect(memory, kMemoryBytes, PROT_NONE);
  }
  int64_t end() const { return done + std::ssize(waiting); }

  std::byte* memory = MapMemory();
  size_t used = 0;
  std::map<void*, size_t> sizes;
  std::map<size_t, std::vector<void*>> free_blocks;
  std::map<void*, size_t, std::greater<>> pinned;
  std::deque<std::function<void()>> waiting;
  int64_t done = 0;
  std::optional<CUgraph_st> recording;
  std::thread::id recorder;
  std::map<std::string, int64_t, std::less<>> calls;
  std::recursive_mutex mutex;
};

// Holds the machine's lock while it lives.
struct Locked {
  Machine* operator->() const { return &Instance(); }
  static Machine& Instance() {
    static auto* const machine = new Machine;
    return *machine;
  }

  std::scoped_lock<std::recursive_mutex> lock{Instance().mutex};
};

void RequirePinned(const void* pointer, size_t bytes) {
  const Locked machine;
  const auto block = machine->pinned.lower_bound(const_cast<void*>(pointer));
  Require(block != machine->pinned.end() &&
              static_cast<const char*>(pointer) + bytes <=
                  static_cast<char*>(block->first) + block->second,
          "a copy from pageable memory would wait");
}

}  // namespace

void Require(bool condition, std::string_view rule) {
  if (condition) return;
  std::cerr << "the simulated GPU objects: " << rule << '\n';
  std::abort();
}

void RequireOnDevice(const void* pointer, size_t alignment) {
  const Locked machine;
  Require(
      pointer >= machine->memory && pointer < machine->memory + machine->used,
      "that is no device memory");
  Require(reinterpret_cast<uintptr_t>(pointer) % alignment == 0,
          "a pointer is not aligned as promised");
}

void RequireNoRecording() {
  Require(!Locked()->recording, "that call has no place in a recording");
}

void Enqueue(std::function<void()> work) {
  const Locked machine;
  if (!machine->recording) return machine->waiting.push_back(std::move(work));
  Require(machine->recorder == std::this_thread::get_id(),
          "another thread's work is caught in a recording");
  machine->recording->work.push_back(std::move(work));
}

double Floats::operator[](int64_t index) const {
  if (dtype == DataType::kFloat32) {
    return static_cast<const float*>(data)[index];
  }
  return dtype == DataType::kFloat16
             ? float{static_cast<const float16*>(data)[index]}
             : float{static_cast<const bfloat16*>(data)[index]};
}

void Floats::Set(int64_t index, double value) const {
  VisitDataType(dtype, [&]<typename T>() {
    static_cast<T*>(const_cast<void*>(data))[index] = Cast<T>(value);
  });
}

// NOLINTBEGIN(readability-*,google-runtime-int): the signatures are NVIDIA's.
extern "C" {

// For tests: how often `function` has been called.
int64_t CountSimulatedCalls(const char* function) {
  return Locked()->calls[function];
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "an error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetDevice(int* index) {
  *index = 0;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int) {
  *value = name == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  *stream = new CUstream_st;
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) {
  const Locked machine;
  if (machine->done < machine->end()) ++machine->calls[__func__];
  machine->RunUpTo(machine->end());
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) {
  RequireNoRecording();
  ++Locked()->calls[__func__];
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  RequireNoRecording();
  event->position = Locked()->end();
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Locked()->RunUpTo(event->position);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned) {
  *block = std::malloc(bytes);
  Locked()->pinned[*block] = bytes;
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* block) {
  Locked()->pinned.erase(block);
  std::free(block);
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) {
  return cudaSuccess;
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t,
                                    cudaStream_t) {
  RequireNoRecording();
  const Locked machine;
  ++machine->calls[__func__];
  if (bytes > kMemoryBytes) return cudaErrorMemoryAllocation;
  const size_t size = std::bit_ceil(std::max(bytes, kAlignment));
  std::vector<void*>& free = machine->free_blocks[size];
  if (free.empty()) {
    if (machine->used + size > kMemoryBytes) return cudaErrorMemoryAllocation;
    free.push_back(machine->memory + machine->used);
    machine->sizes[free.back()] = size;
    machine->used += size;
  }
  *block = free.back();
  free.pop_back();
  Enqueue([=, start = *block] {
#ifdef __SANITIZE_ADDRESS__
    ASAN_POISON_MEMORY_REGION(start, size);
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
#endif
    // NaN, in any float.
    std::memset(start, 0xFF, std::min<size_t>(bytes, 1 << 16));
  });
  return cudaSuccess;
}
cudaError_t cudaFreeAsync(void* block, cudaStream_t) {
  RequireNoRecording();
  const Locked machine;
  machine->free_blocks[machine->sizes.at(block)].push_back(block);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t) {
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  const bool is_download = kind == cudaMemcpyDeviceToHost;
  is_upload ? RequirePinned(from, bytes) : RequireOnDevice(from);
  is_download ? RequirePinned(to, bytes) : RequireOnDevice(to);
  if (is_upload || is_download) {
    RequireNoRecording();
    ++Locked()->calls[is_upload ? "upload" : "download"];
  }
  Enqueue([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block,
                             void** arguments, size_t, cudaStream_t) {
  Require(grid.x > 0 && block.x > 0 && block.x <= 1024, "bad geometry");
  const auto* kernel = static_cast<const Kernel*>(function);
  Require(kernel->argument_bytes + 8 <= 4096, "the arguments are too large");
  std::vector<std::max_align_t> argument(
      (kernel->argument_bytes / sizeof(std::max_align_t)) + 1);
  std::memcpy(argument.data(), arguments[1], kernel->argument_bytes);
  ++Locked()->calls[__func__];
  Enqueue([=, count = *static_cast<int64_t*>(arguments[0])] {
    kernel->run(grid.x, block.x, count, argument.data());
  });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  RequireNoRecording();
  const Locked machine;
  ++machine->calls[__func__];
  machine->recording.emplace();
  machine->recorder = std::this_thread::get_id();
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = new CUgraph_st(*std::exchange(Locked()->recording, std::nullopt));
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph,
                                 unsigned long long) {
  *ready = new CUgraphExec_st{*graph};
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  delete ready;
  return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t) {
  RequireNoRecording();
  ++Locked()->calls[__func__];
  std::ranges::for_each(ready->work, Enqueue);
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-*,google-runtime-int)

}  // namespace oarlock::simulator
