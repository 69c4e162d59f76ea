#include "oarlock/framework/replay.h"

#include <algorithm>
#include <utility>

namespace oarlock {
namespace {

const void* AddressOf(const Tensor* tensor) {
  return tensor->IsInitialized() ? tensor->raw_data() : nullptr;
}

}  // namespace

Replay::Replay(internal::DeviceQueue* queue, std::vector<const Tensor*> tensors)
    : queue_(queue), tensors_(std::move(tensors)) {}

bool Replay::HasMoved() const {
  return !std::ranges::equal(tensors_, addresses_, {}, AddressOf);
}

void Replay::Run(const std::function<void()>& work) {
  if (HasMoved()) {
    recording_ = nullptr;
    work();
    // Only now do views know their memory.
    addresses_.resize(tensors_.size());
    std::ranges::transform(tensors_, addresses_.begin(), AddressOf);
    return;
  }
  if (!recording_ && can_record_) {
    recording_ = queue_->Record(work);
    can_record_ = static_cast<bool>(recording_);
  }
  (recording_ ? recording_ : work)();
}

}  // namespace oarlock
