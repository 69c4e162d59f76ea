// What a kernel may tell the executor, so that it can save memory and copies.
// All of it may change.

#ifndef OARLOCK_FRAMEWORK_KERNEL_HINTS_H_
#define OARLOCK_FRAMEWORK_KERNEL_HINTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "oarlock/framework/op_context.h"

namespace oarlock {

// The work of one step at fixed shapes.
using Launch = std::function<void()>;

namespace internal {

class MapHints;

// Every kernel has these methods, and the defaults are always right. "The
// output" is the first one.
class KernelHints {
 public:
  // Whether the output is the first input's elements, in the same order.
  virtual bool IsView() const { return false; }

  // Whether the constructor has packed all that it needs from the constants in
  // `slot`, so that their memory can be freed.
  virtual bool HasPacked(std::string_view /*slot*/) const { return false; }

  // Whether the kernel can work in place: its output may have the memory of an
  // input in `slot` with the same dims, dtype and layout. Smaller outputs than
  // this never do, since they stay in the cache anyway.
  static constexpr size_t kLeastOverwrittenBytes = 1 << 16;
  virtual bool MayOverwrite(std::string_view /*slot*/) const { return false; }

  // If the output is the concatenation of the first slot's inputs, along which
  // axis. The kernel must skip inputs that lie at their place in it already.
  virtual int ConcatAxis(const ExecutionContext& /*ctx*/) const { return -1; }

  // Like Prepare(), for an output whose rows along the innermost axis start
  // `pitch` elements apart, as inside a concatenation. Empty if it cannot.
  virtual Launch PrepareStrided(const ExecutionContext& /*ctx*/,
                                int64_t /*pitch*/) const {
    return {};
  }

  // If the output is the first input, lengthened along some axis: that axis.
  // Both may then have gaps after it, and the kernel must allow for the two
  // lying in the same memory with the same strides.
  virtual int GrowingAxis() const { return -1; }

  // Whether the tensors in `slot` may have such gaps.
  virtual bool FollowsStrides(std::string_view /*slot*/) const { return false; }

  // The arithmetic that the operator's definition takes, for profiles.
  virtual double CountOperations(const ExecutionContext& /*ctx*/) const {
    return 0;
  }

  // Null unless it is an elementwise kernel that can join a fused chain.
  virtual const MapHints* AsMap() const { return nullptr; }

 protected:
  ~KernelHints() = default;
};

}  // namespace internal
}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_KERNEL_HINTS_H_
