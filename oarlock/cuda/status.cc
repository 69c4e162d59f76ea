#include "oarlock/cuda/status.h"

#include <mutex>
#include <set>
#include <string>

#include "oarlock/platform/errors.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock::cuda {
namespace {

[[noreturn]] void Throw(bool is_out_of_memory, std::string_view call,
                        const char* cause) {
  // Clears the error, or the next launch would be blamed for it.
  cudaGetLastError();
  const auto& error =
      is_out_of_memory ? errors::ResourceExhausted : errors::External;
  throw error("%s failed: %s", call, cause);
}

}  // namespace

void Check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  Throw(status == cudaErrorMemoryAllocation, call, cudaGetErrorString(status));
}

void Check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Throw(status == CUBLAS_STATUS_ALLOC_FAILED, call,
        cublasLtGetStatusString(status));
}

void Check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  Throw(status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
            status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
        call, cudnnGetErrorString(status));
}

void Check(nvrtcResult status, std::string_view call) {
  if (status == NVRTC_SUCCESS) return;
  Throw(status == NVRTC_ERROR_OUT_OF_MEMORY, call, nvrtcGetErrorString(status));
}

void WarnTurnedDown(std::string_view library, std::string_view cause) {
  static auto* const said = new std::set<std::string_view>;
  static auto* const mutex = new std::mutex;
  const std::scoped_lock lock(*mutex);
  if (!said->insert(library).second) return;
  LogWarning(std::string(library) + " has turned a step down (" +
             std::string(cause) + "), so a slower kernel runs it");
}

}  // namespace oarlock::cuda
