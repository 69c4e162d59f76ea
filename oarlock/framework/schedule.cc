#include "oarlock/framework/schedule.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/arena_layout.h"
#include "oarlock/framework/tensor_access.h"

namespace oarlock {

using internal::TensorAccess;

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

void Schedule::RunSegment(const Segment& segment) {
  for (const ValueId id : segment.fetches) Allocate(id);
  const Launch* launch = segment.launches.data();
  const Launch* const end = launch + segment.launches.size();
  try {
    for (; launch != end; ++launch) (*launch)();
  } catch (...) {
    const int step = segment.steps[launch - segment.launches.data()];
    RethrowIn(plan_.steps[step].node.Where());
  }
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
  segments_.push_back(std::move(segment));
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
  if (Launch launch = PrepareStep(planned, call)) {
    segment->launches.push_back(std::move(launch));
    segment->steps.push_back(step);
  }
  for (const auto& [fetch, before] : kept) {
    TensorAccess::ShareMemory(before, fetch);
  }
}

void Schedule::AssignMemory(Segment* segment) {
  absl::flat_hash_map<Memory*, ArenaLayout> layouts;
  // By the step after which they die: indices into the placements.
  absl::flat_hash_map<int, std::vector<size_t>> deaths;
  for (int step = segment->begin; step < segment->end; ++step) {
    if (plan_.steps[step].stage != Stage::kRun) continue;
    for (const ValueId id : plan_.steps[step].node.Outputs()) {
      Tensor& result = tensors_[id];
      if (!result.dims().is_known()) continue;
      if (is_fetch_[id]) {
        segment->fetches.push_back(id);
      } else if (plan_.last_use[id] >= segment->end) {
        Allocate(id);
      } else {
        Memory* memory = &MemoryOf(result.place());
        deaths[plan_.last_use[id]].push_back(segment->placements.size());
        segment->placements.push_back(
            {&result, memory,
             layouts[memory].Allocate(
                 static_cast<int64_t>(result.byte_size()))});
      }
    }
    if (auto dead = deaths.extract(step)) {
      for (const size_t index : dead.mapped()) {
        const auto& [result, memory, offset] = segment->placements[index];
        layouts[memory].Free(offset, static_cast<int64_t>(result->byte_size()));
      }
    }
  }

  bool has_moved = false;
  for (const auto& [memory, layout] : layouts) {
    Tensor& arena = memory->arena;
    if (arena.IsInitialized() && arena.numel() >= layout.size()) continue;
    has_moved = true;
    try {
      arena.mutable_data<uint8_t>({layout.size()}, memory->place);
    } catch (...) {
      const Tensor* largest =
          std::ranges::max(segment->placements, {},
                           [](const Placement& placed) {
                             return placed.tensor->byte_size();
                           })
              .tensor;
      const int producer = plan_.values[largest - tensors_.data()].producer;
      RethrowIn(plan_.steps[producer].node.Where());
    }
  }
  if (has_moved) std::ranges::for_each(segments_, &Schedule::Bind);
  Bind(*segment);
}

void Schedule::Allocate(ValueId id) {
  Tensor& result = tensors_[id];
  try {
    result.mutable_data(result.place(), result.dtype());
  } catch (...) {
    RethrowIn(plan_.steps[plan_.values[id].producer].node.Where());
  }
}

void Schedule::Bind(const Segment& segment) {
  for (const auto& [tensor, memory, offset] : segment.placements) {
    TensorAccess::BorrowMemory(memory->arena.data<uint8_t>() + offset,
                               tensor->byte_size(), tensor);
  }
}

}  // namespace oarlock
