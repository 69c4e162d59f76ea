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
// prepares the second again only if the size of s has changed, and then only
// the steps that the change reaches.
class Schedule {
 public:
  explicit Schedule(const Plan& plan)
      : frame_(plan), cache_(&frame_), planner_(&frame_) {}

  ExecutionFrame& frame() { return frame_; }

  // Call it when anything but the elements of that feed has changed.
  void NoteChanged(ValueId feed) {
    cache_.NoteChanged(feed);
    has_new_feeds_ = true;
  }
  // Forgets all that was prepared, but keeps the arenas. Call it after a failed
  // run.
  void Invalidate() {
    prepared_.clear();
    cache_.Clear();
    planner_.Clear();
  }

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

  // The segments before it have just run.
  void Prepare(size_t index);
  void RunSegment(Prepared& prepared);
  // Those from `begin` up to `end`.
  void RunLaunches(const Segment& segment, size_t begin, size_t end);

  ExecutionFrame frame_;
  StepCache cache_;
  MemoryPlanner planner_;
  std::vector<Prepared> prepared_;
  bool has_new_feeds_ = false;
  std::vector<StepSample>* samples_ = nullptr;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_SCHEDULE_H_
