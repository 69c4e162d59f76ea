#ifndef OARLOCK_CUDA_CONTEXT_H_
#define OARLOCK_CUDA_CONTEXT_H_

#include <cuda.h>

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "oarlock/cuda/recording.h"
#include "oarlock/cuda/status.h"
#include "oarlock/kernels/cuda/gpu.h"

namespace oarlock::cuda {

// Copies across the bus through pinned memory. An upload returns as soon as its
// source has been read, and waits only if the GPU is half the buffer behind.
class Staging {
 public:
  explicit Staging(cudaStream_t stream);

  void Upload(const void* from, void* to, size_t bytes);
  void Download(const void* from, void* to, size_t bytes);

 private:
  static constexpr size_t kHalfBytes = 8 << 20;

  // Returns room that the GPU no longer reads, of at most half the buffer.
  std::byte* Take(size_t bytes);

  cudaStream_t stream_;
  Owned<void*> buffer_;
  // For each half, when the copies that used it are over.
  std::array<Owned<cudaEvent_t>, 2> left_;
  size_t half_ = 0;
  size_t used_ = 0;
};

// One GPU. It is never destroyed, so what it hands out may point back to it.
class Context final : public Gpu {
 public:
  explicit Context(int index);

  // Takes the stream, and makes this the thread's current GPU. Every user of
  // the stream must lock, or another thread's graph capture might record its
  // work.
  void lock() override;
  void unlock() override;
  void FollowOthers() override;
  void AwaitOthers() noexcept override;
  void Finish() override;
  std::function<void()> Record(const std::function<void()>& work,
                               bool may_capture) override;

  CUstream_st* stream() const override { return stream_.get(); }
  void Activate() override;
  std::shared_ptr<void> Allocate(size_t bytes) override;
  void Copy(const void* from, void* to, size_t bytes) override;
  void CopyFromHost(const void* from, void* to, size_t bytes) override;
  void CopyToHost(const void* from, void* to, size_t bytes) override;

  BodyKernels Find(const std::type_info& body) const override;
  Kernel Compile(const std::string& source) override;
  void Launch(Kernel kernel, unsigned blocks, int64_t count,
              const void* argument) override;
  std::shared_ptr<const FaultReporter> Watch(
      std::function<Error(int64_t)> explain) override;

  // These are defined in matmuls.cc, convolutions.cc and recurrent.cc.
  std::function<void(const Gemm::Operands&)> Plan(const Gemm& gemm) override;
  std::function<void(const Convolution::Operands&)> Plan(
      const Convolution& convolution) override;
  Recurrent::Plan Plan(const Recurrent& recurrent) override;

 private:
  // What NVIDIA advises for cuBLASLt on Hopper, and as much again for cuDNN's
  // quicker methods.
  static constexpr size_t kWorkspaceBytes = 64 << 20;

  [[nodiscard]] std::unique_lock<Context> Turn() {
    return std::unique_lock(*this);
  }
  // Outside a run, a caller may go on to use the memory on a stream of its own.
  void WaitUnlessInARun();
  void Free(void* block) noexcept;
  Owned<cudaGraph_t> Capture(const std::function<void()>& work);

  // Makes a call to one of NVIDIA's libraries take its turn, or join a
  // recording.
  template <typename Operands>
  std::function<void(const Operands&)> LibraryCall(
      std::function<void(const Operands&)> call) {
    return [this, call = std::move(call)](const Operands& data) {
      const auto turn = Turn();
      building_ == nullptr ? call(data)
                           : building_->AddCall([call, data] { call(data); });
    };
  }
  std::function<void(const Gemm::Operands&)> PlanInParts(const Gemm& gemm);

  // Each is created on first use, which must not be during a graph capture.
  cublasLtHandle_t Cublas();
  cudnnHandle_t Cudnn();
  // All plans share one workspace, since the stream runs them in order.
  void* Workspace();

  int index_;
  // The runtime cannot go back to a thread's GPU without making a context
  // there, even if the thread has never used one. So the driver is asked.
  decltype(&cuCtxGetCurrent) get_context_;
  decltype(&cuCtxSetCurrent) set_context_;
  int capability_ = 0;
  bool is_recording_ = false;
  // Null unless a recording is being built without a capture.
  Recording* building_ = nullptr;
  std::recursive_mutex mutex_;
  // The lock's recursion depth, and the thread's context before it locked.
  int depth_ = 0;
  CUcontext previous_ = nullptr;
  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> others_;
  // Null if the device has no memory pools.
  Owned<cudaMemPool_t> pool_;
  std::optional<Staging> staging_;
  Owned<cublasLtHandle_t> cublas_;
  Owned<cudnnHandle_t> cudnn_;
  std::shared_ptr<void> workspace_;
  std::unordered_map<std::string, Kernel> generated_;
  // A FaultReporter::Record in pinned memory, which both sides can reach.
  Owned<void*> fault_;
  std::map<int64_t, std::function<Error(int64_t)>> fault_sites_;
  // Kernels in flight may still report these sites until the stream is idle.
  std::vector<int64_t> retired_sites_;
  int64_t last_site_ = 0;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_CONTEXT_H_
