#include <array>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/operators/control/control_flow.h"

namespace oarlock {
namespace {

class IfMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareCondition(this, "One element.");
    AddInput("X", "The inputs of either body.")
        .AsDuplicable()
        .AsDispensable()
        .OrContainer();
    AddOutput("Out", "The outputs of the body that ran.")
        .AsDuplicable()
        .OrContainer();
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
    auto& [runners, feeds, results] = StateOf<State>(ctx);
    const absl::Cleanup let_go = [&fed = feeds] { fed.clear(); };
    passed_.AppendFeeds(ctx, &feeds);
    // The body can reuse the memory of the last run's results.
    const auto outputs = ctx.MultiOutput("Out");
    results.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      results[i] = *outputs[i];
      internal::TensorAccess::DropMemory(outputs[i]);
    }
    const bool is_true = IsTrue(*ctx.Input("Cond"));
    (is_true ? then_ : else_).Run(feeds, &runners[is_true ? 1 : 0], &results);
    MoveToOutputs(results, outputs);
  }

  bool HasPacked(std::string_view slot) const override { return slot == "X"; }

 private:
  struct State {
    std::array<std::optional<Runner>, 2> runners;
    std::vector<Tensor> feeds;
    std::vector<Tensor> results;
  };
  PassedSlot passed_;
  CompiledBody then_;
  CompiledBody else_;
};

REGISTER_OPERATOR(if, ControlFlowOp, IfMaker, IfTypes);
REGISTER_OP_CPU_KERNEL(if, IfKernel);

}  // namespace
}  // namespace oarlock
