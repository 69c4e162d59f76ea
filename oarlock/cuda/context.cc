#include "oarlock/cuda/context.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "oarlock/cuda/compiler.h"
#include "oarlock/cuda/precompiled.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock::cuda {
namespace {

template <typename Function>
Function* FromDriver(const char* name) {
  void* function = nullptr;
  OARLOCK_CALL(cudaGetDriverEntryPointByVersion, name, &function, 12000,
               cudaEnableDefault, nullptr);
  OARLOCK_ENFORCE(function != nullptr,
                  errors::Unavailable("the driver lacks %s", name));
  return reinterpret_cast<Function*>(function);
}

int AttributeOf(int device, cudaDeviceAttr name) {
  int value = 0;
  OARLOCK_CALL(cudaDeviceGetAttribute, &value, name, device);
  return value;
}

Owned<cudaMemPool_t> NewPool(int device) {
  if (AttributeOf(device, cudaDevAttrMemoryPoolsSupported) == 0) return nullptr;
  cudaMemPoolProps where{};
  where.allocType = cudaMemAllocationTypePinned;
  where.location = {cudaMemLocationTypeDevice, device};
  auto pool = OARLOCK_CREATE(cudaMemPoolCreate, cudaMemPoolDestroy, &where);
  // The pool keeps this much, or each wait would return all of it to the
  // driver.
  uint64_t kept_bytes = 256 << 20;
  OARLOCK_CALL(cudaMemPoolSetAttribute, pool.get(),
               cudaMemPoolAttrReleaseThreshold, &kept_bytes);
  return pool;
}

}  // namespace

Staging::Staging(cudaStream_t stream)
    : stream_(stream),
      buffer_(OARLOCK_CREATE(cudaHostAlloc, cudaFreeHost, 2 * kHalfBytes,
                             cudaHostAllocDefault)) {
  for (auto& event : left_) {
    event = OARLOCK_CREATE(cudaEventCreateWithFlags, cudaEventDestroy,
                           cudaEventDisableTiming);
  }
}

std::byte* Staging::Take(size_t bytes) {
  if (used_ + bytes > kHalfBytes) {
    OARLOCK_CALL(cudaEventRecord, left_[half_].get(), stream_);
    OARLOCK_CALL(cudaEventSynchronize, left_[1 - half_].get());
    half_ = 1 - half_;
    used_ = 0;
  }
  constexpr size_t kLine = 256;
  return static_cast<std::byte*>(buffer_.get()) + (half_ * kHalfBytes) +
         std::exchange(used_, (used_ + bytes + kLine - 1) / kLine * kLine);
}

void Staging::Upload(const void* from, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kHalfBytes) {
    const size_t size = std::min(kHalfBytes, bytes - done);
    std::byte* pinned = Take(size);
    std::memcpy(pinned, static_cast<const std::byte*>(from) + done, size);
    OARLOCK_CALL(cudaMemcpyAsync, static_cast<std::byte*>(to) + done, pinned,
                 size, cudaMemcpyHostToDevice, stream_);
  }
}

void Staging::Download(const void* from, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kHalfBytes) {
    const size_t size = std::min(kHalfBytes, bytes - done);
    std::byte* pinned = Take(size);
    OARLOCK_CALL(cudaMemcpyAsync, pinned,
                 static_cast<const std::byte*>(from) + done, size,
                 cudaMemcpyDeviceToHost, stream_);
    OARLOCK_CALL(cudaStreamSynchronize, stream_);
    std::memcpy(static_cast<std::byte*>(to) + done, pinned, size);
  }
}

Context::Context(int index)
    : index_(index),
      get_context_(FromDriver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")),
      set_context_(FromDriver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent")) {
  const auto turn = Turn();
  capability_ = (10 * AttributeOf(index, cudaDevAttrComputeCapabilityMajor)) +
                AttributeOf(index, cudaDevAttrComputeCapabilityMinor);
  // The stream is non-blocking, or a graph capture would forbid the default
  // one.
  stream_ = OARLOCK_CREATE(cudaStreamCreateWithFlags, cudaStreamDestroy,
                           cudaStreamNonBlocking);
  others_ = OARLOCK_CREATE(cudaEventCreateWithFlags, cudaEventDestroy,
                           cudaEventDisableTiming);
  pool_ = NewPool(index);
  staging_.emplace(stream());
  fault_ = OARLOCK_CREATE(cudaHostAlloc, cudaFreeHost,
                          sizeof(FaultReporter::Record), cudaHostAllocMapped);
  *static_cast<FaultReporter::Record*>(fault_.get()) = {};
}

void Context::Activate() { OARLOCK_CALL(cudaSetDevice, index_); }

// If the GPU cannot be made current, the next call to it fails and says why.
void Context::lock() {
  mutex_.lock();
  if (depth_++ > 0) return;
  if (get_context_(&previous_) != CUDA_SUCCESS) previous_ = nullptr;
  cudaSetDevice(index_);
}

void Context::unlock() {
  if (--depth_ == 0 && previous_ != nullptr) set_context_(previous_);
  mutex_.unlock();
}

void Context::WaitUnlessInARun() {
  if (depth_ == 1) OARLOCK_CALL(cudaStreamSynchronize, stream());
}

void Context::FollowOthers() {
  const auto turn = Turn();
  OARLOCK_CALL(cudaEventRecord, others_.get(), cudaStreamLegacy);
  OARLOCK_CALL(cudaStreamWaitEvent, stream(), others_.get(), 0);
}

// A failed GPU is for Finish() to report.
void Context::AwaitOthers() noexcept {
  const std::scoped_lock turn(*this);
  cudaDeviceSynchronize();
}

void Context::Finish() {
  const auto turn = Turn();
  OARLOCK_CALL(cudaStreamSynchronize, stream());
  const auto [site, value] =
      std::exchange(*static_cast<FaultReporter::Record*>(fault_.get()), {});
  const auto explain = site == 0 ? nullptr : fault_sites_.at(site);
  for (const int64_t retired : retired_sites_) fault_sites_.erase(retired);
  retired_sites_.clear();
  if (explain) throw explain(value);
}

std::shared_ptr<const FaultReporter> Context::Watch(
    std::function<Error(int64_t)> explain) {
  const auto turn = Turn();
  fault_sites_[++last_site_] = std::move(explain);
  // With unified addressing, mapped memory has one address on both sides.
  return {new FaultReporter{static_cast<FaultReporter::Record*>(fault_.get()),
                            last_site_},
          [this](const FaultReporter* reporter) {
            const std::scoped_lock lock(*this);
            retired_sites_.push_back(reporter->site);
            delete reporter;
          }};
}

Owned<cudaGraph_t> Context::Capture(const std::function<void()>& work) {
  // A thread-local capture leaves other threads free to allocate.
  OARLOCK_CALL(cudaStreamBeginCapture, stream(),
               cudaStreamCaptureModeThreadLocal);
  cudaGraph_t graph = nullptr;
  try {
    work();
  } catch (...) {
    if (cudaStreamEndCapture(stream(), &graph) == cudaSuccess) {
      cudaGraphDestroy(graph);
    }
    cudaGetLastError();
    throw;
  }
  OARLOCK_CALL(cudaStreamEndCapture, stream(), &graph);
  return {graph, cudaGraphDestroy};
}

std::function<void()> Context::Record(const std::function<void()>& work,
                                      bool may_capture) {
  const auto turn = Turn();
  // Freeing it on a thread without a context would make one on GPU 0.
  const std::shared_ptr<Recording> recording(new Recording(stream()),
                                             [this](const Recording* freed) {
                                               const auto held = Turn();
                                               delete freed;
                                             });
  is_recording_ = true;
  const absl::Cleanup stop = [this] {
    is_recording_ = false;
    building_ = nullptr;
  };
  try {
    if (may_capture) {
      recording->AddGraph(Capture(work).get());
    } else {
      building_ = recording.get();
      work();
      recording->Close();
    }
  } catch (const Error& error) {
    LogWarning(std::string("steps are launched one by one, since they cannot "
                           "be recorded as a CUDA graph: ") +
               error.what());
    return {};
  }
  return [this, recording] {
    const auto held = Turn();
    recording->Replay();
  };
}

std::shared_ptr<void> Context::Allocate(size_t bytes) {
  const auto turn = Turn();
  void* block = nullptr;
  const size_t size = std::max<size_t>(bytes, 1);
  Check(pool_ == nullptr
            ? cudaMalloc(&block, size)
            : cudaMallocFromPoolAsync(&block, size, pool_.get(), stream()),
        "allocating " + std::to_string(bytes) + " bytes on the GPU");
  std::shared_ptr<void> owner(block, [this](void* freed) { Free(freed); });
  WaitUnlessInARun();
  return owner;
}

// Work that is already queued, here or on the default stream, may still use the
// block.
void Context::Free(void* block) noexcept {
  try {
    const auto turn = Turn();
    FollowOthers();
    if (pool_ != nullptr) {
      OARLOCK_CALL(cudaFreeAsync, block, stream());
    } else {
      OARLOCK_CALL(cudaStreamSynchronize, stream());
      OARLOCK_CALL(cudaFree, block);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The process is ending, or the GPU has failed, which Finish() reports.
  }
}

void* Context::Workspace() {
  if (workspace_ == nullptr) workspace_ = Allocate(kWorkspaceBytes);
  return workspace_.get();
}

void Context::Copy(const void* from, void* to, size_t bytes) {
  if (bytes == 0) return;
  const auto turn = Turn();
  if (building_ != nullptr) {
    building_->AddCopy(from, to, bytes);
    return;
  }
  OARLOCK_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice,
               stream());
  WaitUnlessInARun();
}

void Context::CopyFromHost(const void* from, void* to, size_t bytes) {
  const auto turn = Turn();
  // A graph cannot hold this copy, since the pinned buffer is reused.
  OARLOCK_ENFORCE(!is_recording_,
                  errors::Unimplemented("a step copies from the host"));
  staging_->Upload(from, to, bytes);
  WaitUnlessInARun();
}

void Context::CopyToHost(const void* from, void* to, size_t bytes) {
  const auto turn = Turn();
  OARLOCK_ENFORCE(!is_recording_,
                  errors::Unimplemented("a step copies to the host"));
  staging_->Download(from, to, bytes);
}

BodyKernels Context::Find(const std::type_info& body) const {
  const auto found = PrecompiledKernels().find(body.name());
  OARLOCK_ENFORCE(found != PrecompiledKernels().end(),
                  errors::NotFound("the CUDA back end lacks %s", body.name()));
  return found->second;
}

Kernel Context::Compile(const std::string& source) {
  const auto turn = Turn();
  const auto known = generated_.find(source);
  if (known != generated_.end()) return known->second;
  const std::string code = CompileForGpu(source, capability_);
  cudaLibrary_t library = nullptr;
  OARLOCK_CALL(cudaLibraryLoadData, &library, code.data(), nullptr, nullptr, 0,
               nullptr, nullptr, 0);
  cudaKernel_t kernel = nullptr;
  OARLOCK_CALL(cudaLibraryGetKernel, &kernel, library, "generated");
  return generated_[source] = kernel;
}

void Context::Launch(Kernel kernel, unsigned blocks, int64_t count,
                     const void* argument) {
  if (count == 0) return;
  const auto turn = Turn();
  std::array<void*, 2> arguments = {&count, const_cast<void*>(argument)};
  const dim3 threads(kernels::internal::kBlockThreads);
  if (building_ == nullptr) {
    OARLOCK_CALL(cudaLaunchKernel, kernel, dim3(blocks), threads,
                 arguments.data(), 0, stream());
  } else {
    building_->AddKernel({const_cast<void*>(kernel), dim3(blocks), threads, 0,
                          arguments.data(), nullptr});
  }
}

}  // namespace oarlock::cuda
