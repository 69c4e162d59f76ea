// The operators with which gradients are clipped by their Euclidean norm.

#include <algorithm>
#include <cmath>

#include "oarlock/autodiff/gradient.h"

namespace oarlock {
namespace {

template <typename T>
double SumOfSquares(const Tensor& x) {
  const T* values = x.data<T>();
  double sum = 0;
  for (int64_t i = 0, count = x.numel(); i < count; ++i) {
    sum += static_cast<double>(values[i]) * values[i];
  }
  return sum;
}

class SquaredL2NormMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Any shape.").OfType("T");
    AddOutput("Out", "Of shape [1].").OfType("T");
    AddComment("The sum of the squares of all elements.");
  }
};

class SquaredL2NormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {1});
  }
};

template <typename T>
class SquaredL2NormKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<T>() = Cast<T>(SumOfSquares<T>(*ctx.Input("X")));
  }
};

REGISTER_OPERATOR(squared_l2_norm, SquaredL2NormOp, SquaredL2NormMaker);
REGISTER_OP_KERNELS(squared_l2_norm, SquaredL2NormKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(squared_l2_norm, [](const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  ctx.SetInputGrad(
      "X", x * (2 * ReshapeLike(ctx.OutputGrad("Out"), NumberLike(x, 0))));
});

class ClipByNormMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Any shape.").OfType("T");
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<float>("max_norm", "The greatest norm of Out.").GreaterThan(0);
    AddSample({{"X", {4, 5}}}, {{"max_norm", 1}});
    AddComment("Scales X down if its Euclidean norm is above max_norm.");
  }
};

template <typename T>
class ClipByNormKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const double norm = std::sqrt(SumOfSquares<T>(x));
    const double most = ctx.Attr<float>("max_norm");
    const double factor = norm <= most ? 1 : most / norm;
    std::transform(x.data<T>(), x.data<T>() + x.numel(),
                   ctx.Output("Out")->data<T>(),
                   [&](T value) { return static_cast<T>(value * factor); });
  }
};

REGISTER_OP_WITHOUT_GRADIENT(clip_by_norm, UnchangedShapeOp, ClipByNormMaker);
REGISTER_OP_KERNELS(clip_by_norm, ClipByNormKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
