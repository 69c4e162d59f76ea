#include "oarlock/framework/runtime/execution_frame.h"

#include <algorithm>

namespace oarlock {

ExecutionFrame::ExecutionFrame(const Plan& plan)
    : plan_(plan), is_fetch_(plan.values.size()) {
  tensors_.reserve(plan.values.size());
  for (const Value& value : plan.values) tensors_.push_back(value.tensor);
  for (const ValueId id : plan.fetches) is_fetch_[id] = true;
  calls_.reserve(plan.steps.size());
  for (const Step& step : plan.steps) {
    OpCall& call = calls_.emplace_back(
        step.node, step.key.place_, [&](ValueId id) { return &tensors_[id]; });
    call.device = step.device;
    call.workspace = &WorkspaceOf(call.place);
  }
}

Tensor& ExecutionFrame::WorkspaceOf(Place place) {
  const auto found = std::ranges::find(workspaces_, place, &Workspace::place);
  if (found != workspaces_.end()) return found->memory;
  return workspaces_.emplace_back(Workspace{place}).memory;
}

bool ExecutionFrame::IsSkipped(const Step& step) const {
  return step.is_unread &&
         std::ranges::all_of(step.node.Outputs(), [&](ValueId id) {
           return tensors_[id].dims().is_known();
         });
}

void ExecutionFrame::Allocate(ValueId id) {
  Tensor& result = tensors_[id];
  try {
    result.mutable_data(result.place(), result.dtype());
  } catch (...) {
    RethrowIn(plan_.steps[plan_.values[id].producer].node.Where());
  }
}

}  // namespace oarlock
