#ifndef OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_
#define OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/runtime/memory_blocks.h"
#include "oarlock/framework/runtime/segment.h"

namespace oarlock {

// Gives the results of a segment their memory. Those that die within it share
// one arena for each place, laid out by lifetime. In
//
//   a = conv2d(x);  b = conv2d(x);  c = concat(a, b);  d = relu(c);  y = exp(d)
//
// the convolutions write straight into c, and relu works in place, so a, b, c
// and d take one block between them. The output y, like any result that a later
// segment reads, stays outside the arena.
class MemoryPlanner {
 public:
  explicit MemoryPlanner(ExecutionFrame* frame)
      : frame_(*frame), plan_(frame->plan()) {}

  // Plans segment number `index`, and forgets any planned as that or a later
  // one. It may replace launches with ones that write into a concatenation.
  // Returns the fetches that it computes, which need memory before each run.
  std::vector<ValueId> AssignMemory(size_t index, Segment* segment);

 private:
  // Serves every segment in turn, and only ever grows.
  struct Arena {
    Place place;
    Tensor memory = {};
  };

  struct Placement {
    ValueId value;
    Arena* arena;
    int64_t offset = 0;
  };
  using Placements = std::vector<Placement>;

  // From a part of a concatenation to the whole, and its offset there in bytes.
  using ConcatParts = absl::flat_hash_map<ValueId, std::pair<ValueId, int64_t>>;

  Arena& ArenaOf(Place place);
  // False for a view, and for a result that a skipped step or its kernel sizes.
  bool NeedsMemory(ValueId id) const;
  bool FitsArena(ValueId id, const Segment& segment) const;
  // If `step` concatenates, lets its inputs' producers write into its output.
  void ConcatInPlace(int step, Segment* segment, ConcatParts* parts);
  // An input of `step` whose memory its output can take over, or -1.
  ValueId FindOverwritable(int step, const MemoryBlocks& blocks) const;
  // Returns whether the arena has moved. An error names the largest result.
  bool Grow(int64_t bytes, const Placements& placements, Arena* arena) const;
  // Points the tensors at their places in the arenas.
  void Bind(const Placements& placements);

  ExecutionFrame& frame_;
  const Plan& plan_;
  std::deque<Arena> arenas_;
  // By segment.
  std::vector<Placements> placements_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_
