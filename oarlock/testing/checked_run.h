#ifndef OARLOCK_TESTING_CHECKED_RUN_H_
#define OARLOCK_TESTING_CHECKED_RUN_H_

#include <cstdint>
#include <span>
#include <vector>

#include "oarlock/framework/executor.h"

namespace oarlock {

// What a kernel did wrong, as opposed to an error that it threw.
class KernelFault : public Error {
 public:
  enum class Kind : uint8_t {
    // It disagrees with the shape rule.
    kWrongShape,
    kUnwrittenOutput,
    // Next to a tensor, or into an input.
    kStrayWrite,
    // Its results depend on memory that is no input's.
    kStrayRead,
  };

  KernelFault(Kind kind, const Error& error) : Error(error), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// Runs a program slowly, on any device, and throws a KernelFault at the first
// that it finds. With several threads, even the smallest loops are split.
//
// Rank-4 constants start out in `layout`, so kernels that take any layout get
// it.
std::vector<Tensor> CheckedRun(const Program& program,
                               const ExecutorOptions& options,
                               std::span<const Tensor> feeds,
                               DataLayout layout = DataLayout::kNCHW);

}  // namespace oarlock

#endif  // OARLOCK_TESTING_CHECKED_RUN_H_
