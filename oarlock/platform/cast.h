#ifndef OARLOCK_PLATFORM_CAST_H_
#define OARLOCK_PLATFORM_CAST_H_

#include <limits>
#include <type_traits>

#include "oarlock/platform/host_device.h"
#include "oarlock/platform/small_float.h"

namespace oarlock {

// A static_cast that is defined for every value and alike on every device:
// floats become integers toward zero, saturating, with NaN as 0.
template <typename To, typename From>
OARLOCK_HOST_DEVICE constexpr To Cast(From value) {
  const ComputeType<From> wide = value;
  if constexpr (std::is_floating_point_v<ComputeType<From>> &&
                kIsSmallInt<To>) {
    const int whole = Cast<int>(wide);
    if (whole < To::kMin) return To::kMin;
    return whole > To::kMax ? To::kMax : whole;
  } else if constexpr (std::is_floating_point_v<ComputeType<From>> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (wide >= static_cast<ComputeType<From>>(Limits::max())) {
      return Limits::max();
    }
    if (wide > static_cast<ComputeType<From>>(Limits::min())) {
      return static_cast<To>(wide);
    }
    return wide < 1 ? Limits::min() : To{0};
  } else {
    return static_cast<To>(wide);
  }
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_CAST_H_
