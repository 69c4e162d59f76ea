#include "oarlock/framework/plan.h"

#include <algorithm>

#include "oarlock/framework/lowering.h"

namespace oarlock {
namespace {

// Moves to the reshape stage the steps that compute, from shapes and constants
// alone, something that a shape rule reads.
void HoistShapeArithmetic(Plan* plan) {
  std::vector<bool> is_fetch(plan->values.size());
  for (const ValueId id : plan->fetches) is_fetch[id] = true;
  std::vector<bool> can_hoist(plan->steps.size());
  for (size_t i = 0; i < plan->steps.size(); ++i) {
    const Node& node = plan->steps[i].node;
    bool can = !node.schema().is_random &&
               std::ranges::none_of(node.Outputs(),
                                    [&](ValueId id) { return is_fetch[id]; });
    node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      const Value& input = plan->values[id];
      can &= slot.use == InputUse::kShapeOnly || input.is_foldable ||
             (input.producer >= 0 && can_hoist[input.producer]);
    });
    can_hoist[i] = can;
  }
  for (size_t i = plan->steps.size(); i-- > 0;) {
    const Step& step = plan->steps[i];
    step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      const Value& input = plan->values[id];
      const bool is_needed =
          slot.use == InputUse::kDecidesShape ||
          (step.stage == Stage::kReshape && slot.use != InputUse::kShapeOnly);
      if (is_needed && !input.is_foldable && input.producer >= 0 &&
          can_hoist[input.producer]) {
        plan->steps[input.producer].stage = Stage::kReshape;
      }
    });
  }
}

void FindLastUses(Plan* plan) {
  for (const Value& value : plan->values) {
    plan->last_use.push_back(value.producer);
  }
  for (int i = 0; i < std::ssize(plan->steps); ++i) {
    plan->steps[i].node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use != InputUse::kShapeOnly) plan->last_use[id] = i;
    });
  }
}

// The compiler must not rely on sizes that a feed is free to differ from.
void ForgetResizableDims(Program* program) {
  for (VarDesc& var : program->main().vars) {
    if (!var.resizable) continue;
    for (int axis = 0; axis < var.dims.size(); ++axis) {
      if (var.dims[axis].is_known()) var.dims[axis] = Dim();
    }
  }
}

Graph OptimizedGraph(Program program, const ExecutorOptions& options) {
  ForgetResizableDims(&program);
  Graph graph(program);
  if (!options.optimize) return graph;
  program = graph.ToProgram();
  for (const PassInfo& pass : AllPasses()) {
    try {
      if (!pass.run(&program, options.place)) continue;
      graph = Graph(program);
      program = graph.ToProgram();
    } catch (...) {
      RethrowIn("pass " + pass.name);
    }
  }
  return graph;
}

}  // namespace

Plan MakePlan(const Program& program, const ExecutorOptions& options) {
  CheckPlace(options.place);
  Plan plan = Lower(OptimizedGraph(program, options), options.place);
  plan.is_optimized = options.optimize;
  HoistShapeArithmetic(&plan);
  FindLastUses(&plan);
  OARLOCK_ENFORCE_EQ(
      plan.fetches.size(), program.outputs.size(),
      errors::PreconditionNotMet("a pass changed the number of outputs"));
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    plan.fetch_descs[i].name = program.outputs[i];
  }
  return plan;
}

}  // namespace oarlock
