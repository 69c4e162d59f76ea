#include <cmath>

#include "oarlock/kernels/cpu/reduce/reduce.h"
#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

class NormOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Vectors, along the axis.").OfType("T");
    AddOutput("Out", "X / Norm.").OfType("T");
    AddOutput("Norm", "sqrt(sum(X * X) + epsilon); the axis has size 1.")
        .OfType("T")
        .AsIntermediate();
    AddAttr<int>("axis", "The axis to normalise along.").SetDefault(1);
    AddAttr<float>("epsilon", "Keeps Norm from zero.").SetDefault(1e-10F);
    AddComment("Scales vectors to unit length.");
  }
};

class NormOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    ctx->SetOutputDim("Out", dims);
    dims[dims.Axis(ctx->Attr<int>("axis"))] = 1;
    ctx->SetOutputDim("Norm", dims);
  }
};

template <typename T>
class NormKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    Tensor* norm = ctx.Output("Norm");
    const auto lanes = kernels::Lanes::Along(x->dims(), ctx.Attr<int>("axis"));
    const double epsilon = ctx.Attr<float>("epsilon");
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      const T* from = x->data<T>();
      T* to = out->data<T>();
      T* lengths = norm->data<T>();
      kernels::Reduce(*cpu, {kernels::Reduction::Kind::kNorm}, x->dtype(),
                      lanes, from, lengths);
      for (int64_t i = 0; i < lanes.count(); ++i) {
        lengths[i] = static_cast<T>(
            std::sqrt((double{lengths[i]} * lengths[i]) + epsilon));
      }
      cpu->ParallelFor(lanes.outer * lanes.size, lanes.inner,
                       [&](int64_t begin, int64_t end) {
                         for (int64_t row = begin; row < end; ++row) {
                           const T* divisors =
                               lengths + (row / lanes.size * lanes.inner);
                           const int64_t first = row * lanes.inner;
                           for (int64_t i = 0; i < lanes.inner; ++i) {
                             to[first + i] = from[first + i] / divisors[i];
                           }
                         }
                       });
    };
  }
};

REGISTER_OPERATOR(norm, NormOp, NormOpMaker);
REGISTER_OP_KERNELS(norm, NormKernel, kWideFloatTypes);

void NormGradient(const GradContext& ctx) {
  const Expr out = ctx.Output("Out");
  const Expr grad = ctx.OutputGrad("Out");
  const Expr along = SumAlong(grad * out, ctx.Attr<int>("axis"));
  ctx.SetInputGrad("X", ((grad - (out * along)) / ctx.Output("Norm")) +
                            (out * ctx.OutputGrad("Norm")));
}
REGISTER_OP_GRADIENT(norm, NormGradient);

}  // namespace
}  // namespace oarlock
