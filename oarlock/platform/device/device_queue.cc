#include "oarlock/platform/device/device_queue.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace oarlock::internal {
namespace {

thread_local const DeviceTurn* innermost_turn = nullptr;

}  // namespace

DeviceTurn::DeviceTurn(DeviceQueue* queue)
    : queue_(queue), outer_(std::exchange(innermost_turn, this)) {
  queue_->lock();
}

DeviceTurn::~DeviceTurn() {
  queue_->unlock();
  innermost_turn = outer_;
}

bool DeviceTurn::CallOutside(const std::function<bool()>& function) {
  const DeviceTurn* turn = innermost_turn;
  if (turn == nullptr) return function();
  // Otherwise the next run to finish would be told of this one's faults.
  turn->queue_->Finish();
  turn->queue_->unlock();
  innermost_turn = turn->outer_;
  const absl::Cleanup resume = [turn] {
    turn->queue_->lock();
    innermost_turn = turn;
  };
  return CallOutside(function);
}

}  // namespace oarlock::internal
