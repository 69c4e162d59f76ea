#ifndef OARLOCK_FRAMEWORK_RUNTIME_MEMORY_BLOCKS_H_
#define OARLOCK_FRAMEWORK_RUNTIME_MEMORY_BLOCKS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/compile/plan.h"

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

 private:
  Part& Open(ValueId id, const Tensor& result, int step);

  const Plan& plan_;
  // By their first steps.
  std::vector<MemoryBlock> blocks_;
  absl::flat_hash_map<ValueId, Part> parts_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_MEMORY_BLOCKS_H_
