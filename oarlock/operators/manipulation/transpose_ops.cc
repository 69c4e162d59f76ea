#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/manipulation/strided_view.h"
#include "oarlock/operators/shape/xshape.h"

namespace oarlock {
namespace {

class TransposeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T").InAnyLayout();
    AddOutput("Out", "X with its axes reordered.").OfType("T");
    AddAttr<std::vector<int>>("axis", "For each axis of Out, the axis of X.");
    AddComment("Reorders the axes of a tensor.");
  }
};

bool Orders(const OpContext& ctx, const std::vector<int>& axes) {
  return ctx.Attr<std::vector<int>>("axis") == axes;
}

class TransposeOp : public OperatorWithKernel {
 public:
  // Moving the last axis to the channels leaves an image channels-last, as the
  // convolution after it wants it.
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    const bool makes_image = type.place_.is_cpu() && Orders(ctx, {0, 3, 1, 2});
    type.data_layout_ = makes_image ? DataLayout::kNHWC : DataLayout::kNCHW;
    return type;
  }
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    OARLOCK_ENFORCE_EQ(
        ReadAxisSet(*ctx, "axis", x).count(), x.size(),
        errors::InvalidArgument("axis is %s, but must list every axis of %s",
                                ctx->GetAttr("axis"), x));
    DDim out;
    for (const int axis : ctx->Attr<std::vector<int>>("axis")) {
      out.push_back(x[x.Axis(axis)]);
    }
    ctx->SetOutputDim("Out", out);
    InferXShape(*ctx);
  }
};

class TransposeKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit TransposeKernel(const ExecutionContext& ctx) {
    const bool takes_image = ctx.Input("X")->layout() == DataLayout::kNHWC;
    const bool makes_image = ctx.Output("Out")->layout() == DataLayout::kNHWC;
    is_view_ = takes_image ? Orders(ctx, {0, 2, 3, 1}) : makes_image;
  }

  bool IsView() const override { return is_view_; }
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const auto& order = ctx.Attr<std::vector<int>>("axis");
    Strides strides{};
    for (size_t i = 0; i < order.size(); ++i) {
      strides[i] = x->strides()[x->dims().Axis(order[i])];
    }
    return PrepareCopy(ctx, {x, out->dims(), strides}, out);
  }

 private:
  bool is_view_;
};

REGISTER_OPERATOR(transpose, TransposeOp, TransposeOpMaker);
REGISTER_OP_KERNELS(transpose, AnyDevice<TransposeKernel>::Kernel, kEveryType);
REGISTER_OPERATOR(transpose2, TransposeOp, WithXShape<TransposeOpMaker>);
REGISTER_OP_KERNELS(transpose2, AnyDevice<TransposeKernel>::Kernel, kEveryType);

void TransposeGradient(const GradContext& ctx) {
  const auto& order = ctx.Attr<std::vector<int>>("axis");
  std::vector<int> back(order.size());
  for (int i = 0; i < std::ssize(order); ++i) {
    back[ctx.Input("X").dims().Axis(order[i])] = i;
  }
  ctx.SetInputGrad(
      "X", Apply("transpose2", ctx.OutputGrad("Out"), {{"axis", back}}));
}
REGISTER_OP_GRADIENT(transpose, TransposeGradient);
REGISTER_OP_GRADIENT(transpose2, TransposeGradient);

}  // namespace
}  // namespace oarlock
