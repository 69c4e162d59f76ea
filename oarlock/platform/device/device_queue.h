#ifndef OARLOCK_PLATFORM_DEVICE_DEVICE_QUEUE_H_
#define OARLOCK_PLATFORM_DEVICE_DEVICE_QUEUE_H_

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
  // Waits for every stream of the device.
  virtual void AwaitOthers() noexcept = 0;

  // Waits for all work, and throws if a kernel met a bad value.
  virtual void Finish() = 0;

  // Calls `work` without carrying out what it launches, and returns what does
  // so, any number of times. Empty if that cannot be done. `may_capture` allows
  // a way that replays faster, but disturbs other threads that use the device.
  virtual std::function<void()> Record(const std::function<void()>& work,
                                       bool may_capture) = 0;

 protected:
  ~DeviceQueue() = default;
};

// Holds the lock of a queue for a run.
class DeviceTurn {
 public:
  explicit DeviceTurn(DeviceQueue* queue);
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;
  ~DeviceTurn();

  // Gives up this thread's turns during the call. A user's function may wait
  // for a lock, such as Python's, whose holder is waiting for the device.
  static bool CallOutside(const std::function<bool()>& function);

 private:
  DeviceQueue* queue_;
  const DeviceTurn* outer_;
};

}  // namespace oarlock::internal

#endif  // OARLOCK_PLATFORM_DEVICE_DEVICE_QUEUE_H_
