#include "oarlock/framework/compile/plan.h"

#include <algorithm>

#include "oarlock/framework/compile/lowering.h"
#include "oarlock/framework/compile/optimization.h"
#include "oarlock/framework/registry/devices.h"

namespace oarlock {
namespace {

// Moves to the reshape stage the steps that compute, from shapes and constants
// alone, something that a shape rule or a device reads.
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
    Step& step = plan->steps[i];
    if (can_hoist[i] && step.stage == Stage::kRun && IsUpload(*plan, step)) {
      step.stage = Stage::kReshape;
    }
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

void CountReads(Plan* plan) {
  plan->uses.reserve(plan->values.size());
  for (ValueId id = 0; id < std::ssize(plan->values); ++id) {
    plan->uses.push_back({id, plan->values[id].producer});
  }
  for (const Step& step : plan->steps) {
    step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use != InputUse::kShapeOnly) ++plan->uses[id].reads;
    });
  }
  for (const ValueId id : plan->fetches) ++plan->uses[id].reads;
}

void FindUnreadSteps(Plan* plan) {
  for (Step& step : plan->steps) {
    // A user's kernel may have side effects, and any kernel may set a LoD.
    step.is_unread = step.stage == Stage::kRun && step.node.op->is_built_in &&
                     step.node.bodies.empty() &&
                     std::ranges::all_of(step.node.Outputs(), [&](ValueId id) {
                       return plan->uses[id].reads == 0 &&
                              plan->values[id].tensor.lod().empty();
                     });
  }
}

Plan OptimizeAndLower(const Program& program, const ExecutorOptions& options) {
  const Optimized optimized = Optimize(program, options);
  return Lower(optimized.graph, optimized.fed_parameters, options);
}

}  // namespace

bool IsUpload(const Plan& plan, const Step& step) {
  return step.node.op->type == "@copy" && !step.key.place_.is_cpu() &&
         plan.values[step.node.Inputs()[0]].tensor.place().is_cpu();
}

Plan MakePlan(const Program& program, const ExecutorOptions& options) {
  CheckPlace(options.place);
  Plan plan = OptimizeAndLower(program, options);
  plan.is_optimized = options.optimize;
  plan.allows_tf32 = options.allow_tf32;
  plan.graphs = options.cuda_graphs;
  HoistShapeArithmetic(&plan);
  CountReads(&plan);
  if (options.optimize) FindUnreadSteps(&plan);
  OARLOCK_ENFORCE_EQ(
      plan.fetches.size(), program.outputs.size(),
      errors::PreconditionNotMet("a pass changed the number of outputs"));
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    plan.fetch_descs[i].name = program.outputs[i];
  }
  return plan;
}

}  // namespace oarlock
