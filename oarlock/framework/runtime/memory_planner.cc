#include "oarlock/framework/runtime/memory_planner.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <queue>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/framework/runtime/arena_layout.h"

namespace oarlock {
namespace {

int InnermostAxis(const Tensor& tensor) {
  const int rank = tensor.dims().size();
  return tensor.layout() == DataLayout::kNHWC && rank == 4 ? 1 : rank - 1;
}

bool AreAlike(const Tensor& a, const Tensor& b) {
  return a.dims() == b.dims() && a.dtype() == b.dtype() &&
         a.layout() == b.layout();
}

}  // namespace

MemoryBlocks::Part& MemoryBlocks::Open(ValueId id, const Tensor& result,
                                       int step) {
  const auto [part, is_new] = parts_.insert({id, {blocks_.size(), 0}});
  if (is_new) {
    size_t bytes = result.byte_size();
    if (has_slack_ && bytes < internal::KernelHints::kLeastOverwrittenBytes) {
      bytes = std::bit_ceil(bytes);
    }
    blocks_.push_back({result.place(), static_cast<int64_t>(bytes), step,
                       plan_.uses[id].last});
  }
  return part->second;
}

void MemoryBlocks::Add(ValueId id, const Tensor& result) {
  Open(id, result, plan_.values[id].producer);
}

void MemoryBlocks::AddOver(ValueId id, ValueId dying) {
  const Part part = parts_.at(dying);
  blocks_[part.block].last = plan_.uses[id].last;
  blocks_[part.block].is_shared = true;
  parts_[id] = part;
}

void MemoryBlocks::AddInto(ValueId id, ValueId whole, const Tensor& joined,
                           int64_t offset) {
  const size_t block = Open(whole, joined, plan_.values[id].producer).block;
  blocks_[block].is_shared = true;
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

int64_t MemoryBlocks::CapacityOf(ValueId id) const {
  const MemoryBlock& block = blocks_[parts_.at(id).block];
  return block.is_shared ? -1 : block.bytes;
}

MemoryPlanner::Arena& MemoryPlanner::ArenaOf(Place place) {
  const auto found = std::ranges::find(arenas_, place, &Arena::place);
  return found != arenas_.end() ? *found : arenas_.emplace_back(Arena{place});
}

bool MemoryPlanner::NeedsMemory(ValueId id) const {
  const Step& step = plan_.steps[plan_.values[id].producer];
  const Tensor& result = frame_.tensor(id);
  if (step.stage != Stage::kRun || !result.dims().is_known()) return false;
  const bool is_view = plan_.uses[id].owner != id;
  return result.numel() == 0 || !(is_view || frame_.IsSkipped(step));
}

bool MemoryPlanner::FitsArena(ValueId id, const Segment& segment) const {
  return !frame_.is_fetch(id) && plan_.uses[id].last < segment.end;
}

void MemoryPlanner::ConcatInPlace(int step, const Segment& segment,
                                  Layout* layout, ConcatParts* parts) {
  const Step& concat = plan_.steps[step];
  const int axis =
      concat.kernel->ConcatAxis(ExecutionContext(frame_.call(step)));
  if (axis < 0) return;
  const ValueId whole = concat.node.Outputs().front();
  const Tensor& joined = frame_.tensor(whole);
  if (!NeedsMemory(whole) || !FitsArena(whole, segment) ||
      joined.numel() == 0) {
    return;
  }
  const int64_t stride = joined.strides()[axis];
  const int64_t pitch = joined.dims()[axis] * stride;
  const auto size = static_cast<int64_t>(SizeOf(joined.dtype()));

  const auto can_write_at = [&](ValueId part, int64_t offset) {
    const int producer = plan_.values[part].producer;
    if (!std::ranges::binary_search(segment.steps, producer) ||
        plan_.uses[part].reads > 1 || plan_.uses[part].owner != part ||
        frame_.is_fetch(part) || frame_.tensor(part).numel() == 0) {
      return false;
    }
    const Step& writer = plan_.steps[producer];
    const ExecutionContext ctx(frame_.call(producer));
    if (writer.kernel->ConcatAxis(ctx) >= 0) {
      return false;
    }
    if (pitch == joined.numel()) {
      return offset % static_cast<int64_t>(DeviceContext::kAlignment) == 0;
    }
    if (axis != InnermostAxis(joined) ||
        writer.node.Outputs().front() != part) {
      return false;
    }
    Launch strided = writer.kernel->PrepareStrided(ctx, pitch);
    if (!strided) return false;
    layout->strided[producer] = std::move(strided);
    return true;
  };

  int64_t offset = 0;
  for (const ValueId part : concat.node.Input(0)) {
    if (can_write_at(part, offset)) (*parts)[part] = {whole, offset};
    offset += frame_.tensor(part).dims()[axis] * stride * size;
  }
}

ValueId MemoryPlanner::FindOverwritable(int step,
                                        const MemoryBlocks& blocks) const {
  const Step& planned = plan_.steps[step];
  const Tensor& result = frame_.tensor(planned.node.Outputs().front());
  if (result.byte_size() < internal::KernelHints::kLeastOverwrittenBytes) {
    return -1;
  }
  for (const ValueId candidate : planned.node.Inputs()) {
    const ValueId owner = plan_.uses[candidate].owner;
    bool can = plan_.uses[owner].last == step && blocks.Has(owner);
    if (!can) continue;
    planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      can &= plan_.uses[id].owner != owner ||
             slot.use == InputUse::kShapeOnly ||
             (planned.kernel->MayOverwrite(slot.name) &&
              AreAlike(frame_.tensor(id), result));
    });
    if (can) return owner;
  }
  return -1;
}

void MemoryPlanner::AssignMemory(size_t index, Segment* segment,
                                 std::vector<ValueId>* fetches) {
  const bool is_known = index < layouts_.size() &&
                        layouts_[index].begin == segment->begin &&
                        layouts_[index].end == segment->end;
  if (!is_known) {
    layouts_.resize(index);
    layouts_.emplace_back();
  }
  if (!is_known || !Reuse(layouts_[index], *segment)) {
    layouts_[index] = {segment->begin, segment->end};
    if (LayOut(*segment, /*has_slack=*/is_known, &layouts_[index])) {
      layouts_.resize(index + 1);
      for (const Layout& layout : layouts_) Bind(layout.placements);
    }
    Bind(layouts_[index].placements);
  }
  for (const auto& [step, launch] : layouts_[index].strided) {
    segment->launches[std::ranges::lower_bound(segment->steps, step) -
                      segment->steps.begin()] = &launch;
  }
  fetches->clear();
  for (int step = segment->begin; step < segment->end; ++step) {
    for (const ValueId id : plan_.steps[step].node.Outputs()) {
      if (frame_.is_fetch(id) && NeedsMemory(id)) fetches->push_back(id);
    }
  }
}

bool MemoryPlanner::Reuse(const Layout& layout, const Segment& segment) {
  const auto producer = [&](const Placement& placed) {
    return plan_.values[placed.value].producer;
  };
  for (const int step : segment.refreshed) {
    const auto own =
        std::ranges::equal_range(layout.placements, step, {}, producer);
    for (const ValueId id : plan_.steps[step].node.Outputs()) {
      const auto placed = std::ranges::find(own, id, &Placement::value);
      const bool needs_memory = NeedsMemory(id) && !frame_.is_fetch(id);
      if ((needs_memory && FitsArena(id, segment)) != (placed != own.end())) {
        return false;
      }
      if (placed == own.end()) {
        if (needs_memory) frame_.Allocate(id);
      } else if (std::cmp_greater(frame_.tensor(id).byte_size(),
                                  placed->capacity)) {
        return false;
      }
    }
    Bind(own);
  }
  return true;
}

bool MemoryPlanner::LayOut(const Segment& segment, bool has_slack,
                           Layout* layout) {
  ConcatParts parts;
  for (const int step : segment.steps) {
    ConcatInPlace(step, segment, layout, &parts);
  }
  MemoryBlocks blocks(plan_, has_slack);
  for (int step = segment.begin; step < segment.end; ++step) {
    const auto outputs = plan_.steps[step].node.Outputs();
    for (const ValueId id : outputs) {
      if (!NeedsMemory(id) || frame_.is_fetch(id)) continue;
      Tensor& result = frame_.tensor(id);
      if (!FitsArena(id, segment)) {
        // It may still point into the arena.
        if (!internal::TensorAccess::IsSoleOwner(result)) {
          internal::TensorAccess::DropMemory(&result);
        }
        frame_.Allocate(id);
        continue;
      }
      const ValueId dying =
          id == outputs[0] ? FindOverwritable(step, blocks) : -1;
      if (const auto part = parts.find(id); part != parts.end()) {
        const auto [whole, offset] = part->second;
        blocks.AddInto(id, whole, frame_.tensor(whole), offset);
      } else if (dying >= 0) {
        blocks.AddOver(id, dying);
      } else {
        blocks.Add(id, result);
      }
      layout->placements.push_back({id, &ArenaOf(result.place())});
    }
  }

  bool has_moved = false;
  for (Arena& arena : arenas_) {
    has_moved |= Grow(blocks.LayOut(arena.place), layout->placements, &arena);
  }
  for (Placement& placed : layout->placements) {
    placed.offset = blocks.OffsetOf(placed.value);
    placed.capacity = blocks.CapacityOf(placed.value);
  }
  return has_moved;
}

bool MemoryPlanner::Grow(int64_t bytes, const Placements& placements,
                         Arena* arena) const {
  Tensor& memory = arena->memory;
  if (memory.IsInitialized() && memory.numel() >= bytes) return false;
  try {
    memory.mutable_data<uint8_t>({bytes}, arena->place);
  } catch (...) {
    if (placements.empty()) throw;
    const ValueId largest =
        std::ranges::max(placements, {}, [&](const Placement& placed) {
          return frame_.tensor(placed.value).byte_size();
        }).value;
    RethrowIn(plan_.steps[plan_.values[largest].producer].node.Where());
  }
  return true;
}

void MemoryPlanner::Bind(std::span<const Placement> placements) {
  for (const auto& [id, arena, offset, capacity] : placements) {
    internal::TensorAccess::BorrowMemory(arena->memory.data<uint8_t>() + offset,
                                         frame_.tensor(id).byte_size(),
                                         &frame_.tensor(id));
  }
}

}  // namespace oarlock
