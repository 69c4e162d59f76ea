#ifndef OARLOCK_FRAMEWORK_RUNTIME_PROFILE_H_
#define OARLOCK_FRAMEWORK_RUNTIME_PROFILE_H_

#include <chrono>
#include <span>
#include <vector>

#include "oarlock/framework/executor.h"

namespace oarlock {

// One step's share in a run.
struct StepSample {
  // An index into CompiledProgram::steps().
  int step;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
  // Of its first output.
  DDim dims = {};
  // The arithmetic of its definition, if the kernel counts it, and the size of
  // its inputs and outputs.
  double operations = 0;
  double bytes = 0;
  // How many of those are constants'.
  double constant_bytes = 0;
  // How many threads its loops divide among, by their counts.
  double busy_threads = 1;
};

class ExecutionFrame;

// Runs `launch`, the work of `step`, and waits for the device to finish it.
StepSample TimeStep(const ExecutionFrame& frame, int step,
                    const Launch& launch);

namespace internal {

class Profiler {
 public:
  // As Runner::Run(). Steps with nothing to do in a run have no sample.
  static std::vector<StepSample> Run(Runner* runner,
                                     std::span<const Tensor> feeds,
                                     std::vector<Tensor>* outputs);
};

}  // namespace internal
}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_PROFILE_H_
