#include <numeric>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class BilinearMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "[batch, m]").OfType("T");
    AddInput("Y", "[batch, n]").OfType("T");
    AddInput("Weight", "[outputs, m, n]").OfType("T");
    AddInput("Bias", "[1, outputs]").OfType("T").AsDispensable();
    AddOutput("Out", "[batch, outputs]").OfType("T");
    AddSample({{"X", {2, 3}},
               {"Y", {2, 4}},
               {"Weight", {5, 3, 4}},
               {"Bias", {1, 5}}});
    AddComment(
        "x * Weight[k] * y + Bias[k], for each pair of rows and each k.");
  }
};

class BilinearOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim weight = MatchInputDim(*ctx, "Weight", DDim::Unknown(3));
    Dim batch = MatchInputDim(*ctx, "X", {Dim(), weight[1]})[0];
    batch = MatchInputDim(*ctx, "Y", {batch, weight[2]})[0];
    if (ctx->HasInput("Bias")) MatchInputDim(*ctx, "Bias", {1, weight[0]});
    ctx->SetOutputDim("Out", {batch, weight[0]});
  }
};

template <typename T>
class BilinearKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& weight = *ctx.Input("Weight");
    const int64_t m = weight.dims()[1];
    const int64_t n = weight.dims()[2];
    const T* x = ctx.Input("X")->data<T>();
    const T* y = ctx.Input("Y")->data<T>();
    const T* bias = DataOrNull<T>(ctx.Input("Bias"));
    Tensor& result = *ctx.Output("Out");
    T* out = result.data<T>();
    for (int64_t item = 0; item < result.dims()[0]; ++item, x += m, y += n) {
      const T* row = weight.data<T>();
      for (int64_t k = 0; k < result.dims()[1]; ++k) {
        double sum = bias == nullptr ? 0 : bias[k];
        for (int64_t i = 0; i < m; ++i, row += n) {
          sum += x[i] * std::inner_product(row, row + n, y, 0.0);
        }
        *out++ = static_cast<T>(sum);
      }
    }
  }
};

REGISTER_OPERATOR(bilinear_tensor_product, BilinearOp, BilinearMaker);
REGISTER_OP_KERNELS(bilinear_tensor_product, BilinearKernel, kWideFloatTypes);

void BilinearGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  const auto set = [&](const char* slot, const char* equation,
                       const char* first, const char* second) {
    ctx.SetInputGrad(slot, [&] {
      return Apply("einsum",
                   {{"Operands", grad},
                    {"Operands", ctx.Input(first)},
                    {"Operands", ctx.Input(second)}},
                   {{"equation", equation}});
    });
  };
  set("X", "bk,bn,kmn->bm", "Y", "Weight");
  set("Y", "bk,bm,kmn->bn", "X", "Weight");
  set("Weight", "bk,bm,bn->kmn", "X", "Y");
  ctx.SetInputGrad("Bias", [&] { return SumAlong(grad, 0); });
}
REGISTER_OP_GRADIENT(bilinear_tensor_product, BilinearGradient);

}  // namespace
}  // namespace oarlock
