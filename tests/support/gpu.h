#ifndef TESTS_SUPPORT_GPU_H_
#define TESTS_SUPPORT_GPU_H_

#include <gtest/gtest.h>

#include "oarlock/framework/executor.h"
#include "tests/support/programs.h"

namespace oarlock {

inline constexpr ExecutorOptions kOnGpu = {.place = CUDAPlace(0)};

// A simulated one counts.
inline bool HasGpu() {
  return ErrorOf([] { Tensor(DataType::kBool, {}, CUDAPlace(0)); }) ==
         "no error";
}

// The operators that would run on the CPU for want of a CUDA kernel.
inline std::vector<std::string> Fallbacks(const Program& program,
                                          const ExecutorOptions& options) {
  std::vector<std::string> fallbacks;
  for (const StepInfo& step : Executor(options).Explain(program)) {
    if (step.is_fallback) fallbacks.push_back(step.type + ": " + step.reason);
  }
  return fallbacks;
}

}  // namespace oarlock

#endif  // TESTS_SUPPORT_GPU_H_
