#ifndef OARLOCK_FRAMEWORK_SCHEDULE_H_
#define OARLOCK_FRAMEWORK_SCHEDULE_H_

#include <deque>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/plan.h"
#include "oarlock/framework/profile.h"
#include "oarlock/framework/replay.h"

namespace oarlock {

class MemoryBlocks;

// A plan at particular shapes: its tensors, their memory and its launches.
//
// Most plans are one segment, worked out ahead in one go. A new segment starts
// where shapes depend on something that is only known once earlier steps have
// run, and is worked out again, with those after it, when that changes.
class Schedule {
 public:
  explicit Schedule(const Plan& plan);

  Tensor& tensor(ValueId id) { return tensors_[id]; }

  // Call it when the dims or LoD of a feed change, and after a failed run.
  void Invalidate() { segments_.clear(); }

  // The feeds must have memory. The fetches get it, if they lack enough.
  void Run();

  // Unless it is null, runs add to it.
  void set_samples(std::vector<StepSample>* samples) { samples_ = samples; }

 private:
  struct Memory {
    Place place;
    // Serves every segment in turn.
    Tensor arena = {};
    Tensor workspace = {};
  };

  // Something that a segment's shapes were worked out from.
  struct Guard {
    bool Holds() const;

    const Tensor* tensor;
    // Has memory if the elements matter too, and not only the dims and LoD.
    Tensor seen;
  };

  struct Placement {
    ValueId value;
    Memory* memory;
    int64_t offset = 0;
  };

  // From a part to the whole that it is written into, and how many bytes in.
  using Joins = absl::flat_hash_map<ValueId, std::pair<ValueId, int64_t>>;

  // The launches from `begin` up to `end`.
  struct Replayed {
    size_t begin;
    size_t end;
    Replay replay;
  };

  struct Segment {
    int begin = 0;
    int end = 0;
    // Whether the kernel of its last step sizes some output.
    bool ends_late = false;
    std::vector<Guard> guards = {};
    std::vector<Launch> launches = {};
    // The step of each launch.
    std::vector<int> steps = {};
    std::vector<Replayed> replays = {};
    // Results that die within the segment live in an arena. The others own
    // their memory.
    std::vector<Placement> placements = {};
    std::vector<ValueId> fetches = {};
  };

  Memory& MemoryOf(Place place);
  void AddSegment();
  bool MustWait(int step, const Segment& segment) const;
  void AddStep(int step, Segment* segment);
  bool IsSkipped(const Step& step) const;
  Launch Prepare(int step);
  bool CanReplay(const Step& step) const;
  void FindReplays(Segment* segment);
  void RunSegment(Segment& segment);
  void RunLaunches(const Segment& segment, size_t begin, size_t end);
  void Sample(int step, const Launch& launch);

  void AssignMemory(Segment* segment);
  bool NeedsMemory(ValueId id) const;
  bool FitsArena(ValueId id, const Segment& segment) const;
  void JoinInPlace(int step, Segment* segment, Joins* joins);
  ValueId FindDying(int step, const MemoryBlocks& blocks) const;
  bool GrowArena(int64_t bytes, const Segment& segment, Memory* memory);
  void Allocate(ValueId id);
  void Bind(const Segment& segment);

  const Plan& plan_;
  std::vector<Tensor> tensors_;
  std::vector<bool> is_fetch_;
  std::vector<OpCall> calls_;
  std::deque<Memory> memories_;
  std::vector<Segment> segments_;
  std::vector<StepSample>* samples_ = nullptr;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_SCHEDULE_H_
