#ifndef OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_
#define OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/compile/plan.h"
#include "oarlock/framework/runtime/segment.h"

namespace oarlock {

// Memory that one result after another lives in, or several side by side.
struct MemoryBlock {
  Place place;
  int64_t bytes;
  // The steps from which and until which it is in use.
  int first;
  int last;
  bool is_shared = false;
  // In the arena of its place.
  int64_t offset = 0;
};

// Which results of some steps share memory, and where that is in an arena.
class MemoryBlocks {
 public:
  struct Part {
    size_t block;
    int64_t offset;
  };

  // With `has_slack`, small results get up to twice their size, so that one
  // that grows a little in each run seldom needs a new layout.
  MemoryBlocks(const Plan& plan, bool has_slack)
      : plan_(plan), has_slack_(has_slack) {}

  // Each of these places result `id`. Call them in the order of the steps.
  // In a new block, unless AddInto() has opened one for it.
  void Add(ValueId id, const Tensor& result);
  // In the memory of `dying`, an input that its step overwrites.
  void AddOver(ValueId id, ValueId dying);
  // At `offset` in `whole`, a concatenation that is added later.
  void AddInto(ValueId id, ValueId whole, const Tensor& joined, int64_t offset);

  bool Has(ValueId id) const { return parts_.contains(id); }

  // Sets the blocks' offsets, and returns how large the arena must be.
  int64_t LayOut(Place place);
  // In bytes from the start of the arena, after LayOut().
  int64_t OffsetOf(ValueId id) const;
  // How many bytes the result may have, or -1 if it shares its block.
  int64_t CapacityOf(ValueId id) const;

 private:
  Part& Open(ValueId id, const Tensor& result, int step);

  const Plan& plan_;
  bool has_slack_;
  // By their first steps.
  std::vector<MemoryBlock> blocks_;
  absl::flat_hash_map<ValueId, Part> parts_;
};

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

  // Plans segment number `index`, or keeps its layout if all still fits. It may
  // replace launches with ones that write into a concatenation. `fetches` gets
  // those that the segment computes, which need memory before each run.
  void AssignMemory(size_t index, Segment* segment,
                    std::vector<ValueId>* fetches);
  void Clear() { layouts_.clear(); }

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
    int64_t capacity = 0;
  };
  using Placements = std::vector<Placement>;

  struct Layout {
    // Of the steps that it is for.
    int begin = 0;
    int end = 0;
    // In the order of the steps.
    Placements placements = {};
    // By step, the launches that write into a concatenation.
    std::map<int, Launch> strided = {};
  };

  // From a part of a concatenation to the whole, and its offset there in bytes.
  using ConcatParts = absl::flat_hash_map<ValueId, std::pair<ValueId, int64_t>>;

  Arena& ArenaOf(Place place);
  // False for a view, and for a result that a skipped step or its kernel sizes.
  bool NeedsMemory(ValueId id) const;
  bool FitsArena(ValueId id, const Segment& segment) const;
  // If `step` concatenates, lets its inputs' producers write into its output.
  void ConcatInPlace(int step, const Segment& segment, Layout* layout,
                     ConcatParts* parts);
  // An input of `step` whose memory its output can take over, or -1.
  ValueId FindOverwritable(int step, const MemoryBlocks& blocks) const;
  // Gives the refreshed steps' results their old places, and returns true, if
  // they all fit there.
  bool Reuse(const Layout& layout, const Segment& segment);
  // Returns whether an arena has moved.
  bool LayOut(const Segment& segment, bool has_slack, Layout* layout);
  // Returns whether the arena has moved. An error names the largest result.
  bool Grow(int64_t bytes, const Placements& placements, Arena* arena) const;
  // Points the tensors at their places in the arenas.
  void Bind(std::span<const Placement> placements);

  ExecutionFrame& frame_;
  const Plan& plan_;
  std::deque<Arena> arenas_;
  // By segment.
  std::deque<Layout> layouts_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_MEMORY_PLANNER_H_
