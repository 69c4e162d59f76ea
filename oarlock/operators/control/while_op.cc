#include <cstddef>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/operators/control/control_flow.h"
#include "oarlock/platform/random_stream.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

class WhileMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareCondition(this, "One element: whether to make a first pass.");
    AddInput("X", "The state before it.").AsDuplicable();
    AddInput("Shared", "What every pass reads.").AsDuplicable().AsDispensable();
    AddOutput("Out", "The state after the last pass.").AsDuplicable();
    AddOutput("Stacked", "The body's further outputs, with an axis of passes.")
        .AsDuplicable()
        .AsDispensable();
    Bodies::Declare(this, "body");
    AddComment(
        "Runs `body` again and again. It takes the state and then Shared. It "
        "gives whether to go on, the next state, which may change shape, and "
        "any further outputs, which may not.");
  }
};

// The types that hold in every iteration.
struct LoopTypes {
  explicit LoopTypes(const OpContext& ctx)
      : state_size(ctx.InputSize("X")), arguments(Bodies::Inputs(ctx, "X")) {
    for (Tensor& state : arguments) state = Either(state, state, 0);
    for (Tensor& shared : Bodies::Inputs(ctx, "Shared")) {
      arguments.push_back(std::move(shared));
    }
    // A change of shape may need an iteration per tensor to propagate. After a
    // few, the sizes are made unknown, and then the ranks.
    constexpr int kExactPasses = 3;
    for (int pass = 1; Widen(ctx); ++pass) {
      if (pass < kExactPasses) continue;
      for (Tensor& type : std::span(arguments).first(state_size)) {
        const bool keeps_rank = pass == kExactPasses && type.dims().has_rank();
        type = TensorAccess::Describe(
            type.dtype(), keeps_rank ? DDim::Unknown(type.dims().size())
                                     : DDim::UnknownRank());
      }
    }
  }

  // Widens the state's types by one iteration. Returns whether they changed.
  bool Widen(const OpContext& ctx) {
    const auto [results, misfit] = BodyTypes(ctx, "body", arguments);
    OARLOCK_ENFORCE(
        results.size() > state_size && results[0].dtype() == DataType::kBool,
        errors::InvalidArgument(
            "the body's outputs must be a bool, and then the state of %d",
            state_size));
    bool has_changed = false;
    for (size_t i = 0; i < state_size; ++i) {
      Tensor wider = Either(arguments[i], results[i + 1], i);
      // No iteration can complete a body that its shapes do not suit.
      if (misfit) continue;
      has_changed |=
          wider.dims().ToString() != arguments[i].dims().ToString() ||
          wider.lod() != arguments[i].lod();
      arguments[i] = std::move(wider);
    }
    further.assign(results.begin() + 1 + static_cast<ptrdiff_t>(state_size),
                   results.end());
    return has_changed;
  }

  size_t state_size;
  std::vector<Tensor> arguments;
  std::vector<Tensor> further;
};

DDim WithPasses(Dim passes, const DDim& dims) {
  DDim stacked = {passes};
  for (const Dim dim : dims) stacked.push_back(dim);
  return stacked;
}

class WhileTypes : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    LoopTypes types(*ctx);
    for (Tensor& type : types.further) {
      const DDim& dims = type.dims();
      type = TensorAccess::Describe(
          type.dtype(), dims.has_rank() ? WithPasses(Dim(), dims) : dims);
    }
    Bodies::SetOutputTypes(*ctx, "Out",
                           std::span(types.arguments).first(types.state_size));
    Bodies::SetOutputTypes(*ctx, "Stacked", types.further);
  }
};

Tensor Stack(const std::vector<Tensor>& passes) {
  const DDim& dims = passes.front().dims();
  Tensor stacked(passes.front().dtype(), WithPasses(passes.size(), dims));
  auto* to = static_cast<std::byte*>(stacked.raw_data());
  for (const Tensor& pass : passes) {
    OARLOCK_ENFORCE(
        pass.dims() == dims,
        errors::InvalidArgument("shapes %s and %s cannot be stacked", dims,
                                pass.dims()));
    std::memcpy(to, pass.raw_data(), pass.byte_size());
    to += pass.byte_size();
  }
  return stacked;
}

class WhileKernel : public OpKernel<bool> {
 public:
  explicit WhileKernel(const ExecutionContext& ctx)
      : passed_(ctx, "Shared"),
        types_(ctx),
        body_(ctx, "body", types_.arguments) {}

  void Compute(const ExecutionContext& ctx) const override {
    if (!IsTrue(*ctx.Input("Cond"))) return MakeNoPass(ctx);
    std::vector<Tensor> feeds = Bodies::Inputs(ctx, "X");
    passed_.AppendFeeds(ctx, &feeds);
    const auto stacked = ctx.MultiOutput("Stacked");
    std::vector<std::vector<Tensor>> passes(stacked.size());

    Runner runner = body_.Enter();
    std::vector<Tensor> results;
    uint64_t pass = 0;
    for (bool goes_on = true; goes_on; goes_on = IsTrue(results[0])) {
      const RandomRound round(pass++);
      runner.Run(feeds, &results);
      // The next iteration reuses the old state's memory.
      for (size_t i = 0; i < types_.state_size; ++i) {
        std::swap(feeds[i], results[i + 1]);
      }
      for (size_t i = 0; i < passes.size(); ++i) {
        passes[i].push_back(results[i + 1 + types_.state_size]);
      }
    }
    MoveToOutputs(feeds, ctx.MultiOutput("Out"));
    for (size_t i = 0; i < passes.size(); ++i) {
      *stacked[i] = Stack(passes[i]);
    }
  }

 private:
  // With no iteration, stacked outputs are empty but keep their other sizes.
  void MakeNoPass(const ExecutionContext& ctx) const {
    std::vector<Tensor> arguments = Bodies::Inputs(ctx, "X");
    MoveToOutputs(arguments, ctx.MultiOutput("Out"));
    const auto stacked = ctx.MultiOutput("Stacked");
    if (stacked.empty()) return;
    arguments = Bodies::Inputs(ctx, "X");
    for (Tensor& state : arguments) TensorAccess::DropMemory(&state);
    for (Tensor& shared : Bodies::Inputs(ctx, "Shared")) {
      arguments.push_back(std::move(shared));
    }
    const auto [results, misfit] = BodyTypes(ctx, "body", arguments);
    for (size_t i = 0; i < stacked.size(); ++i) {
      const Tensor& type =
          misfit ? types_.further[i] : results[i + 1 + types_.state_size];
      DDim dims = {0};
      for (const Dim size : type.dims()) dims.push_back(size.min());
      *stacked[i] = Tensor(type.dtype(), dims);
    }
  }

  PassedSlot passed_;
  LoopTypes types_;
  CompiledBody body_;
};

REGISTER_OPERATOR(while, ControlFlowOp, WhileMaker, WhileTypes);
REGISTER_OP_CPU_KERNEL(while, WhileKernel);

}  // namespace
}  // namespace oarlock
