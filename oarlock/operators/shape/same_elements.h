// What the operators share whose Out is X in another shape.

#ifndef OARLOCK_OPERATORS_SHAPE_SAME_ELEMENTS_H_
#define OARLOCK_OPERATORS_SHAPE_SAME_ELEMENTS_H_

#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/shape/xshape.h"

namespace oarlock {

class SameElementsOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "The elements of X, in the same order.").OfType("T");
  }
};

class SameElementsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const final {
    const DDim x = ctx->GetInputDim("X");
    const DDim out = NewShape(*ctx, x);
    ctx->SetOutputDim("Out", out);
    // A LoD counts rows, so it is kept only if axis 0 is unchanged.
    if (!x.empty() && !out.empty() && x[0] == out[0]) ctx->ShareLoD("X", "Out");
    InferXShape(*ctx);
    ForwardInts(*ctx, "X");
  }

 private:
  virtual DDim NewShape(const InferShapeContext& ctx, const DDim& x) const = 0;
};

class SameElementsKernel : public PreparedKernel<> {
 public:
  bool IsView() const override { return true; }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return
        [x = ctx.Input("X"), out = ctx.Output("Out"),
         bytes = ctx.Input("X")->byte_size(), device = &ctx.device_context()] {
          device->Copy(x->raw_data(), out->raw_data(), bytes);
        };
  }
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_SHAPE_SAME_ELEMENTS_H_
