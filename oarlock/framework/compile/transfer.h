// The steps that the compiler adds between operators.

#ifndef OARLOCK_FRAMEWORK_COMPILE_TRANSFER_H_
#define OARLOCK_FRAMEWORK_COMPILE_TRANSFER_H_

#include <cstdint>

#include "oarlock/framework/compile/plan.h"

namespace oarlock {

enum class Transfer : uint8_t {
  // Within a device, or between it and the CPU.
  kCopy,
  kRelayout,
  kCast,
};

// Whether a tensor on `place` can have it done there.
bool CanTransferOn(Transfer transfer, Place place);

// A step from value `from` of `plan` to value `to`, which has the new type.
Step TransferStep(Transfer transfer, const Plan& plan, ValueId from,
                  ValueId to);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_COMPILE_TRANSFER_H_
