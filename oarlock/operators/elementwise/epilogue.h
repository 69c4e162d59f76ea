#ifndef OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_

// What a product can take over from the operators after it.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/operators/elementwise/element_function.h"

namespace oarlock {

// The comment of an operator that only passes should add.
std::string CompilersOwn(std::string_view what);

// Attribute `activation` and body `function`, each after a prefix.
class FusedActivation {
 public:
  static void Declare(OpProtoAndCheckerMaker& maker,
                      const std::string& prefix = "");

  // An operator that declares neither has none.
  explicit FusedActivation(const OpContext& ctx,
                           const std::string& prefix = "");

  kernels::Epilogue epilogue() const {
    return {nullptr, activation_, function_ ? &function_->chain() : nullptr};
  }
  // Null if it has none.
  const ElementFunction* function() const { return function_.get(); }

 private:
  kernels::Activation activation_;
  std::unique_ptr<ElementFunction> function_;
};

// Input Residual, which is added to a product before its activation.
void DeclareResidual(OpProtoAndCheckerMaker& maker);
DDim WithResidual(const InferShapeContext& ctx, const DDim& product);

// Computes a product of `dims`, and what follows it, into `output`.
using GemmCall = std::function<void(const kernels::Epilogue&, float* output)>;

// Ends `product` with any residual and with `activation`, which must outlive
// the launch.
Launch PrepareEpilogue(const ExecutionContext& ctx, const DDim& dims,
                       const FusedActivation& activation, Tensor* out,
                       GemmCall product);

// Shares out a kernel's workspace, in floats.
class ScratchPlan {
 public:
  // Returns where they start.
  int64_t Take(int64_t count);
  // Once all is taken.
  Tensor* Workspace(const ExecutionContext& ctx) const;

  static float* At(Tensor* workspace, int64_t offset) {
    return static_cast<float*>(workspace->raw_data()) + offset;
  }

 private:
  Dim size_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_EPILOGUE_H_
