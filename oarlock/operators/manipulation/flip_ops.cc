#include <vector>

#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

class FlipOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "X, backward along those axes.").OfType("T");
    AddAttr<std::vector<int>>("axis", "The axes to reverse.");
    AddComment("Reverses the order of elements along axes.");
  }
};

class FlipOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ReadAxisSet(*ctx, "axis", ctx->GetInputDim("X"));
    ctx->ShareDim("X", "Out");
  }
};

class FlipKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const AxisSet axes = ReadAxisSet(ctx, "axis", x->dims());
    StridedView view = {x, x->dims(), x->strides()};
    for (int axis = 0; axis < view.dims.size(); ++axis) {
      if (!axes[axis]) continue;
      view.offset += (view.dims[axis] - 1) * view.strides[axis];
      view.strides[axis] = -view.strides[axis];
    }
    return PrepareCopy(ctx, view, ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(flip, FlipOp, FlipOpMaker);
REGISTER_OP_KERNELS(flip, AnyDevice<FlipKernel>::Kernel, kEveryType);
REGISTER_OP_VERSION(flip).AddCheckpoint(
    "Renamed dims to axis.",
    OpVersionDesc().DeleteAttr("dims", "It is now axis."));
REGISTER_OPERATOR(reverse, FlipOp, FlipOpMaker);
REGISTER_OP_KERNELS(reverse, AnyDevice<FlipKernel>::Kernel, kEveryType);

REGISTER_OP_GRADIENT(flip, SymmetricGradient);
REGISTER_OP_GRADIENT(reverse, SymmetricGradient);

}  // namespace
}  // namespace oarlock
