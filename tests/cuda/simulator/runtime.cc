// The CUDA runtime. Its GPUs share one memory and one stream. GPU 1 is newer
// than any toolkit, and has no memory pools.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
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
struct CUctx_st {};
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
  bool is_spoilt = false;
  bool has_waiting_thread = false;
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

std::array<CUctx_st, 2> contexts;
thread_local CUctx_st* current = nullptr;

void MakeCurrent(int device) {
  current = &contexts.at(device);
  ++Locked()->calls["context " + std::to_string(device)];
}

// As most calls do, on a thread that has none.
void NeedContext() {
  if (current == nullptr) MakeCurrent(0);
}

CUresult GetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult SetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

std::function<void()> KernelWork(const void* function, dim3 grid, dim3 block,
                                 void** arguments) {
  Require(grid.x > 0 && block.x > 0 && block.x <= 1024, "bad geometry");
  const auto* kernel = static_cast<const Kernel*>(function);
  Require(kernel->argument_bytes + 8 <= 4096, "the arguments are too large");
  std::vector<std::max_align_t> argument(
      (kernel->argument_bytes / sizeof(std::max_align_t)) + 1);
  std::memcpy(argument.data(), arguments[1], kernel->argument_bytes);
  return [=, count = *static_cast<int64_t*>(arguments[0])] {
    kernel->run(grid.x, block.x, count, argument.data());
  };
}

// A node's handle is its number, from 1.
cudaError_t AddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                    const cudaGraphNode_t* after, size_t count,
                    std::function<void()> work) {
  Require(graph->work.empty() ? count == 0
                              : count == 1 && std::bit_cast<size_t>(*after) ==
                                                  graph->work.size(),
          "a node may run before the one that it needs");
  graph->work.push_back(std::move(work));
  *node = std::bit_cast<cudaGraphNode_t>(graph->work.size());
  return cudaSuccess;
}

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
  *count = contexts.size();
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  MakeCurrent(device);
  return cudaSuccess;
}
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  *function = std::string_view(name) == "cuCtxGetCurrent"
                  ? reinterpret_cast<void*>(GetCurrent)
                  : reinterpret_cast<void*>(SetCurrent);
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name,
                                   int device) {
  *value = 0;
  if (name == cudaDevAttrComputeCapabilityMajor) *value = device == 0 ? 9 : 99;
  if (name == cudaDevAttrMemoryPoolsSupported) *value = device == 0 ? 1 : 0;
  return cudaSuccess;
}

// From any thread, it fails during a capture, and spoils that.
cudaError_t cudaDeviceSynchronize() {
  const Locked machine;
  ++machine->calls[__func__];
  if (machine->recording) {
    machine->is_spoilt = true;
    return cudaErrorStreamCaptureUnsupported;
  }
  machine->RunUpTo(machine->end());
  return cudaSuccess;
}

// For tests: makes each capture meet another thread's wait. Returns how many of
// those failed.
int64_t SimulateAWaitingThread(bool is_there) {
  Locked()->has_waiting_thread = is_there;
  return std::exchange(Locked()->calls["failed waits"], 0);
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

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool,
                              const cudaMemPoolProps* where) {
  *pool = reinterpret_cast<cudaMemPool_t>(contexts.data());
  return where->location.id == 0 ? cudaSuccess : cudaErrorNotSupported;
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

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return cudaMallocFromPoolAsync(block, bytes, nullptr, nullptr);
}
cudaError_t cudaFree(void* block) { return cudaFreeAsync(block, nullptr); }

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
  ++Locked()->calls[__func__];
  Enqueue(KernelWork(function, grid, block, arguments));
  return cudaSuccess;
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) {
  *graph = new CUgraph_st;
  return cudaSuccess;
}
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* call) {
  return AddNode(node, graph, after, count,
                 KernelWork(call->func, call->gridDim, call->blockDim,
                            call->kernelParams));
}
cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, size_t count,
                                     void* to, const void* from, size_t bytes,
                                     cudaMemcpyKind) {
  RequireOnDevice(from);
  RequireOnDevice(to);
  return AddNode(node, graph, after, count,
                 [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  RequireNoRecording();
  const Locked machine;
  ++machine->calls[__func__];
  machine->recording.emplace();
  machine->recorder = std::this_thread::get_id();
  if (machine->has_waiting_thread && cudaDeviceSynchronize() != cudaSuccess) {
    ++machine->calls["failed waits"];
  }
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  const Locked machine;
  const auto captured = std::exchange(machine->recording, std::nullopt);
  if (!captured || std::exchange(machine->is_spoilt, false)) {
    return cudaErrorStreamCaptureInvalidated;
  }
  *graph = new CUgraph_st(*captured);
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
  NeedContext();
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
