#ifndef OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_

// Epilogues: the residual and activation fused into a convolution or a matmul.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/operators/elementwise/element_function.h"

namespace oarlock {

// The comment of an operator that only passes should add.
std::string InternalOpComment(std::string_view what);

// A fused activation: attribute `activation` and body `function`, whose names
// may have a prefix.
class FusedActivation {
 public:
  static void Declare(OpProtoAndCheckerMaker& maker,
                      const std::string& prefix = "");

  // If the operator declares neither, the activation is the identity.
  explicit FusedActivation(const OpContext& ctx,
                           const std::string& prefix = "");

  kernels::Epilogue epilogue() const {
    return {nullptr, activation_, function_ ? &function_->chain() : nullptr};
  }
  // Returns null if there is no body `function`.
  const ElementFunction* function() const { return function_.get(); }

 private:
  kernels::Activation activation_;
  std::unique_ptr<ElementFunction> function_;
};

// Declares input Residual, which is added before the activation.
void DeclareResidual(OpProtoAndCheckerMaker& maker);
DDim WithResidual(const InferShapeContext& ctx, const DDim& gemm);

// Runs a convolution or a matmul, with an epilogue, into `output`.
using GemmCall = std::function<void(const kernels::Epilogue&, float* output)>;

// Returns a launch that runs `gemm`, whose result has `dims`, with any residual
// and with `activation`, which must outlive the launch.
Launch PrepareEpilogue(const ExecutionContext& ctx, const DDim& dims,
                       const FusedActivation& activation, Tensor* out,
                       GemmCall gemm);

// Shares out a kernel's workspace, in floats.
class ScratchPlan {
 public:
  // Reserves `count` floats, and returns their offset.
  int64_t Take(int64_t count);
  // Requests the workspace. Call it after the last Take().
  Tensor* Workspace(const ExecutionContext& ctx) const;

  static float* At(Tensor* workspace, int64_t offset) {
    return static_cast<float*>(workspace->raw_data()) + offset;
  }

 private:
  Dim size_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_
