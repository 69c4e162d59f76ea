#ifndef OARLOCK_FRAMEWORK_RUNTIME_SCHEDULE_H_
#define OARLOCK_FRAMEWORK_RUNTIME_SCHEDULE_H_

#include <vector>

#include "oarlock/framework/runtime/execution_frame.h"
#include "oarlock/framework/runtime/memory_planner.h"
#include "oarlock/framework/runtime/profile.h"
#include "oarlock/framework/runtime/replay.h"
#include "oarlock/framework/runtime/segment.h"

namespace oarlock {

// Runs a plan, and keeps what it has prepared for the last shapes, so that the
// next run at those shapes is a loop over launches.
//
// Most plans are one segment. A new one starts where a shape depends on
// something that an earlier step must compute first:
//
//   m = greater_than(x, t)
//   s = masked_select(x, m)   // Only its kernel knows the size of s.
//   y = exp(s)                // So this is in a second segment.
//
// The first run prepares and runs one segment, then the other. A later run
// prepares the second again only if the size of s has changed.
class Schedule {
 public:
  explicit Schedule(const Plan& plan) : frame_(plan), planner_(&frame_) {}

  Tensor& tensor(ValueId id) { return frame_.tensor(id); }

  // Forgets all that was prepared, but keeps the arenas. Call it when the dims
  // or LoD of a feed change, and after a failed run.
  void Invalidate() { prepared_.clear(); }

  // The feeds must have memory. The fetches get it, if they lack enough. An
  // error names the step that it came from.
  void Run();

  // Unless it is null, runs time each step and add to it.
  void set_samples(std::vector<StepSample>* samples) { samples_ = samples; }

 private:
  struct Prepared {
    Segment segment;
    std::vector<ValueId> fetches;
    std::vector<Replay> replays;
  };

  // Prepares the segment after those that there are, which have just run.
  void PrepareNext();
  void RunSegment(Prepared& prepared);
  // Those from `begin` up to `end`.
  void RunLaunches(const Segment& segment, size_t begin, size_t end);

  ExecutionFrame frame_;
  MemoryPlanner planner_;
  std::vector<Prepared> prepared_;
  std::vector<StepSample>* samples_ = nullptr;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_SCHEDULE_H_
