#include "oarlock/framework/runtime/memory_blocks.h"

#include <functional>
#include <queue>
#include <utility>

#include "oarlock/framework/runtime/arena_layout.h"

namespace oarlock {

MemoryBlocks::Part& MemoryBlocks::Open(ValueId id, const Tensor& result,
                                       int step) {
  const auto [part, is_new] = parts_.insert({id, {blocks_.size(), 0}});
  if (is_new) {
    blocks_.push_back({result.place(), static_cast<int64_t>(result.byte_size()),
                       step, plan_.uses[id].last});
  }
  return part->second;
}

void MemoryBlocks::Add(ValueId id, const Tensor& result) {
  Open(id, result, plan_.values[id].producer);
}

void MemoryBlocks::AddOver(ValueId id, ValueId dying) {
  const Part part = parts_.at(dying);
  blocks_[part.block].last = plan_.uses[id].last;
  parts_[id] = part;
}

void MemoryBlocks::AddInto(ValueId id, ValueId whole, const Tensor& joined,
                           int64_t offset) {
  const size_t block = Open(whole, joined, plan_.values[id].producer).block;
  parts_[id] = {block, offset};
}

int64_t MemoryBlocks::LayOut(Place place) {
  ArenaLayout layout;
  using Death = std::pair<int, const MemoryBlock*>;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> deaths;
  for (MemoryBlock& block : blocks_) {
    if (block.place != place) continue;
    for (; !deaths.empty() && deaths.top().first < block.first; deaths.pop()) {
      layout.Free(deaths.top().second->offset, deaths.top().second->bytes);
    }
    block.offset = layout.Allocate(block.bytes);
    deaths.emplace(block.last, &block);
  }
  return layout.size();
}

int64_t MemoryBlocks::OffsetOf(ValueId id) const {
  const Part& part = parts_.at(id);
  return blocks_[part.block].offset + part.offset;
}

}  // namespace oarlock
