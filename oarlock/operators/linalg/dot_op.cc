#include <type_traits>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

struct Dot : OpProtoAndCheckerMaker {
  void Make() override {
    AddTypeVar("T", kWideFloatTypes | kIndexTypes | kTypes<uint64_t>);
    AddInput("X", "The left factor.").OfType("T");
    AddInput("Y", "The right factor.").OfType("T");
    AddOutput("Out", "The product.").OfType("T");
    AddComment("The inner product of two vectors, or of each pair of rows.");
  }
};

class DotOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = MatchInputDim(*ctx, "Y", ctx->GetInputDim("X"));
    OARLOCK_ENFORCE(dims.size() == 1 || dims.size() == 2,
                    errors::InvalidArgument(
                        "X must have 1 or 2 dims, but has shape %s", dims));
    ctx->SetOutputDim("Out", dims.Slice(0, dims.size() - 1));
  }
};

template <typename T>
class DotKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const T* x = ctx.Input("X")->data<T>();
    const T* y = ctx.Input("Y")->data<T>();
    Tensor& out = *ctx.Output("Out");
    const int64_t rows = out.numel();
    const int64_t length = ctx.Input("X")->numel() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      Sum sum = 0;
      for (int64_t i = row * length; i < (row + 1) * length; ++i) {
        sum += static_cast<Sum>(x[i]) * static_cast<Sum>(y[i]);
      }
      out.data<T>()[row] = static_cast<T>(sum);
    }
  }
};

REGISTER_OPERATOR(dot, DotOp, Dot);
REGISTER_OP_KERNELS(dot, DotKernel, kWideFloatTypes | kIndexTypes);

void DotGradient(const GradContext& ctx) {
  const Expr grad = Unsqueeze(ctx.OutputGrad("Out"), {-1});
  ctx.SetInputGrad("X", [&] { return grad * ctx.Input("Y"); });
  ctx.SetInputGrad("Y", [&] { return grad * ctx.Input("X"); });
}
REGISTER_OP_GRADIENT(dot, DotGradient);

}  // namespace
}  // namespace oarlock
