// The floating-point types narrower than float.

#ifndef OARLOCK_PLATFORM_SMALL_FLOAT_H_
#define OARLOCK_PLATFORM_SMALL_FLOAT_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "oarlock/platform/host_device.h"
#include "oarlock/platform/small_int.h"

namespace oarlock {

// A storage format: it widens to float for arithmetic, and narrows with one
// rounding, to nearest even. A format without infinities saturates instead.
// Both conversions are implicit, so generic code can treat it as a float.
template <typename Bits, int kExponentBits, bool kHasInfinity>
class SmallFloat {
 public:
  SmallFloat() = default;

  template <typename T>
    requires std::is_convertible_v<T, double>
  // NOLINTNEXTLINE(google-explicit-constructor)
  OARLOCK_HOST_DEVICE explicit(!std::is_arithmetic_v<T>) constexpr SmallFloat(
      T value)
      : bits_(Narrow(static_cast<double>(value))) {}

  // NOLINTNEXTLINE(google-explicit-constructor): widening is exact.
  OARLOCK_HOST_DEVICE constexpr operator float() const {
    const uint32_t sign = (bits_ & kSign) != 0 ? 1U << 31 : 0;
    const uint32_t magnitude = bits_ & (kSign - 1);
    uint32_t wide = magnitude << (23 - kMantissaBits);
    if constexpr (kExponentBits < 8) {
      if (magnitude > kMax) {
        wide |= 0x7F800000;
      } else if (magnitude >= kMinNormal) {
        wide += uint32_t{127 - kBias} << 23;
      } else {
        constexpr float kUnit = 1.0F / (1 << (kBias - 1 + kMantissaBits));
        wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * kUnit);
      }
    }
    return std::bit_cast<float>(sign | wide);
  }

  OARLOCK_HOST_DEVICE constexpr SmallFloat operator-() const {
    return FromBits(static_cast<Bits>(bits_ ^ kSign));
  }
  template <typename T>
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator+=(T other) {
    return *this = *this + other;
  }
  template <typename T>
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator-=(T other) {
    return *this = *this - other;
  }
  template <typename T>
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator*=(T other) {
    return *this = *this * other;
  }
  template <typename T>
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator/=(T other) {
    return *this = *this / other;
  }
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator++() { return *this += 1; }
  OARLOCK_HOST_DEVICE constexpr SmallFloat& operator--() { return *this -= 1; }
  OARLOCK_HOST_DEVICE constexpr SmallFloat operator++(int) {
    const SmallFloat before = *this;
    ++*this;
    return before;
  }
  OARLOCK_HOST_DEVICE constexpr SmallFloat operator--(int) {
    const SmallFloat before = *this;
    --*this;
    return before;
  }

  OARLOCK_HOST_DEVICE static constexpr SmallFloat FromBits(Bits bits) {
    return std::bit_cast<SmallFloat>(bits);
  }
  OARLOCK_HOST_DEVICE constexpr Bits bits() const { return bits_; }

  // Whether finite `value` rounds past the largest finite number.
  OARLOCK_HOST_DEVICE static constexpr bool Overflows(double value) {
    return Round(std::bit_cast<uint64_t>(value) & kWideMagnitude) > kMax;
  }

 private:
  friend struct std::numeric_limits<SmallFloat>;

  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kMantissaBits = kWidth - 1 - kExponentBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr uint32_t kSign = 1U << (kWidth - 1);
  static constexpr uint32_t kMinNormal = 1U << kMantissaBits;
  static constexpr uint32_t kNan = kSign - 1;
  static constexpr uint32_t kMax =
      kHasInfinity ? kSign - kMinNormal - 1 : kNan - 1;
  static constexpr uint64_t kWideMagnitude = ~uint64_t{0} >> 1;

  // Our encoding of a double's magnitude, as if the exponent had no top.
  OARLOCK_HOST_DEVICE static constexpr uint64_t Round(uint64_t magnitude) {
    constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
    const int exponent = static_cast<int>(magnitude >> 52) - 1023 + kBias;
    if (exponent < -kMantissaBits) return 0;
    const int shift = 52 - kMantissaBits + (exponent < 1 ? 1 - exponent : 0);
    const uint64_t digits = (magnitude & (kHiddenBit - 1)) | kHiddenBit;
    const uint64_t half = (uint64_t{1} << (shift - 1)) - 1;
    const uint64_t rounded = (digits + half + ((digits >> shift) & 1)) >> shift;
    // The hidden bit, and any carry, add themselves to the exponent field.
    const uint64_t field = exponent < 1 ? 0 : exponent - 1;
    return (field << kMantissaBits) + rounded;
  }

  OARLOCK_HOST_DEVICE static constexpr Bits Narrow(double value) {
    const auto wide = std::bit_cast<uint64_t>(value);
    const uint64_t magnitude = wide & kWideMagnitude;
    uint64_t narrow = Round(magnitude);
    if (narrow > kMax) narrow = kHasInfinity ? kMax + 1 : kMax;
    if (magnitude > uint64_t{0x7FF} << 52) narrow = kNan;
    return static_cast<Bits>(narrow | (wide == magnitude ? 0 : kSign));
  }

  Bits bits_;
};

// NOLINTBEGIN(readability-identifier-naming): spelled like the built-in types.
using float16 = SmallFloat<uint16_t, 5, true>;
using bfloat16 = SmallFloat<uint16_t, 8, true>;
using float8_e4m3fn = SmallFloat<uint8_t, 4, false>;
using float8_e5m2 = SmallFloat<uint8_t, 5, true>;
// NOLINTEND(readability-identifier-naming)

template <typename T>
inline constexpr bool kIsSmallFloat =
    std::is_same_v<T, float16> || std::is_same_v<T, bfloat16> ||
    std::is_same_v<T, float8_e4m3fn> || std::is_same_v<T, float8_e5m2>;

// The type in which arithmetic on T is done.
template <typename T>
using ComputeType = std::conditional_t<
    kIsSmallFloat<T>, float,
    std::conditional_t<
        std::is_same_v<T, int4>, int8_t,
        std::conditional_t<std::is_same_v<T, uint4>, uint8_t, T>>>;

}  // namespace oarlock

// Generated kernels have no standard library to extend.
#ifndef __CUDACC_RTC__

// NOLINTBEGIN(readability-identifier-naming): the standard's names.
template <typename Bits, int kExponentBits, bool kHasInfinity>
struct std::numeric_limits<
    oarlock::SmallFloat<Bits, kExponentBits, kHasInfinity>>
    : std::numeric_limits<float> {
  using T = oarlock::SmallFloat<Bits, kExponentBits, kHasInfinity>;

  static constexpr bool has_infinity = kHasInfinity;
  static constexpr bool has_signaling_NaN = kHasInfinity;
  static constexpr bool is_iec559 = std::is_same_v<T, oarlock::float16>;
  static constexpr int digits = T::kMantissaBits + 1;
  static constexpr int min_exponent = 2 - T::kBias;
  static constexpr int max_exponent =
      static_cast<int>(T::kMax >> T::kMantissaBits) - T::kBias + 1;
  // A binary digit is worth 0.301 decimal ones.
  static constexpr int digits10 = (digits - 1) * 301 / 1000;
  static constexpr int max_digits10 = (digits * 301 / 1000) + 2;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;
  static constexpr int max_exponent10 = max_exponent * 301 / 1000;

  static constexpr T min() noexcept { return T::FromBits(T::kMinNormal); }
  static constexpr T max() noexcept { return T::FromBits(T::kMax); }
  static constexpr T lowest() noexcept { return -max(); }
  static constexpr T denorm_min() noexcept { return T::FromBits(1); }
  static constexpr T epsilon() noexcept { return 1.0 / T::kMinNormal; }
  static constexpr T round_error() noexcept { return 0.5; }
  // Without infinities this is max(), so it still bounds every number.
  static constexpr T infinity() noexcept {
    return numeric_limits<float>::infinity();
  }
  static constexpr T quiet_NaN() noexcept { return T::FromBits(T::kNan); }
  static constexpr T signaling_NaN() noexcept {
    return T::FromBits(kHasInfinity ? T::kMax + 2 : T::kNan);
  }
};

// The default looks for the type of `?:`, which has none if each side converts
// to the other.
template <typename Bits, int kExponentBits, bool kHasInfinity, typename T>
  requires std::is_arithmetic_v<T>
struct std::common_type<oarlock::SmallFloat<Bits, kExponentBits, kHasInfinity>,
                        T> : std::common_type<float, T> {};
template <typename Bits, int kExponentBits, bool kHasInfinity, typename T>
  requires std::is_arithmetic_v<T>
struct std::common_type<T,
                        oarlock::SmallFloat<Bits, kExponentBits, kHasInfinity>>
    : std::common_type<float, T> {};
// NOLINTEND(readability-identifier-naming)

#endif  // __CUDACC_RTC__

#endif  // OARLOCK_PLATFORM_SMALL_FLOAT_H_
