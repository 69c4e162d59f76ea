#include "oarlock/framework/schedule.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "oarlock/framework/tensor_access.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock {

using internal::TensorAccess;

namespace {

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

}  // namespace

bool Schedule::Guard::Holds() const {
  return tensor->dims() == seen.dims() && tensor->lod() == seen.lod() &&
         (!seen.IsInitialized() ||
          std::memcmp(tensor->raw_data(), seen.raw_data(), seen.byte_size()) ==
              0);
}

Schedule::Schedule(const Plan& plan)
    : plan_(plan), is_fetch_(plan.values.size()) {
  tensors_.reserve(plan.values.size());
  for (const Value& value : plan.values) tensors_.push_back(value.tensor);
  for (const ValueId id : plan.fetches) is_fetch_[id] = true;
  calls_.reserve(plan.steps.size());
  for (const Step& step : plan.steps) {
    OpCall& call = calls_.emplace_back(
        step.node, step.key.place_, [&](ValueId id) { return &tensors_[id]; });
    call.device = step.device;
    call.workspace = &MemoryOf(call.place).workspace;
  }
}

Schedule::Memory& Schedule::MemoryOf(Place place) {
  const auto found = std::ranges::find(memories_, place, &Memory::place);
  return found != memories_.end() ? *found
                                  : memories_.emplace_back(Memory{place});
}

void Schedule::Run() {
  for (size_t i = 0; i == 0 || segments_[i - 1].end < std::ssize(plan_.steps);
       ++i) {
    if (i == segments_.size() ||
        !std::ranges::all_of(segments_[i].guards, &Guard::Holds)) {
      segments_.resize(i);
      AddSegment();
    }
    RunSegment(segments_[i]);
  }
}

void Schedule::RunSegment(Segment& segment) {
  ThrowIfCancelled();
  for (const ValueId id : segment.fetches) Allocate(id);
  size_t done = 0;
  for (Replayed& span : segment.replays) {
    if (samples_ != nullptr) break;
    RunLaunches(segment, done, span.begin);
    const auto work = [&] { RunLaunches(segment, span.begin, span.end); };
    span.replay.Run(std::ref(work));
    done = span.end;
  }
  RunLaunches(segment, done, segment.launches.size());
}

void Schedule::RunLaunches(const Segment& segment, size_t begin, size_t end) {
  const Launch* launch = segment.launches.data() + begin;
  const Launch* const last = segment.launches.data() + end;
  try {
    if (samples_ == nullptr) {
      for (; launch != last; ++launch) (*launch)();
    }
    for (; launch != last; ++launch) {
      Sample(segment.steps[launch - segment.launches.data()], *launch);
    }
  } catch (...) {
    const int step = segment.steps[launch - segment.launches.data()];
    RethrowIn(plan_.steps[step].node.Where());
  }
}

void Schedule::Sample(int step, const Launch& launch) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  launch();
  if (plan_.queue != nullptr) plan_.queue->Finish();
  StepSample sample = {step, start, Clock::now()};
  const Step& planned = plan_.steps[step];
  const auto outputs = planned.node.Outputs();
  if (!outputs.empty()) sample.dims = tensors_[outputs[0]].dims();
  if (outputs.empty() || plan_.uses[outputs[0]].owner == outputs[0]) {
    const auto count = [&](ValueId id) {
      sample.bytes += static_cast<double>(tensors_[id].byte_size());
    };
    planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use != InputUse::kShapeOnly) count(id);
    });
    std::ranges::for_each(outputs, count);
  }
  if (planned.hints != nullptr) {
    sample.operations =
        planned.hints->CountOperations(ExecutionContext(calls_[step]));
  }
  samples_->push_back(sample);
}

bool Schedule::IsSkipped(const Step& step) const {
  return step.is_unread &&
         std::ranges::all_of(step.node.Outputs(), [&](ValueId id) {
           return tensors_[id].dims().is_known();
         });
}

Launch Schedule::Prepare(int step) {
  const Step& planned = plan_.steps[step];
  const OpCall& call = calls_[step];
  const auto outputs = planned.node.Outputs();
  if (outputs.empty() || plan_.uses[outputs[0]].owner == outputs[0]) {
    // Preparing may find a fault, or set a LoD.
    Launch launch = PrepareStep(planned, call);
    return IsSkipped(planned) ? Launch() : std::move(launch);
  }
  Tensor* view = &tensors_[outputs[0]];
  if (view->numel() == 0 || IsSkipped(planned)) return {};
  return [view, viewed = call.tensors[0]] {
    TensorAccess::BorrowMemory(viewed->raw_data(), view->byte_size(), view);
  };
}

void Schedule::AddSegment() {
  Segment segment;
  if (!segments_.empty()) {
    segment.begin = segment.end = segments_.back().end;
    if (segments_.back().ends_late) {
      for (const Tensor* output : calls_[segment.begin - 1].Outputs()) {
        segment.guards.push_back({output, *output});
        TensorAccess::DropMemory(&segment.guards.back().seen);
      }
    }
  }
  while (segment.end < std::ssize(plan_.steps) && !segment.ends_late &&
         !MustWait(segment.end, segment)) {
    try {
      AddStep(segment.end, &segment);
    } catch (...) {
      RethrowIn(plan_.steps[segment.end].node.Where());
    }
    ++segment.end;
  }
  AssignMemory(&segment);
  if (plan_.queue != nullptr) FindReplays(&segment);
  segments_.push_back(std::move(segment));
}

// Not if it reads what the host computes anew, or touches an output, whose
// memory is the caller's.
bool Schedule::CanReplay(const Step& step) const {
  const auto is_output = [&](ValueId id) {
    return is_fetch_[plan_.uses[id].owner];
  };
  bool can = step.is_replayable && step.device->Queue() == plan_.queue &&
             std::ranges::none_of(step.node.arguments, is_output);
  step.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    const Value& input = plan_.values[id];
    can &= slot.use != InputUse::kOnHost || input.is_foldable ||
           (input.producer >= 0 &&
            plan_.steps[input.producer].stage == Stage::kReshape);
  });
  return can;
}

void Schedule::FindReplays(Segment* segment) {
  const std::vector<int>& steps = segment->steps;
  for (size_t begin = 0, end = 0; begin < steps.size(); begin = ++end) {
    std::vector<const Tensor*> tensors = {calls_[steps[begin]].workspace};
    for (; end < steps.size() && CanReplay(plan_.steps[steps[end]]); ++end) {
      const Node& node = plan_.steps[steps[end]].node;
      node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
        if (slot.use == InputUse::kData) tensors.push_back(&tensors_[id]);
      });
      for (const ValueId id : node.Outputs()) tensors.push_back(&tensors_[id]);
    }
    if (end - begin > 1) {
      segment->replays.push_back(
          {begin, end, {plan_.queue, std::move(tensors)}});
    }
  }
}

// Whether the shape rule of `step` reads what `segment` has yet to compute.
bool Schedule::MustWait(int step, const Segment& segment) const {
  bool must_wait = false;
  plan_.steps[step].node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    const int producer = plan_.values[id].producer;
    must_wait |= slot.use == InputUse::kDecidesShape &&
                 producer >= segment.begin &&
                 plan_.steps[producer].stage == Stage::kRun;
  });
  return must_wait;
}

void Schedule::AddStep(int step, Segment* segment) {
  const Step& planned = plan_.steps[step];
  const OpCall& call = calls_[step];
  if (planned.stage == Stage::kReshape) RunStepNow(planned, call);
  if (planned.stage != Stage::kRun) return;

  planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    if (slot.use == InputUse::kDecidesShape && !plan_.values[id].is_foldable) {
      segment->guards.push_back(
          {&tensors_[id], tensors_[id].CopyTo(CPUPlace())});
    }
  });
  // A fetch keeps the memory that the caller passed in.
  std::vector<std::pair<Tensor*, Tensor>> kept;
  for (const ValueId id : planned.node.Outputs()) {
    if (is_fetch_[id]) kept.emplace_back(&tensors_[id], tensors_[id]);
  }
  segment->ends_late = !InferRunShapes(call);
  if (Launch launch = Prepare(step)) {
    segment->launches.push_back(WithCancellation(std::move(launch), call));
    segment->steps.push_back(step);
  }
  for (const auto& [fetch, before] : kept) {
    TensorAccess::ShareMemory(before, fetch);
  }
}

}  // namespace oarlock
