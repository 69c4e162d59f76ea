#include "oarlock/framework/runtime/execution_frame.h"

#include <algorithm>

#include "oarlock/framework/ir/tensor_access.h"

namespace oarlock {

using internal::TensorAccess;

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

void ExecutionFrame::AllocateFetch(ValueId id) {
  Tensor& result = tensors_[id];
  const auto needed = static_cast<int64_t>(result.byte_size());
  const auto capacity = static_cast<int64_t>(TensorAccess::capacity(result));
  const auto reserve = [&](Dim bytes) {
    TensorAccess::DropMemory(&result);
    const Tensor memory(DataType::kUInt8, {bytes}, result.place());
    TensorAccess::ShareMemory(memory, &result);
  };
  if (const int64_t room = TensorAccess::room(result); room != 0) {
    const Tensor& feed = tensors_[growing_.at(id)];
    if (room == TensorAccess::room(feed)) {
      return TensorAccess::ShareMemory(feed, &result);
    }
    DDim stored = result.dims();
    stored[plan_.steps[plan_.values[id].producer].kernel->GrowingAxis()] = room;
    return reserve(stored.numel() *= SizeOf(result.dtype()));
  }
  // What has grown a little, as a decoder's cache does, will again.
  if (needed > capacity && needed - capacity < capacity / 4) {
    return reserve(needed + (needed / 4));
  }
  Allocate(id);
}

void ExecutionFrame::GrowInPlace(ValueId id, ValueId feed) {
  const Step& writer = plan_.steps[plan_.values[id].producer];
  if (writer.kernel->GrowingAxis() < 0 || writer.node.Inputs()[0] != feed ||
      plan_.uses[feed].reads > 1) {
    return;
  }
  bool is_allowed = true;
  for (const Step& reader : plan_.steps) {
    reader.node.ForEachInput([&](const SlotSchema& slot, ValueId input) {
      is_allowed &= input != id || slot.use == InputUse::kShapeOnly ||
                    reader.kernel->FollowsStrides(slot.name);
    });
  }
  if (is_allowed) growing_[id] = feed;
}

void ExecutionFrame::MakeRoom(const Step& step) {
  if (growing_.empty() || step.node.Outputs().empty()) return;
  const auto pair = growing_.find(step.node.Outputs()[0]);
  if (pair == growing_.end()) return;
  Tensor& result = tensors_[pair->first];
  const int axis = step.kernel->GrowingAxis();
  const int64_t size = result.dims()[axis];
  const int64_t room = TensorAccess::room(tensors_[pair->second]);
  // Growing by a share of the size keeps the copying linear.
  TensorAccess::SetRoom(axis, size <= room ? room : size + (size / 4) + 1,
                        &result);
}

}  // namespace oarlock
