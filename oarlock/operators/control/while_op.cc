#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "oarlock/framework/ir/containers.h"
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
    AddInput("X", "The state before it.").AsDuplicable().OrContainer();
    AddInput("Shared", "What every pass reads.")
        .AsDuplicable()
        .AsDispensable()
        .OrContainer();
    AddOutput("Out", "The state after the last pass.")
        .AsDuplicable()
        .OrContainer();
    AddOutput("Stacked", "The body's further outputs, with an axis of passes.")
        .AsDuplicable()
        .AsDispensable();
    Bodies::Declare(this, "body");
    Bodies::Declare(this, "setup", /*is_optional=*/true);
    AddComment(
        "Runs `body` again and again. It takes the state and then Shared. It "
        "gives whether to go on, the next state, which may change shape, and "
        "any further outputs, which may not. A body `setup` runs on Shared "
        "before the first pass, and `body` then takes its outputs too.");
  }
};

// Appends the types that the body takes after the state.
void AppendSharedTypes(const OpContext& ctx, const std::vector<Tensor>& shared,
                       std::vector<Tensor>* arguments) {
  arguments->insert(arguments->end(), shared.begin(), shared.end());
  if (Bodies::Find(ctx, "setup") == nullptr) return;
  for (Tensor& type : BodyTypes(ctx, "setup", shared).results) {
    arguments->push_back(std::move(type));
  }
}

// The types that hold in every iteration.
struct LoopTypes {
  explicit LoopTypes(const OpContext& ctx)
      : state_size(ctx.InputSize("X")), arguments(Bodies::Inputs(ctx, "X")) {
    for (Tensor& state : arguments) state = Either(state, state, 0);
    AppendSharedTypes(ctx, Bodies::Inputs(ctx, "Shared"), &arguments);
    // A change of shape may need an iteration per tensor to propagate. After a
    // few, the sizes are made unknown, and then the ranks.
    constexpr int kExactPasses = 3;
    for (int pass = 1; Widen(ctx); ++pass) {
      if (pass < kExactPasses) continue;
      for (Tensor& type : std::span(arguments).first(state_size)) {
        // An array that is still empty has no rank of items yet.
        if (IsContainer(type.dtype()) && IsEmptyList(type)) continue;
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
          wider.lod() != arguments[i].lod() ||
          wider.dtype() != arguments[i].dtype();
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
      OARLOCK_ENFORCE(
          !IsContainer(type.dtype()),
          errors::InvalidArgument("%s cannot be stacked", type.dtype()));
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
        body_(ctx, "body", types_.arguments) {
    if (Bodies::Find(ctx, "setup") != nullptr) {
      setup_.emplace(ctx, "setup", Bodies::Inputs(ctx, "Shared"));
    }
    // The bodies have the weights. Only small constants can decide shapes.
    constexpr int64_t kMostKept = 1024;
    for (Tensor& type : types_.arguments) {
      if (type.numel() > kMostKept) TensorAccess::DropMemory(&type);
    }
  }

  void Compute(const ExecutionContext& ctx) const override {
    if (!IsTrue(*ctx.Input("Cond"))) return MakeNoPass(ctx);
    auto& [runner, setup_runner, hoisted] = StateOf<State>(ctx);
    std::vector<Tensor> feeds = Bodies::Inputs(ctx, "X");
    passed_.AppendFeeds(ctx, &feeds);
    if (setup_) {
      setup_->Run(std::span(feeds).subspan(types_.state_size), &setup_runner,
                  &hoisted);
      feeds.insert(feeds.end(), hoisted.begin(), hoisted.end());
    }
    const auto stacked = ctx.MultiOutput("Stacked");
    std::vector<std::vector<Tensor>> passes(stacked.size());

    std::vector<Tensor> results;
    uint64_t pass = 0;
    for (bool goes_on = true; goes_on; goes_on = IsTrue(results[0])) {
      const RandomRound round(pass++);
      body_.Run(feeds, &runner, &results);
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

  bool HasPacked(std::string_view slot) const override {
    return slot == "Shared";
  }

 private:
  struct State {
    std::optional<Runner> runner;
    std::optional<Runner> setup_runner;
    std::vector<Tensor> hoisted;
  };

  // With no iteration, stacked outputs are empty but keep their other sizes.
  void MakeNoPass(const ExecutionContext& ctx) const {
    std::vector<Tensor> arguments = Bodies::Inputs(ctx, "X");
    MoveToOutputs(arguments, ctx.MultiOutput("Out"));
    const auto stacked = ctx.MultiOutput("Stacked");
    if (stacked.empty()) return;
    arguments = Bodies::Inputs(ctx, "X");
    for (Tensor& state : arguments) TensorAccess::DropMemory(&state);
    std::vector<Tensor> shared = Bodies::Inputs(ctx, "Shared");
    const Tensor* compiled = types_.arguments.data();
    for (std::vector<Tensor>* list : {&arguments, &shared}) {
      for (Tensor& argument : *list) {
        if (IsContainer(compiled->dtype()) || compiled->IsInitialized()) {
          argument = *compiled;
        }
        ++compiled;
      }
    }
    AppendSharedTypes(ctx, shared, &arguments);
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
  std::optional<CompiledBody> setup_;
};

REGISTER_OPERATOR(while, ControlFlowOp, WhileMaker, WhileTypes);
REGISTER_OP_CPU_KERNEL(while, WhileKernel);

}  // namespace
}  // namespace oarlock
