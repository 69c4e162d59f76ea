// The integer types narrower than a byte.

#ifndef OARLOCK_PLATFORM_SMALL_INT_H_
#define OARLOCK_PLATFORM_SMALL_INT_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "oarlock/platform/host_device.h"

namespace oarlock {

// A storage format: four bits, extended to fill a Byte. It converts to and from
// other numbers by itself, and wraps as the built-in integers do.
template <typename Byte>
class SmallInt {
 public:
  static constexpr int kMin = std::is_signed_v<Byte> ? -8 : 0;
  static constexpr int kMax = kMin + 15;

  SmallInt() = default;

  template <typename T>
    requires std::is_arithmetic_v<T>
  // NOLINTNEXTLINE(google-explicit-constructor)
  OARLOCK_HOST_DEVICE constexpr SmallInt(T value)
      : byte_(Extended(static_cast<int64_t>(value))) {}

  // A file may hold anything in the upper bits, so they are not read.
  // NOLINTNEXTLINE(google-explicit-constructor): widening is exact.
  OARLOCK_HOST_DEVICE constexpr operator Byte() const {
    return Extended(byte_);
  }

 private:
  OARLOCK_HOST_DEVICE static constexpr Byte Extended(int64_t value) {
    return static_cast<Byte>(((value & 15) ^ -kMin) + kMin);
  }

  Byte byte_;
};

// NOLINTBEGIN(readability-identifier-naming): spelled like the built-in types.
using int4 = SmallInt<int8_t>;
using uint4 = SmallInt<uint8_t>;
// NOLINTEND(readability-identifier-naming)

template <typename T>
inline constexpr bool kIsSmallInt =
    std::is_same_v<T, int4> || std::is_same_v<T, uint4>;

}  // namespace oarlock

// Generated kernels have no standard library to extend.
#ifndef __CUDACC_RTC__

// NOLINTBEGIN(readability-identifier-naming): the standard's names.
template <typename Byte>
struct std::numeric_limits<oarlock::SmallInt<Byte>>
    : std::numeric_limits<Byte> {
  using T = oarlock::SmallInt<Byte>;

  static constexpr int digits = std::is_signed_v<Byte> ? 3 : 4;
  static constexpr int digits10 = digits * 301 / 1000;

  static constexpr T min() noexcept { return T::kMin; }
  static constexpr T max() noexcept { return T::kMax; }
  static constexpr T lowest() noexcept { return min(); }
};
// NOLINTEND(readability-identifier-naming)

#endif  // __CUDACC_RTC__

#endif  // OARLOCK_PLATFORM_SMALL_INT_H_
