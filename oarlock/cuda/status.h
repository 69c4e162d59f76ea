#ifndef OARLOCK_CUDA_STATUS_H_
#define OARLOCK_CUDA_STATUS_H_

// Turns the statuses of NVIDIA's libraries into our errors.

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <memory>
#include <string_view>
#include <type_traits>

// Calls `function`, and throws an error that names it unless it succeeds.
#define OARLOCK_CALL(function, ...) \
  ::oarlock::cuda::Check(function(__VA_ARGS__), #function)

namespace oarlock::cuda {

void Check(cudaError_t status, std::string_view call);
void Check(cublasStatus_t status, std::string_view call);
void Check(cudnnStatus_t status, std::string_view call);
void Check(nvrtcResult status, std::string_view call);

// Warns, once per library, that it rejected a case and a slow kernel runs.
void WarnTurnedDown(std::string_view library, std::string_view cause);

// A handle of pointer type, which its library's function destroys.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// Calls `create(&handle, arguments...)`.
template <typename Status, typename Handle, typename... Parameters>
Owned<Handle> Create(std::string_view call,
                     Status (*create)(Handle*, Parameters...),
                     Status (*destroy)(Handle),
                     std::type_identity_t<Parameters>... arguments) {
  Handle handle = nullptr;
  Check(create(&handle, arguments...), call);
  return {handle, destroy};
}

#define OARLOCK_CREATE(create, ...) \
  ::oarlock::cuda::Create(#create, create, __VA_ARGS__)

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_STATUS_H_
