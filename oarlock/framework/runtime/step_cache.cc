#include "oarlock/framework/runtime/step_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/cancellation.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

// A run can be cancelled before each CPU step that is large enough for the
// check to cost nothing in comparison.
Launch WithCancellation(Launch launch, const OpCall& call) {
  constexpr int64_t kLargeTensor = 4096;
  const auto is_large = [](const Tensor* tensor) {
    return tensor != nullptr && tensor->numel() >= kLargeTensor;
  };
  if (!call.place.is_cpu() || std::ranges::none_of(call.tensors, is_large)) {
    return launch;
  }
  return [launch = std::move(launch)] {
    ThrowIfCancelled();
    launch();
  };
}

// A view's launch only points it at its input's memory.
Launch PrepareLaunch(ExecutionFrame& frame, int step) {
  const Step& planned = frame.plan().steps[step];
  const OpCall& call = frame.call(step);
  const auto outputs = planned.node.Outputs();
  if (outputs.empty() || frame.plan().uses[outputs[0]].owner == outputs[0]) {
    // Even a skipped step is prepared, which may find a fault or set a LoD.
    Launch launch = PrepareStep(planned, call);
    return frame.IsSkipped(planned) ? Launch() : std::move(launch);
  }
  Tensor* view = &frame.tensor(outputs[0]);
  if (view->numel() == 0 || frame.IsSkipped(planned)) return {};
  return [view, viewed = call.tensors[0]] {
    TensorAccess::BorrowMemory(viewed->raw_data(), view->byte_size(), view);
  };
}

bool HaveOneShape(const Tensor& a, const Tensor& b) {
  return a.dims().is_known() && a.dims() == b.dims() && a.lod() == b.lod() &&
         TensorAccess::room(a) == TensorAccess::room(b);
}

// For tensors of one shape. It is false where the host cannot tell.
bool HaveSameElements(const Tensor& a, const Tensor& b) {
  return a.IsInitialized() && b.IsInitialized() && a.place().is_cpu() &&
         !IsContainer(a.dtype()) &&
         std::memcmp(a.raw_data(), b.raw_data(), a.byte_size()) == 0;
}

}  // namespace

StepCache::StepCache(ExecutionFrame* frame)
    : frame_(*frame),
      entries_(frame->plan().steps.size()),
      changed_at_(frame->plan().values.size()) {}

void StepCache::Clear() {
  for (Entry& entry : entries_) entry.prepared_at = 0;
}

StepCache::Watched& StepCache::Watch(ValueId id, bool decides_shape) {
  Watched& watched = watched_.try_emplace(id, Watched{id}).first->second;
  watched.decides_shape |= decides_shape;
  Compare(watched);
  return watched;
}

bool StepCache::Compare(Watched& watched) {
  const Tensor& now = frame_.tensor(watched.id);
  if (HaveOneShape(now, watched.seen) &&
      (!watched.decides_shape || HaveSameElements(now, watched.seen))) {
    return false;
  }
  watched.seen = watched.decides_shape ? now.CopyTo(CPUPlace()) : now;
  if (!watched.decides_shape) TensorAccess::DropMemory(&watched.seen);
  NoteChanged(watched.id);
  return true;
}

bool StepCache::Refresh(int step) {
  Entry& entry = entries_[step];
  const Step& planned = frame_.plan().steps[step];
  const auto is_newer = [&](ValueId id) {
    return changed_at_[id] > entry.prepared_at;
  };
  if (planned.stage == Stage::kCompile ||
      (entry.prepared_at > 0 &&
       std::ranges::none_of(planned.node.Inputs(), is_newer))) {
    return false;
  }
  const auto outputs = planned.node.Outputs();
  absl::InlinedVector<Tensor, 1> before;
  for (const ValueId id : outputs) before.push_back(frame_.tensor(id));
  Prepare(step, &entry);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor& result = frame_.tensor(outputs[i]);
    if (!HaveOneShape(result, before[i]) ||
        (planned.stage == Stage::kReshape &&
         !HaveSameElements(result, before[i]))) {
      NoteChanged(outputs[i]);
    }
    // Inference drops an output's memory, but a fetch keeps the caller's.
    if (frame_.is_fetch(outputs[i])) {
      TensorAccess::ShareMemory(before[i], &result);
    }
  }
  entry.prepared_at = ++clock_;
  return true;
}

void StepCache::Prepare(int step, Entry* entry) {
  const Step& planned = frame_.plan().steps[step];
  const OpCall& call = frame_.call(step);
  if (planned.stage == Stage::kReshape) return RunStepNow(planned, call);
  entry->launch = nullptr;
  entry->has_dynamic_shape = !InferRunShapes(call);
  frame_.MakeRoom(planned);
  if (Launch launch = PrepareLaunch(frame_, step)) {
    entry->launch = WithCancellation(std::move(launch), call);
  }
}

}  // namespace oarlock
