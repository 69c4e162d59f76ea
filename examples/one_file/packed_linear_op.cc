#include <optional>

#include "oarlock/kernels/cpu/packed_matrix.h"
#include "oarlock/operators/composite.h"

namespace {

using oarlock::Expr;
using oarlock::Tensor;
using oarlock::kernels::PackedMatrix;

Expr Linear(const Expr& x, const Expr& weights) {
  OARLOCK_ENFORCE(weights.dims().size() == 2, "Y must be a matrix");
  return oarlock::Apply("matmul_v2", x, weights);
}

PackedMatrix Pack(const Tensor& weights) {
  return {weights.data<float>(), weights.dims()[0], weights.dims()[1]};
}

class Kernel : public oarlock::OpKernel<float> {
 public:
  // When a kernel is constructed, only constants have their elements.
  explicit Kernel(const oarlock::ExecutionContext& ctx) {
    if (ctx.Input("Y")->IsInitialized()) constant_ = Pack(*ctx.Input("Y"));
  }

  void Compute(const oarlock::ExecutionContext& ctx) const override {
    const PackedMatrix weights = constant_ ? *constant_ : Pack(*ctx.Input("Y"));
    Tensor& out = *ctx.Output("Out");
    weights.Multiply(ctx.device_context<oarlock::CPUDeviceContext>(),
                     ctx.Input("X")->data<float>(),
                     out.numel() / weights.columns(), out.data<float>());
  }

 private:
  std::optional<PackedMatrix> constant_;
};

REGISTER_COMPOSITE_OP(packed_linear, Linear, "X times the matrix Y.");
REGISTER_OP_CPU_KERNEL(packed_linear, Kernel);

}  // namespace
