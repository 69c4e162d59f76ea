#ifndef OARLOCK_KERNELS_PROGRESSIONS_H_
#define OARLOCK_KERNELS_PROGRESSIONS_H_

// Evenly spaced numbers, for the CPU and CUDA.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "oarlock/platform/cast.h"

namespace oarlock::kernels {

// Point `i` of those from 0 to `last`, for an `i` between the two.
template <typename T>
OARLOCK_HOST_DEVICE T InnerPoint(T start, T stop, int64_t i, int64_t last) {
  if constexpr (std::is_integral_v<T>) {
    // Exact: the products of 32-bit ends fit in a word while `last` does too.
    if (sizeof(T) <= 4 && last <= INT32_MAX) {
      return static_cast<T>((start * (last - i) + stop * i) / last);
    }
    return static_cast<T>(
        (__int128_t{start} * (last - i) + __int128_t{stop} * i) / last);
  } else {
    const auto from = Cast<double>(start);
    const auto to = Cast<double>(stop);
    if (!std::isfinite(from) || !std::isfinite(to)) return Cast<T>(from + to);
    const auto steps = static_cast<double>(last);
    const double step = std::isfinite(to - from)
                            ? (to - from) / steps
                            : (to / steps) - (from / steps);
    // From the nearer end, so that no product spans more than half the way.
    return Cast<T>(i <= last - i ? from + (step * static_cast<double>(i))
                                 : to - (step * static_cast<double>(last - i)));
  }
}

template <typename T>
struct LinspaceElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    if (i == 0 || i == last) {
      out[i] = i == 0 ? start : stop;
    } else {
      out[i] = InnerPoint(start, stop, i, last);
    }
  }

  T start;
  T stop;
  int64_t last;
  T* out;
};

template <typename T>
struct RangeElement {
  // In both cases i * step may be out of range, though the result never is.
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      out[i] = static_cast<T>(Cast<uint64_t>(start) +
                              (Cast<uint64_t>(step) * Cast<uint64_t>(i)));
    } else {
      out[i] = Cast<T>(
          std::fma(Cast<double>(step), Cast<double>(i), Cast<double>(start)));
    }
  }

  T start;
  T step;
  T* out;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_PROGRESSIONS_H_
