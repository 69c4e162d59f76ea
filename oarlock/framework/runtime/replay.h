#ifndef OARLOCK_FRAMEWORK_RUNTIME_REPLAY_H_
#define OARLOCK_FRAMEWORK_RUNTIME_REPLAY_H_

#include <functional>
#include <vector>

#include "oarlock/framework/runtime/segment.h"
#include "oarlock/platform/device/device_queue.h"

namespace oarlock {

// Consecutive launches of a segment that a device repeats from a recording,
// such as a CUDA graph, with one call from the host. The recording holds for as
// long as the tensors that they touch stay where they are.
class Replay {
 public:
  Replay(size_t begin, size_t end, const Plan& plan,
         std::vector<const Tensor*> tensors);

  // It stands for the launches from begin() up to end().
  size_t begin() const { return begin_; }
  size_t end() const { return end_; }

  // `work` is the same each time. The first time it runs as it is, so shapes
  // that never come again cost no recording, and kernels are loaded outside it.
  void Run(const std::function<void()>& work);

 private:
  bool HasMoved() const;

  size_t begin_;
  size_t end_;
  internal::DeviceQueue* queue_;
  bool may_capture_;
  std::vector<const Tensor*> tensors_;
  std::vector<const void*> addresses_;
  std::function<void()> recording_;
  bool can_record_ = true;
};

// In order. There are none unless the plan is for a device with a queue.
std::vector<Replay> FindReplays(const ExecutionFrame& frame,
                                const Segment& segment);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_REPLAY_H_
