#include "oarlock/framework/runtime/segment.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// A run can be cancelled before each CPU step that is large enough for the
// check to cost nothing in comparison.
Launch WithCancellation(Launch launch, const OpCall& call) {
  constexpr int64_t kLargeTensor = 4096;
  const auto is_large = [](const Tensor* tensor) {
    return tensor != nullptr && tensor->numel() >= kLargeTensor;
  };
  if (!call.place.is_cpu() || std::ranges::none_of(call.tensors, is_large)) {
    return launch;
  }
  return [launch = std::move(launch)] {
    ThrowIfCancelled();
    launch();
  };
}

// A view's launch only points it at its input's memory.
Launch PrepareLaunch(ExecutionFrame& frame, int step) {
  const Step& planned = frame.plan().steps[step];
  const OpCall& call = frame.call(step);
  const auto outputs = planned.node.Outputs();
  if (outputs.empty() || frame.plan().uses[outputs[0]].owner == outputs[0]) {
    // Even a skipped step is prepared, which may find a fault or set a LoD.
    Launch launch = PrepareStep(planned, call);
    return frame.IsSkipped(planned) ? Launch() : std::move(launch);
  }
  Tensor* view = &frame.tensor(outputs[0]);
  if (view->numel() == 0 || frame.IsSkipped(planned)) return {};
  return [view, viewed = call.tensors[0]] {
    TensorAccess::BorrowMemory(viewed->raw_data(), view->byte_size(), view);
  };
}

// Whether the shape rule of `step` reads what `segment` has yet to compute.
bool MustWait(const Plan& plan, int step, const Segment& segment) {
  bool must_wait = false;
  plan.steps[step].node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    const int producer = plan.values[id].producer;
    must_wait |= slot.use == InputUse::kDecidesShape &&
                 producer >= segment.begin &&
                 plan.steps[producer].stage == Stage::kRun;
  });
  return must_wait;
}

void AddStep(ExecutionFrame& frame, int step, Segment* segment) {
  const Step& planned = frame.plan().steps[step];
  const OpCall& call = frame.call(step);
  if (planned.stage == Stage::kReshape) RunStepNow(planned, call);
  if (planned.stage != Stage::kRun) return;

  planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    if (slot.use == InputUse::kDecidesShape &&
        !frame.plan().values[id].is_foldable) {
      const Tensor& input = frame.tensor(id);
      segment->guards.push_back({&input, input.CopyTo(CPUPlace())});
    }
  });
  // Inference drops an output's memory, but a fetch keeps the caller's.
  std::vector<std::pair<Tensor*, Tensor>> kept;
  for (const ValueId id : planned.node.Outputs()) {
    if (frame.is_fetch(id)) {
      kept.emplace_back(&frame.tensor(id), frame.tensor(id));
    }
  }
  segment->ends_with_dynamic_shape = !InferRunShapes(call);
  if (Launch launch = PrepareLaunch(frame, step)) {
    segment->launches.push_back(WithCancellation(std::move(launch), call));
    segment->steps.push_back(step);
  }
  for (const auto& [fetch, before] : kept) {
    TensorAccess::ShareMemory(before, fetch);
  }
}

}  // namespace

bool Segment::Guard::Holds() const {
  return tensor->dims() == seen.dims() && tensor->lod() == seen.lod() &&
         (!seen.IsInitialized() ||
          std::memcmp(tensor->raw_data(), seen.raw_data(), seen.byte_size()) ==
              0);
}

Segment PrepareSegment(ExecutionFrame& frame, const Segment* previous) {
  const Plan& plan = frame.plan();
  Segment segment;
  if (previous != nullptr) {
    segment.begin = segment.end = previous->end;
    if (previous->ends_with_dynamic_shape) {
      for (const Tensor* output : frame.call(segment.begin - 1).Outputs()) {
        segment.guards.push_back({output, *output});
        TensorAccess::DropMemory(&segment.guards.back().seen);
      }
    }
  }
  while (segment.end < std::ssize(plan.steps) &&
         !segment.ends_with_dynamic_shape &&
         !MustWait(plan, segment.end, segment)) {
    try {
      AddStep(frame, segment.end, &segment);
    } catch (...) {
      RethrowIn(plan.steps[segment.end].node.Where());
    }
    ++segment.end;
  }
  return segment;
}

}  // namespace oarlock
