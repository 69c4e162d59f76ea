#ifndef OARLOCK_FRAMEWORK_KERNEL_HINTS_H_
#define OARLOCK_FRAMEWORK_KERNEL_HINTS_H_

// What the built-in kernels tell the executor, so that it can save memory and
// copies. All of it may change.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "oarlock/framework/operator.h"

namespace oarlock::internal {

// "The output" is the first one.
class KernelHints {
 public:
  // Whether the output is the first input's elements, in the same order.
  virtual bool IsView() const { return false; }

  // Whether the constructor took all it needs from the constants in `slot`.
  virtual bool HasPacked(std::string_view /*slot*/) const { return false; }

  // Whether the output may have the memory of an input in `slot` that is like
  // it in dims, dtype and layout. A small one never does, since it stays in the
  // cache as it is.
  static constexpr size_t kLeastOverwrittenBytes = 1 << 16;
  virtual bool MayOverwrite(std::string_view /*slot*/) const { return false; }

  // If the output is the inputs of the first slot side by side, along which
  // axis. The kernel then leaves alone those that are in their place already.
  virtual int JoinedAxis(const ExecutionContext& /*ctx*/) const { return -1; }

  // Like Prepare(), for an output whose innermost axis starts anew every
  // `pitch` elements. Empty if it cannot.
  virtual Launch PrepareSpaced(const ExecutionContext& /*ctx*/,
                               int64_t /*pitch*/) const {
    return {};
  }

  // The arithmetic that the operator's definition takes, for profiles.
  virtual double CountOperations(const ExecutionContext& /*ctx*/) const {
    return 0;
  }

 protected:
  ~KernelHints() = default;
};

template <typename T = void, typename Hints = KernelHints>
class HintingKernel : public PreparedKernel<T>, public Hints {
 public:
  const KernelHints* Hinted() const final { return this; }
};

}  // namespace oarlock::internal

#endif  // OARLOCK_FRAMEWORK_KERNEL_HINTS_H_
