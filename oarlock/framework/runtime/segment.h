#ifndef OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_
#define OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_

#include <vector>

#include "oarlock/framework/runtime/step_cache.h"

namespace oarlock {

// Consecutive steps whose shapes can all be inferred before any of them runs,
// with a launch prepared for each that has work to do.
struct Segment {
  // The steps from `begin` up to `end`.
  int begin = 0;
  int end = 0;
  // Whether its last step has an output that only the kernel can size.
  bool ends_with_dynamic_shape = false;
  // With the same feeds' shapes, the launches are valid until one of these
  // changes.
  std::vector<StepCache::Watched*> watched = {};
  std::vector<const Launch*> launches = {};
  // The step of each launch.
  std::vector<int> steps = {};
  // The steps that had to be prepared, and not just taken from the cache.
  std::vector<int> refreshed = {};
};

// Makes `segment` of as many steps as possible, starting after `previous`,
// which has run, or at the first step if that is null.
void PrepareSegment(const Plan& plan, StepCache& cache, const Segment* previous,
                    Segment* segment);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_
