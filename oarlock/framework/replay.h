#ifndef OARLOCK_FRAMEWORK_REPLAY_H_
#define OARLOCK_FRAMEWORK_REPLAY_H_

#include <functional>
#include <vector>

#include "oarlock/framework/tensor.h"
#include "oarlock/platform/device_queue.h"

namespace oarlock {

// Work that a device repeats from a recording, with one call from the host, for
// as long as the tensors that it touches stay where they are.
class Replay {
 public:
  Replay(internal::DeviceQueue* queue, std::vector<const Tensor*> tensors);

  // `work` is the same each time. The first time it runs as it is, so shapes
  // that never come again cost no recording, and kernels are loaded outside it.
  void Run(const std::function<void()>& work);

 private:
  bool HasMoved() const;

  internal::DeviceQueue* queue_;
  std::vector<const Tensor*> tensors_;
  std::vector<const void*> addresses_;
  std::function<void()> recording_;
  bool can_record_ = true;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REPLAY_H_
