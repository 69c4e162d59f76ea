#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class ConstantOfShapeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Shape", "1-D: the size of each axis.")
        .OfType(kTypes<int64_t>)
        .DecidesShape();
    DeclareTypedOutput(this, kAllTypes, "The filled tensor.");
    AddAttr<Scalar>("value", "The value, which must fit in the dtype.")
        .SetDefault(0);
    AddComment(
        "Makes a tensor filled with one value, whose shape is the contents of "
        "another.");
  }
};

class ConstantOfShapeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckFitsDtype(*ctx, "the value", ctx->Attr<Scalar>("value"));
    MatchInputDim(*ctx, "Shape", {Dim()});
    ctx->SetOutputDim("Out", ShapeOf(ctx->GetInputInts("Shape")));
  }
};

template <typename Device, typename T>
class ConstantOfShapeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareFill<Device>(ctx, ctx.Attr<Scalar>("value").To<T>());
  }
};

REGISTER_OP_WITHOUT_GRADIENT(constant_of_shape, ConstantOfShapeOp,
                             ConstantOfShapeOpMaker);
REGISTER_OP_KERNELS(constant_of_shape, ConstantOfShapeKernel, kAllTypes);

}  // namespace
}  // namespace oarlock
