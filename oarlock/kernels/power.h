#ifndef OARLOCK_KERNELS_POWER_H_
#define OARLOCK_KERNELS_POWER_H_

#include <cstdint>

#include "oarlock/platform/host_device.h"

namespace oarlock::kernels {

// It wraps where it overflows.
template <typename T>
OARLOCK_HOST_DEVICE T IntegerPower(T base, T exponent) {
  // The true power is a fraction, and truncates.
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t power = 1;
  for (auto factor = static_cast<uint64_t>(base); exponent != 0;
       exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) power *= factor;
  }
  return static_cast<T>(power);
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_POWER_H_
