#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape/same_elements.h"

namespace oarlock {
namespace {

class AssignOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor, array or optional.").OfType("T").OrContainer();
    AddOutput("Out", "Its copy.").OfType("T").OrContainer();
    AddComment("Copies a variable.");
  }
};

class AssignOp : public SameElementsOp {
  DDim NewShape(const InferShapeContext& /*ctx*/,
                const DDim& x) const override {
    return x;
  }
};

class AssignKernel : public SameElementsKernel {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit AssignKernel(const ExecutionContext& ctx)
      : is_container_(IsContainer(ctx.GetInputDataType("X"))) {}

  bool IsView() const override { return !is_container_; }

  Launch Prepare(const ExecutionContext& ctx) const override {
    if (!is_container_) return SameElementsKernel::Prepare(ctx);
    return [x = ctx.Input("X"), out = ctx.Output("Out")] { *out = *x; };
  }

 private:
  bool is_container_;
};

class AssignedType : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    ctx->SyncTypeAndDataType("X", "Out");
  }
};

REGISTER_OPERATOR(assign, AssignOp, AssignOpMaker, AssignedType);
REGISTER_OP_KERNELS(assign, AnyDevice<AssignKernel>::Kernel, kEveryType);
REGISTER_OP_WITHOUT_GRADIENT(share_data, AssignOp, AssignOpMaker, AssignedType);
REGISTER_OP_KERNELS(share_data, AnyDevice<AssignKernel>::Kernel, kEveryType);

REGISTER_OP_GRADIENT(assign, ReshapingGradient);

}  // namespace
}  // namespace oarlock
