#ifndef OARLOCK_FRAMEWORK_MEMORY_BLOCKS_H_
#define OARLOCK_FRAMEWORK_MEMORY_BLOCKS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/plan.h"

namespace oarlock {

// Memory that one result after another lives in, or several side by side.
struct MemoryBlock {
  Place place;
  int64_t bytes;
  // The steps from which and until which it is in use.
  int first;
  int last;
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

  explicit MemoryBlocks(const Plan& plan) : plan_(plan) {}

  // Each gives result `id` a home. Call them in the order of the steps.
  void Add(ValueId id, const Tensor& result);
  void AddOver(ValueId id, ValueId dying);
  // Before `whole` is added.
  void AddInto(ValueId id, ValueId whole, const Tensor& joined, int64_t offset);

  bool Has(ValueId id) const { return parts_.contains(id); }

  // Sets the blocks' offsets, and returns how large the arena must be.
  int64_t LayOut(Place place);
  int64_t OffsetOf(ValueId id) const;

 private:
  Part& Open(ValueId id, const Tensor& result, int step);

  const Plan& plan_;
  // By their first steps.
  std::vector<MemoryBlock> blocks_;
  absl::flat_hash_map<ValueId, Part> parts_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_MEMORY_BLOCKS_H_
