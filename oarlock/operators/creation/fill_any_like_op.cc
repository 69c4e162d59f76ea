#include "oarlock/framework/op_registry.h"
#include "oarlock/operators/creation/fill.h"

namespace oarlock {
namespace {

class FillAnyLikeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Gives the shape and the LoD.").ShapeOnly();
    AddOutput("Out", "The filled tensor.").OfType("T");
    AddAttr<Scalar>("value", "The value, which must fit in the dtype.")
        .SetDefault(0);
    AddDtypeAttr("dtype", "T", "The dtype of Out, or -1 for that of X.")
        .InheritsFrom("X");
    AddComment(
        "Makes a tensor shaped like X, filled with one value. The value rounds "
        "to the nearest float, or toward zero to an integer; as a bool, any "
        "but zero is true.");
  }
};

class FillAnyLikeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", ctx->GetInputDim("X"));
    ctx->ShareLoD("X", "Out");
  }
};

template <typename Device, typename T>
class FillAnyLikeKernel : public PreparedKernel<T> {
 public:
  // Once, when compiling: a value that does not fit is refused here.
  explicit FillAnyLikeKernel(const ExecutionContext& ctx)
      : value_(ctx.Attr<Scalar>("value").To<T>()) {}

  // Once per shape. Only what it returns is left for each run.
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Device* device = &ctx.device_context<Device>();
    Tensor* out = ctx.Output("Out");
    return [device, out, value = value_, count = out->numel()] {
      kernels::Fill(*device, value, out->data<T>(), count);
    };
  }

 private:
  T value_;
};

REGISTER_OP_WITHOUT_GRADIENT(fill_any_like, FillAnyLikeOp, FillAnyLikeOpMaker);
REGISTER_OP_KERNELS(fill_any_like, FillAnyLikeKernel, kEveryType);

}  // namespace
}  // namespace oarlock
