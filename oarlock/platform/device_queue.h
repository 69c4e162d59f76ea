#ifndef OARLOCK_PLATFORM_DEVICE_QUEUE_H_
#define OARLOCK_PLATFORM_DEVICE_QUEUE_H_

#include <functional>

namespace oarlock::internal {

// What a run asks of a device that works while the host goes on. Runs take
// turns on it: each holds its lock, which is recursive, from start to finish.
class DeviceQueue {
 public:
  // NOLINTBEGIN(readability-identifier-naming): for std::scoped_lock.
  virtual void lock() = 0;
  virtual void unlock() = 0;
  // NOLINTEND(readability-identifier-naming)

  // Lets later work wait for what other libraries have asked of the device, and
  // so of any memory that they share with us.
  virtual void FollowOthers() = 0;

  // Waits for all work, and throws if a kernel met a bad value.
  virtual void Finish() = 0;

  // Calls `work` without carrying out what it launches, and returns what does
  // so, any number of times. Empty if that cannot be done.
  virtual std::function<void()> Record(const std::function<void()>& work) = 0;

 protected:
  ~DeviceQueue() = default;
};

}  // namespace oarlock::internal

#endif  // OARLOCK_PLATFORM_DEVICE_QUEUE_H_
