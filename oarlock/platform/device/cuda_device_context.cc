#include "oarlock/platform/cuda_device_context.h"

#include "oarlock/platform/device/cuda_backend.h"
#include "oarlock/platform/errors.h"

namespace oarlock {

void CheckCuda(int status, std::string_view call) {
  if (status != 0) cuda::LoadBackend().check(status, call);
}

CUDADeviceContext::CUDADeviceContext(int index)
    : DeviceContext(CUDAPlace(index)) {
  try {
    const cuda::Backend& backend = cuda::LoadBackend();
    const int count = backend.count_devices();
    OARLOCK_ENFORCE(index >= 0 && index < count,
                    errors::Unavailable("the number of GPUs is %d", count));
    device_ = backend.open(index);
  } catch (const Error& error) {
    throw error.In(GetPlace().ToString() + " is not available");
  }
  stream_ = device_->stream();
}

void CUDADeviceContext::Activate() const { device_->Activate(); }

std::shared_ptr<void> CUDADeviceContext::Allocate(size_t bytes) const {
  return device_->Allocate(bytes);
}

void CUDADeviceContext::Copy(const void* from, void* to, size_t bytes) const {
  device_->Copy(from, to, bytes);
}

void CUDADeviceContext::CopyFromHost(const void* from, void* to,
                                     size_t bytes) const {
  device_->CopyFromHost(from, to, bytes);
}

void CUDADeviceContext::CopyToHost(const void* from, void* to,
                                   size_t bytes) const {
  device_->CopyToHost(from, to, bytes);
}

internal::DeviceQueue* CUDADeviceContext::Queue() const { return device_; }

}  // namespace oarlock
