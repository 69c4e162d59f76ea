#include "oarlock/kernels/progressions.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class LinspaceOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Start", "One element: the first point.").OnHost();
    AddInput("Stop", "One element: the last point.").OnHost();
    AddInput("Num", "One element: how many points.")
        .OfType(kIndexTypes)
        .DecidesShape();
    DeclareTypedOutput(this, kEveryNumberType, "The points.");
    AddComment(
        "Makes evenly spaced points from Start to Stop, which are converted to "
        "the dtype first and must fit in it. Both ends are exact, and a single "
        "point is Start. Integer points are each truncated toward zero.");
  }
};

class LinspaceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckOneElement(*ctx, "Start");
    CheckOneElement(*ctx, "Stop");
    ctx->SetOutputDim("Out", {ReadSize(*ctx, "Num")});
  }
};

template <typename T>
T ReadEnd(const Tensor& end, const char* slot) {
  const Scalar value = end.at(0);
  OARLOCK_ENFORCE(value.FitsIn(kDataTypeOf<T>),
                  errors::InvalidArgument("%s %s does not fit in %s", slot,
                                          value, DataType{kDataTypeOf<T>}));
  return value.To<T>();
}

template <typename Device, typename T>
class LinspaceKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* start = ctx.Input("Start");
    const Tensor* stop = ctx.Input("Stop");
    Tensor* out = ctx.Output("Out");
    return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
      kernels::ForEachIndex(
          *device, count,
          kernels::LinspaceElement<T>{ReadEnd<T>(*start, "Start"),
                                      ReadEnd<T>(*stop, "Stop"), count - 1,
                                      out->data<T>()});
    };
  }
};

void LinspaceGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  const Expr one = NumberLike(grad, 1);
  const Expr gaps = Apply("elementwise_max", CountRatio(grad, one) - one, one);
  Expr toward_stop = grad * (PositionsLike(grad) / gaps);
  SetSummedGrad(ctx, "Start", [&] { return grad - toward_stop; });
  SetSummedGrad(ctx, "Stop", [&] { return toward_stop; });
}

REGISTER_OPERATOR(linspace, LinspaceOp, LinspaceOpMaker);
REGISTER_OP_GRADIENT(linspace, LinspaceGradient);
REGISTER_OP_KERNELS(linspace, LinspaceKernel, kEveryNumberType);
REGISTER_OP_VERSION(linspace).AddCheckpoint(
    "The program can choose the dtype.",
    OpVersionDesc().NewAttr("dtype", "The dtype of Out.", DataType::kFloat32));

}  // namespace
}  // namespace oarlock
