#include "oarlock/framework/runtime/memory_planner.h"

#include <algorithm>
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

void MemoryPlanner::ConcatInPlace(int step, Segment* segment,
                                  ConcatParts* parts) {
  const Step& concat = plan_.steps[step];
  const int axis =
      concat.kernel->ConcatAxis(ExecutionContext(frame_.call(step)));
  if (axis < 0) return;
  const ValueId whole = concat.node.Outputs().front();
  const Tensor& joined = frame_.tensor(whole);
  if (!NeedsMemory(whole) || !FitsArena(whole, *segment) ||
      joined.numel() == 0) {
    return;
  }
  const int64_t stride = joined.strides()[axis];
  const int64_t pitch = joined.dims()[axis] * stride;
  const auto size = static_cast<int64_t>(SizeOf(joined.dtype()));

  const auto can_write_at = [&](ValueId part, int64_t offset) {
    const int producer = plan_.values[part].producer;
    const auto launch = std::ranges::lower_bound(segment->steps, producer);
    if (launch == segment->steps.end() || *launch != producer ||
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
    segment->launches[launch - segment->steps.begin()] = std::move(strided);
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

std::vector<ValueId> MemoryPlanner::AssignMemory(size_t index,
                                                 Segment* segment) {
  placements_.resize(index);
  Placements placements;
  std::vector<ValueId> fetches;
  ConcatParts parts;
  for (const int step : segment->steps) {
    ConcatInPlace(step, segment, &parts);
  }
  MemoryBlocks blocks(plan_);
  for (int step = segment->begin; step < segment->end; ++step) {
    const auto outputs = plan_.steps[step].node.Outputs();
    for (const ValueId id : outputs) {
      if (!NeedsMemory(id)) continue;
      if (frame_.is_fetch(id)) {
        fetches.push_back(id);
        continue;
      }
      if (!FitsArena(id, *segment)) {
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
        blocks.Add(id, frame_.tensor(id));
      }
      placements.push_back({id, &ArenaOf(frame_.tensor(id).place())});
    }
  }

  bool has_moved = false;
  for (Arena& arena : arenas_) {
    has_moved |= Grow(blocks.LayOut(arena.place), placements, &arena);
  }
  for (Placement& placed : placements) {
    placed.offset = blocks.OffsetOf(placed.value);
  }
  if (has_moved) {
    for (const Placements& earlier : placements_) Bind(earlier);
  }
  Bind(placements_.emplace_back(std::move(placements)));
  return fetches;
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

void MemoryPlanner::Bind(const Placements& placements) {
  for (const auto& [id, arena, offset] : placements) {
    internal::TensorAccess::BorrowMemory(arena->memory.data<uint8_t>() + offset,
                                         frame_.tensor(id).byte_size(),
                                         &frame_.tensor(id));
  }
}

}  // namespace oarlock
