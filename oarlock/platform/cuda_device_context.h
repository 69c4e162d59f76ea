#ifndef OARLOCK_PLATFORM_CUDA_DEVICE_CONTEXT_H_
#define OARLOCK_PLATFORM_CUDA_DEVICE_CONTEXT_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "oarlock/platform/device_context.h"

struct CUstream_st;

namespace oarlock {

namespace cuda {
class Device;
}  // namespace cuda

// One GPU, and the stream that orders all work on it, and its memory too.
class CUDADeviceContext final : public DeviceContext {
 public:
  static constexpr std::string_view kDevice = "cuda";

  explicit CUDADeviceContext(int index);

  // The cudaStream_t to launch on.
  CUstream_st* stream() const { return stream_; }

  void Activate() const override;
  std::shared_ptr<void> Allocate(size_t bytes) const override;
  void Copy(const void* from, void* to, size_t bytes) const override;
  void CopyFromHost(const void* from, void* to, size_t bytes) const override;
  void CopyToHost(const void* from, void* to, size_t bytes) const override;
  internal::DeviceQueue* Queue() const override;

 private:
  cuda::Device* device_ = nullptr;
  CUstream_st* stream_ = nullptr;
};

// Throws unless `status`, the cudaError_t that `call` returned, is success.
void CheckCuda(int status, std::string_view call);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_CUDA_DEVICE_CONTEXT_H_
