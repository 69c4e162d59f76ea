#include "oarlock/framework/runtime/segment.h"

namespace oarlock {
namespace {

// Watches what the shape rule of `step` reads from a run. Returns false if
// `segment` has yet to compute some of that.
bool WatchInputs(const Plan& plan, int step, StepCache& cache,
                 Segment* segment) {
  bool must_wait = false;
  plan.steps[step].node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    if (slot.use != InputUse::kDecidesShape) return;
    const Value& input = plan.values[id];
    if (input.is_foldable ||
        (input.producer >= 0 &&
         plan.steps[input.producer].stage != Stage::kRun)) {
      return;
    }
    if (input.producer >= segment->begin) {
      must_wait = true;
    } else {
      segment->watched.push_back(&cache.Watch(id, /*decides_shape=*/true));
    }
  });
  return !must_wait;
}

}  // namespace

void PrepareSegment(const Plan& plan, StepCache& cache, const Segment* previous,
                    Segment* segment) {
  segment->begin = segment->end = previous == nullptr ? 0 : previous->end;
  segment->ends_with_dynamic_shape = false;
  segment->watched.clear();
  segment->launches.clear();
  segment->steps.clear();
  segment->refreshed.clear();
  if (previous != nullptr && previous->ends_with_dynamic_shape) {
    for (const ValueId id : plan.steps[previous->end - 1].node.Outputs()) {
      segment->watched.push_back(&cache.Watch(id, /*decides_shape=*/false));
    }
  }
  for (int& step = segment->end;
       step < std::ssize(plan.steps) && !segment->ends_with_dynamic_shape &&
       WatchInputs(plan, step, cache, segment);
       ++step) {
    try {
      if (cache.Refresh(step)) segment->refreshed.push_back(step);
    } catch (...) {
      RethrowIn(plan.steps[step].node.Where());
    }
    segment->ends_with_dynamic_shape = cache[step].has_dynamic_shape;
    if (!cache[step].launch) continue;
    segment->launches.push_back(&cache[step].launch);
    segment->steps.push_back(step);
  }
}

}  // namespace oarlock
