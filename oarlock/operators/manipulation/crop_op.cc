#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

constexpr IntListArgument kWindowShape = {"Shape", "ShapeTensor", "shape",
                                          /*list_comes_first=*/true};
constexpr IntListArgument kOffsets = {"Offsets", "OffsetsTensor", "offsets",
                                      /*list_comes_first=*/true};

class CropOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "The window.").OfType("T");
    kWindowShape.Declare(this, "the window's shape, where -1 runs to the end");
    kOffsets.Declare(this, "where it starts on each axis, or none for 0");
    AddSample({{"X", {4, 5}}}, {{"shape", {2, -1}}, {"offsets", {1, 2}}});
    AddComment("Cuts a window, which must lie inside it, out of a tensor.");
  }
};

class CropOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    const IntList shape = kWindowShape.Read(*ctx).value_or(IntList(out.size()));
    IntList offsets = kOffsets.Read(*ctx).value_or(IntList(out.size()));
    if (offsets.empty()) offsets.resize(out.size(), int64_t{0});
    OARLOCK_ENFORCE(
        std::ssize(shape) == out.size() && std::ssize(offsets) == out.size(),
        errors::InvalidArgument(
            "X has shape %s, but there are %d sizes and %d offsets", out,
            shape.size(), offsets.size()));
    const DDim corner = ShapeOf(offsets);
    for (int axis = 0; axis < out.size(); ++axis) {
      out[axis] -= corner[axis];
      if (shape[axis].value() == -1) continue;
      const Dim size = ShapeOf(IntList{shape[axis]})[0];
      OARLOCK_ENFORCE_LE(
          size.min(), out[axis].max(),
          errors::OutOfRange("the window runs past the end of axis %d", axis));
      out[axis] = size;
    }
    ctx->SetOutputDim("Out", out);
  }
};

class CropKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    StridedView view = {x, ctx.Output("Out")->dims(), x->strides()};
    const IntList offsets = kOffsets.Read(ctx);
    for (size_t axis = 0; axis < offsets.size(); ++axis) {
      view.offset += *offsets[axis].value() * view.strides[axis];
    }
    return PrepareCopy(ctx, view, ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(crop_tensor, CropOp, CropOpMaker);
REGISTER_OP_KERNELS(crop_tensor, AnyDevice<CropKernel>::Kernel, kEveryType);

REGISTER_OP_GRADIENT(crop_tensor, MovingGradient);

}  // namespace
}  // namespace oarlock
