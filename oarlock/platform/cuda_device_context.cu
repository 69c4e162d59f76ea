#include <cuda_runtime.h>

#include <algorithm>

#include "oarlock/platform/cuda_device_context.h"
#include "oarlock/platform/errors.h"

namespace oarlock {

void CheckCuda(int status, std::string_view call) {
  if (status == cudaSuccess) return;
  // Clears it, or the next launch would be blamed for it.
  cudaGetLastError();
  const auto& error = status == cudaErrorMemoryAllocation
                          ? errors::ResourceExhausted
                          : errors::External;
  throw error("%s failed: %s", call,
              cudaGetErrorString(static_cast<cudaError_t>(status)));
}

CUDADeviceContext::CUDADeviceContext(int index)
    : DeviceContext(CUDAPlace(index)) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  OARLOCK_ENFORCE(status == cudaSuccess,
                  errors::Unavailable("%s is not available: no usable GPU or "
                                      "driver was found (%s)",
                                      GetPlace(), cudaGetErrorString(status)));
  OARLOCK_ENFORCE(index >= 0 && index < count,
                  errors::Unavailable("%s is not available: there are %d GPUs",
                                      GetPlace(), count));
  Activate();
  CheckCuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking),
            "cudaStreamCreate");
}

void CUDADeviceContext::Activate() const {
  CheckCuda(cudaSetDevice(GetPlace().index()), "cudaSetDevice");
}

std::shared_ptr<void> CUDADeviceContext::Allocate(size_t bytes) const {
  Activate();
  void* block = nullptr;
  CheckCuda(cudaMalloc(&block, std::max<size_t>(bytes, 1)), "cudaMalloc");
  // cudaFree waits for the kernels that still use the block.
  return {block, [](void* freed) { cudaFree(freed); }};
}

void CUDADeviceContext::Copy(const void* from, void* to, size_t bytes) const {
  Activate();
  CheckCuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_),
            "cudaMemcpyAsync");
}

void CUDADeviceContext::CopyFromHost(const void* from, void* to,
                                     size_t bytes) const {
  // Waits as well, since `from` may be pinned and is reused after the call.
  CopyToHost(from, to, bytes);
}

void CUDADeviceContext::CopyToHost(const void* from, void* to,
                                   size_t bytes) const {
  Copy(from, to, bytes);
  CheckCuda(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

}  // namespace oarlock
