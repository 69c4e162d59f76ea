#ifndef OARLOCK_TESTING_CHECKED_RUN_H_
#define OARLOCK_TESTING_CHECKED_RUN_H_

#include <span>
#include <vector>

#include "oarlock/framework/executor.h"

namespace oarlock {

// Runs a program slowly, on any device, and throws if a kernel leaves an
// element of an output unwritten, writes next to an output or changes an input.
//
// Rank-4 constants start out in `layout`, so kernels that take any layout get
// it.
std::vector<Tensor> CheckedRun(const Program& program,
                               const ExecutorOptions& options,
                               std::span<const Tensor> feeds,
                               DataLayout layout = DataLayout::kNCHW);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_CHECKED_RUN_H_
