#include <vector>

#include "oarlock/operators/control/control_flow.h"

namespace oarlock {
namespace {

class IfMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareCondition(this, "One element.");
    AddInput("X", "The inputs of either body.").AsDuplicable().AsDispensable();
    AddOutput("Out", "The outputs of the body that ran.").AsDuplicable();
    Bodies::Declare(this, "then");
    Bodies::Declare(this, "else");
    AddComment(
        "Runs body `then` if Cond is true, or else body `else`. Their outputs "
        "must agree in dtype, and may differ in shape.");
  }
};

class IfTypes : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    const std::vector<Tensor> arguments = Bodies::Inputs(*ctx, "X");
    std::vector<Tensor> types = Bodies::Infer(*ctx, "then", arguments);
    const std::vector<Tensor> others = Bodies::Infer(*ctx, "else", arguments);
    OARLOCK_ENFORCE_EQ(
        types.size(), others.size(),
        errors::InvalidArgument("`then` has %d outputs, but `else` has %d",
                                types.size(), others.size()));
    for (size_t i = 0; i < types.size(); ++i) {
      types[i] = Either(types[i], others[i], i);
    }
    Bodies::SetOutputTypes(*ctx, "Out", types);
  }
};

class IfKernel : public OpKernel<bool> {
 public:
  explicit IfKernel(const ExecutionContext& ctx)
      : passed_(ctx, "X"),
        then_(Bodies::Compile(ctx, "then", Bodies::Inputs(ctx, "X"))),
        else_(Bodies::Compile(ctx, "else", Bodies::Inputs(ctx, "X"))) {}

  void Compute(const ExecutionContext& ctx) const override {
    std::vector<Tensor> feeds;
    passed_.AppendFeeds(ctx, &feeds);
    std::vector<Tensor> results;
    Runner(IsTrue(*ctx.Input("Cond")) ? then_ : else_).Run(feeds, &results);
    MoveToOutputs(results, ctx.MultiOutput("Out"));
  }

 private:
  PassedSlot passed_;
  CompiledProgram then_;
  CompiledProgram else_;
};

REGISTER_OPERATOR(if, ControlFlowOp, IfMaker, IfTypes);
REGISTER_OP_CPU_KERNEL(if, IfKernel);

}  // namespace
}  // namespace oarlock
