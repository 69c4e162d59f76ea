#include "oarlock/framework/runtime/replay.h"

#include <algorithm>
#include <utility>

namespace oarlock {
namespace {

const void* AddressOf(const Tensor* tensor) {
  return tensor->IsInitialized() ? tensor->raw_data() : nullptr;
}

// A step cannot be recorded if it reads something that the host computes in
// each run, or touches an output, whose memory is the caller's.
bool CanReplay(const ExecutionFrame& frame, const Step& step) {
  const Plan& plan = frame.plan();
  const auto is_output = [&](ValueId id) {
    return frame.is_fetch(plan.uses[id].owner);
  };
  bool can = step.is_replayable && step.device->Queue() == plan.queue &&
             std::ranges::none_of(step.node.arguments, is_output);
  step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    const Value& input = plan.values[id];
    can &= slot.use != InputUse::kOnHost || input.is_foldable ||
           (input.producer >= 0 &&
            plan.steps[input.producer].stage == Stage::kReshape);
  });
  return can;
}

}  // namespace

CudaGraphs ParseCudaGraphs(std::string_view name) {
  if (name == "off") return CudaGraphs::kOff;
  if (name == "built") return CudaGraphs::kBuilt;
  if (name == "captured") return CudaGraphs::kCaptured;
  throw errors::InvalidArgument(
      "CUDA graphs are off, built or captured, not '%s'", name);
}

Replay::Replay(size_t begin, size_t end, const Plan& plan,
               std::vector<const Tensor*> tensors)
    : begin_(begin),
      end_(end),
      queue_(plan.queue),
      may_capture_(plan.graphs == CudaGraphs::kCaptured),
      tensors_(std::move(tensors)) {}

bool Replay::HasMoved() const {
  return !std::ranges::equal(tensors_, addresses_, {}, AddressOf);
}

void Replay::Run(const std::function<void()>& work) {
  if (HasMoved()) {
    recording_ = nullptr;
    work();
    // Only now do views know their memory.
    addresses_.resize(tensors_.size());
    std::ranges::transform(tensors_, addresses_.begin(), AddressOf);
    return;
  }
  if (!recording_ && can_record_) {
    recording_ = queue_->Record(work, may_capture_);
    can_record_ = static_cast<bool>(recording_);
  }
  (recording_ ? recording_ : work)();
}

std::vector<Replay> FindReplays(const ExecutionFrame& frame,
                                const Segment& segment) {
  const Plan& plan = frame.plan();
  const std::vector<int>& steps = segment.steps;
  std::vector<Replay> replays;
  if (plan.queue == nullptr || plan.graphs == CudaGraphs::kOff) return replays;
  for (size_t begin = 0, end = 0; begin < steps.size(); begin = ++end) {
    std::vector<const Tensor*> tensors = {frame.call(steps[begin]).workspace};
    for (; end < steps.size() && CanReplay(frame, plan.steps[steps[end]]);
         ++end) {
      const Node& node = plan.steps[steps[end]].node;
      node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
        if (slot.use == InputUse::kData) tensors.push_back(&frame.tensor(id));
      });
      for (const ValueId id : node.Outputs()) {
        tensors.push_back(&frame.tensor(id));
      }
    }
    if (end - begin > 1) {
      replays.emplace_back(begin, end, plan, std::move(tensors));
    }
  }
  return replays;
}

}  // namespace oarlock
