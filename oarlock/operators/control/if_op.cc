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
        "must agree in dtype, and may differ in shape. A body that does not "
        "suit the shapes of X is an error only when it is taken.");
  }
};

class IfTypes : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    const std::vector<Tensor> arguments = Bodies::Inputs(*ctx, "X");
    const BodyTypes first(*ctx, "then", arguments);
    const BodyTypes second(*ctx, "else", arguments);
    OARLOCK_ENFORCE(!first.misfit || !second.misfit, *first.misfit);
    OARLOCK_ENFORCE_EQ(
        first.results.size(), second.results.size(),
        errors::InvalidArgument("`then` has %d outputs, but `else` has %d",
                                first.results.size(), second.results.size()));
    std::vector<Tensor> types;
    for (size_t i = 0; i < first.results.size(); ++i) {
      types.push_back(Either(first.results[i], second.results[i], i));
      if (first.misfit) types[i] = second.results[i];
      if (second.misfit) types[i] = first.results[i];
    }
    Bodies::SetOutputTypes(*ctx, "Out", types);
  }
};

class IfKernel : public OpKernel<bool> {
 public:
  explicit IfKernel(const ExecutionContext& ctx)
      : passed_(ctx, "X"),
        then_(ctx, "then", Bodies::Inputs(ctx, "X")),
        else_(ctx, "else", Bodies::Inputs(ctx, "X")) {}

  void Compute(const ExecutionContext& ctx) const override {
    std::vector<Tensor> feeds;
    passed_.AppendFeeds(ctx, &feeds);
    std::vector<Tensor> results;
    (IsTrue(*ctx.Input("Cond")) ? then_ : else_).Enter().Run(feeds, &results);
    MoveToOutputs(results, ctx.MultiOutput("Out"));
  }

 private:
  PassedSlot passed_;
  CompiledBody then_;
  CompiledBody else_;
};

REGISTER_OPERATOR(if, ControlFlowOp, IfMaker, IfTypes);
REGISTER_OP_CPU_KERNEL(if, IfKernel);

}  // namespace
}  // namespace oarlock
