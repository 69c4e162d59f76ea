#include <algorithm>
#include <limits>

#include "oarlock/framework/op_registry.h"

namespace oarlock {
namespace {

template <typename Size>
class ShapeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "Any tensor.").OfType("T").ShapeOnly();
    AddOutput("Out", "The size of each axis.").OfType(kTypes<Size>);
    AddComment("Gives the shape of a tensor as a 1-D tensor.");
  }
};

template <typename Size>
class ShapeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = ctx->GetInputDim("Input");
    for (const Dim dim : dims) {
      OARLOCK_ENFORCE_LE(
          dim.min(), std::numeric_limits<Size>::max(),
          errors::OutOfRange("shape %s does not fit in %s; use shape64", dims,
                             kDataTypeOf<Size>));
    }
    ctx->SetOutputDim("Out", {dims.size()});
    ctx->SetOutputInts("Out", {dims.begin(), dims.end()});
  }
};

template <typename Size>
class ShapeKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [dims = ctx.Input("Input")->dims(), out = ctx.Output("Out")] {
      std::ranges::transform(dims, out->template data<Size>(),
                             [](Dim dim) { return static_cast<Size>(dim); });
    };
  }
};

class SizeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "Any tensor.").OfType("T").ShapeOnly();
    AddOutput("Out", "The count, as a 0-D tensor.").OfType(kTypes<int64_t>);
    AddComment("Counts the elements of a tensor.");
  }
};

class SizeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {});
    ctx->SetOutputInts("Out", {ctx->GetInputDim("Input").numel()});
  }
};

class SizeKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [count = ctx.Input("Input")->numel(), out = ctx.Output("Out")] {
      *out->data<int64_t>() = count;
    };
  }
};

class IsEmptyOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T").ShapeOnly();
    AddOutput("Out", "The answer, as a 0-D tensor.").OfType(kTypes<bool>);
    AddComment("Whether a tensor has no elements.");
  }
};

class IsEmptyOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out", {});
  }
};

class IsEmptyKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    *ctx.Output("Out")->data<bool>() = ctx.Input("X")->numel() == 0;
  }
};

REGISTER_OP_WITHOUT_GRADIENT(is_empty, IsEmptyOp, IsEmptyOpMaker);
REGISTER_OP_KERNELS(is_empty, IsEmptyKernel, kEveryType);
REGISTER_OP_WITHOUT_GRADIENT(size, SizeOp, SizeOpMaker);
REGISTER_OP_KERNELS(size, SizeKernel, kEveryType);
REGISTER_OP_WITHOUT_GRADIENT(shape, ShapeOp<int32_t>, ShapeOpMaker<int32_t>);
REGISTER_OP_KERNELS(shape, ShapeKernel<int32_t>, kEveryType);
REGISTER_OP_WITHOUT_GRADIENT(shape64, ShapeOp<int64_t>, ShapeOpMaker<int64_t>);
REGISTER_OP_KERNELS(shape64, ShapeKernel<int64_t>, kEveryType);

}  // namespace
}  // namespace oarlock
