// Where the results of a Schedule's segment live.

#include <algorithm>
#include <utility>

#include "oarlock/framework/memory_blocks.h"
#include "oarlock/framework/schedule.h"
#include "oarlock/framework/tensor_access.h"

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

bool Schedule::NeedsMemory(ValueId id) const {
  const Step& step = plan_.steps[plan_.values[id].producer];
  const Tensor& result = tensors_[id];
  if (step.stage != Stage::kRun || !result.dims().is_known()) return false;
  const bool is_view = plan_.uses[id].owner != id;
  return result.numel() == 0 || !(is_view || IsSkipped(step));
}

bool Schedule::FitsArena(ValueId id, const Segment& segment) const {
  return !is_fetch_[id] && plan_.uses[id].last < segment.end;
}

// Lets the steps that compute the inputs of `step` write them into its output.
void Schedule::JoinInPlace(int step, Segment* segment, Joins* joins) {
  const Step& joiner = plan_.steps[step];
  const int axis = joiner.hints->JoinedAxis(ExecutionContext(calls_[step]));
  if (axis < 0) return;
  const ValueId whole = joiner.node.Outputs().front();
  const Tensor& joined = tensors_[whole];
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
        is_fetch_[part] || tensors_[part].numel() == 0) {
      return false;
    }
    const Step& writer = plan_.steps[producer];
    const ExecutionContext ctx(calls_[producer]);
    if (writer.hints != nullptr && writer.hints->JoinedAxis(ctx) >= 0) {
      return false;
    }
    if (pitch == joined.numel()) {
      return offset % static_cast<int64_t>(DeviceContext::kAlignment) == 0;
    }
    if (writer.hints == nullptr || axis != InnermostAxis(joined) ||
        writer.node.Outputs().front() != part) {
      return false;
    }
    Launch spaced = writer.hints->PrepareSpaced(ctx, pitch);
    if (!spaced) return false;
    segment->launches[launch - segment->steps.begin()] = std::move(spaced);
    return true;
  };

  int64_t offset = 0;
  for (const ValueId part : joiner.node.Input(0)) {
    if (can_write_at(part, offset)) (*joins)[part] = {whole, offset};
    offset += tensors_[part].dims()[axis] * stride * size;
  }
}

// An input of `step` whose memory its output can take, or -1.
ValueId Schedule::FindDying(int step, const MemoryBlocks& blocks) const {
  const Step& planned = plan_.steps[step];
  const Tensor& result = tensors_[planned.node.Outputs().front()];
  if (planned.hints == nullptr ||
      result.byte_size() < internal::KernelHints::kLeastOverwrittenBytes) {
    return -1;
  }
  for (const ValueId candidate : planned.node.Inputs()) {
    const ValueId owner = plan_.uses[candidate].owner;
    bool can = plan_.uses[owner].last == step && blocks.Has(owner);
    if (!can) continue;
    planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      can &= plan_.uses[id].owner != owner ||
             slot.use == InputUse::kShapeOnly ||
             (planned.hints->MayOverwrite(slot.name) &&
              AreAlike(tensors_[id], result));
    });
    if (can) return owner;
  }
  return -1;
}

void Schedule::AssignMemory(Segment* segment) {
  Joins joins;
  for (const int step : segment->steps) {
    if (plan_.steps[step].hints != nullptr) JoinInPlace(step, segment, &joins);
  }
  MemoryBlocks blocks(plan_);
  for (int step = segment->begin; step < segment->end; ++step) {
    const auto outputs = plan_.steps[step].node.Outputs();
    for (const ValueId id : outputs) {
      if (!NeedsMemory(id)) continue;
      if (is_fetch_[id]) {
        segment->fetches.push_back(id);
        continue;
      }
      if (!FitsArena(id, *segment)) {
        Allocate(id);
        continue;
      }
      const ValueId dying = id == outputs[0] ? FindDying(step, blocks) : -1;
      if (const auto join = joins.find(id); join != joins.end()) {
        const auto [whole, offset] = join->second;
        blocks.AddInto(id, whole, tensors_[whole], offset);
      } else if (dying >= 0) {
        blocks.AddOver(id, dying);
      } else {
        blocks.Add(id, tensors_[id]);
      }
      segment->placements.push_back({id, &MemoryOf(tensors_[id].place())});
    }
  }

  bool has_moved = false;
  for (Memory& memory : memories_) {
    has_moved |= GrowArena(blocks.LayOut(memory.place), *segment, &memory);
  }
  for (Placement& placed : segment->placements) {
    placed.offset = blocks.OffsetOf(placed.value);
  }
  if (has_moved) {
    for (const Segment& earlier : segments_) Bind(earlier);
  }
  Bind(*segment);
}

bool Schedule::GrowArena(int64_t bytes, const Segment& segment,
                         Memory* memory) {
  Tensor& arena = memory->arena;
  if (arena.IsInitialized() && arena.numel() >= bytes) return false;
  try {
    arena.mutable_data<uint8_t>({bytes}, memory->place);
  } catch (...) {
    if (segment.placements.empty()) throw;
    const ValueId largest =
        std::ranges::max(segment.placements, {}, [&](const Placement& placed) {
          return tensors_[placed.value].byte_size();
        }).value;
    RethrowIn(plan_.steps[plan_.values[largest].producer].node.Where());
  }
  return true;
}

void Schedule::Allocate(ValueId id) {
  Tensor& result = tensors_[id];
  try {
    result.mutable_data(result.place(), result.dtype());
  } catch (...) {
    RethrowIn(plan_.steps[plan_.values[id].producer].node.Where());
  }
}

void Schedule::Bind(const Segment& segment) {
  for (const auto& [id, memory, offset] : segment.placements) {
    internal::TensorAccess::BorrowMemory(memory->arena.data<uint8_t>() + offset,
                                         tensors_[id].byte_size(),
                                         &tensors_[id]);
  }
}

}  // namespace oarlock
