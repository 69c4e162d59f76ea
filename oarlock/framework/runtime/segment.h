#ifndef OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_
#define OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_

#include <vector>

#include "oarlock/framework/runtime/execution_frame.h"

namespace oarlock {

// Consecutive steps whose shapes can all be inferred before any of them runs,
// with a launch prepared for each that has work to do.
struct Segment {
  // A tensor that the shapes were inferred from, as it was then.
  struct Guard {
    bool Holds() const;

    const Tensor* tensor;
    // Has memory if the elements matter too, and not only the dims and LoD.
    Tensor seen;
  };

  // The steps from `begin` up to `end`.
  int begin = 0;
  int end = 0;
  // Whether its last step has an output that only the kernel can size.
  bool ends_with_dynamic_shape = false;
  // The launches are valid for as long as all of these hold.
  std::vector<Guard> guards = {};
  std::vector<Launch> launches = {};
  // The step of each launch.
  std::vector<int> steps = {};
};

// Infers the shapes and prepares the launches of as many steps as possible,
// starting after `previous`, which has run, or at the first step if it is null.
// The results have no memory yet; see MemoryPlanner.
Segment PrepareSegment(ExecutionFrame& frame, const Segment* previous);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_SEGMENT_H_
