#include "oarlock/framework/runtime/profile.h"

#include <algorithm>

#include "oarlock/framework/runtime/execution_frame.h"
#include "oarlock/platform/device/device_queue.h"
#include "oarlock/platform/system/loop_census.h"

namespace oarlock {

StepSample TimeStep(const ExecutionFrame& frame, int step,
                    const Launch& launch) {
  const Plan& plan = frame.plan();
  using Clock = std::chrono::steady_clock;
  const LoopCensus census;
  const Clock::time_point start = Clock::now();
  launch();
  if (plan.queue != nullptr) plan.queue->Finish();
  StepSample sample = {step, start, Clock::now()};
  sample.busy_threads = census.busy_threads();
  const Step& planned = plan.steps[step];
  const auto outputs = planned.node.Outputs();
  if (!outputs.empty()) sample.dims = frame.tensor(outputs[0]).dims();
  if (outputs.empty() || plan.uses[outputs[0]].owner == outputs[0]) {
    const auto count = [&](ValueId id) {
      const auto bytes = static_cast<double>(frame.tensor(id).byte_size());
      sample.bytes += bytes;
      if (plan.values[id].is_foldable) sample.constant_bytes += bytes;
    };
    planned.node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use != InputUse::kShapeOnly) count(id);
    });
    std::ranges::for_each(outputs, count);
  }
  sample.operations =
      planned.kernel->CountOperations(ExecutionContext(frame.call(step)));
  return sample;
}

}  // namespace oarlock
