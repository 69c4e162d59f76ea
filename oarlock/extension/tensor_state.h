// What a paddle::Tensor holds, and the ways between it and our own tensors.

#ifndef OARLOCK_EXTENSION_TENSOR_STATE_H_
#define OARLOCK_EXTENSION_TENSOR_STATE_H_

#include <memory>
#include <string>

#include "oarlock/extension/tensor.h"
#include "oarlock/framework/tensor.h"

namespace oarlock::extension::detail {

struct TensorState {
  // Throws for a tensor that is not defined.
  static TensorState& Of(const Tensor& tensor);
  // Shares the elements of `*memory`.
  static Tensor Over(std::shared_ptr<oarlock::Tensor> memory);
  static Tensor Holding(TensorState state);

  oarlock::DataType dtype = oarlock::DataType::kFloat32;
  DDim dims = {};
  // Views reach their elements through this pointer, so replacing what it
  // points to moves them all.
  std::shared_ptr<oarlock::Tensor> memory = {};
  // In bytes.
  size_t offset = 0;
  std::string name = {};
};

// These share the elements.
Tensor ToPaddle(const oarlock::Tensor& tensor);
// The result owns its memory only if it is all of an allocation. Otherwise it
// must not outlive `tensor`.
oarlock::Tensor FromPaddle(const Tensor& tensor);

// Throws unless the host can use memory there.
void CheckIsHost(const Place& place);
// Throws for a negative size.
oarlock::DDim KnownDims(const std::vector<int64_t>& shape);

}  // namespace oarlock::extension::detail

#endif  // OARLOCK_EXTENSION_TENSOR_STATE_H_
