#ifndef OARLOCK_KERNELS_ARITHMETIC_H_
#define OARLOCK_KERNELS_ARITHMETIC_H_

// Arithmetic on single numbers, for the CPU's loops and for generated kernels.
// Integers wrap, and dividing one by zero gives 0.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "oarlock/platform/host_device.h"

namespace oarlock::kernels {

// C++ promises to wrap only unsigned integers of at least an int.
template <typename T>
using Wrapping = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<(sizeof(T) > sizeof(uint32_t)), uint64_t, uint32_t>, T>;

// Long sums and products of floats drift unless they are kept in a double.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
OARLOCK_HOST_DEVICE T Plus(T x, T y) {
  return static_cast<T>(Wrapping<T>(x) + Wrapping<T>(y));
}

template <typename T>
OARLOCK_HOST_DEVICE T Minus(T x, T y) {
  return static_cast<T>(Wrapping<T>(x) - Wrapping<T>(y));
}

template <typename T>
OARLOCK_HOST_DEVICE T Times(T x, T y) {
  const Wrapping<T> product = Wrapping<T>(x) * Wrapping<T>(y);
  return static_cast<T>(product);
}

// Dividing the least integer by -1 traps.
template <typename T>
OARLOCK_HOST_DEVICE bool IsMinusOne(T y) {
  return std::is_signed_v<T> && y == static_cast<T>(-1);
}

template <typename T>
OARLOCK_HOST_DEVICE bool SignsDiffer(T x, T y) {
  if constexpr (std::is_signed_v<T>) return (x < 0) != (y < 0);
  return false;
}

template <typename T>
OARLOCK_HOST_DEVICE T Quotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0) return 0;
    if (IsMinusOne(y)) return Minus(T{0}, x);
  }
  return static_cast<T>(x / y);
}

// It has the sign of `y`.
template <typename T>
OARLOCK_HOST_DEVICE T Modulo(T x, T y) {
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    if (y != 0 && !IsMinusOne(y)) rest = static_cast<T>(x % y);
  } else {
    rest = std::fmod(x, y);
  }
  return rest != 0 && SignsDiffer(rest, y) ? static_cast<T>(rest + y) : rest;
}

template <typename T>
OARLOCK_HOST_DEVICE T FlooredQuotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    const bool rounded_up = SignsDiffer(x, y) && Modulo(x, y) != 0;
    return static_cast<T>(Quotient(x, y) - (rounded_up ? 1 : 0));
  } else {
    // floor(x / y) would be one too many where the quotient rounds up.
    if (y == 0) return x / y;
    const T rest = std::fmod(x, y);
    const T quotient = std::round((x - rest) / y);
    return rest != 0 && SignsDiffer(rest, y) ? quotient - 1 : quotient;
  }
}

// Both the maximum and the minimum return NaN if either operand is NaN.
template <typename T>
OARLOCK_HOST_DEVICE T Greatest(T x, T y) {
  return x < y || y != y ? y : x;  // NOLINT(misc-redundant-expression)
}

template <typename T>
OARLOCK_HOST_DEVICE T Least(T x, T y) {
  return x > y || y != y ? y : x;  // NOLINT(misc-redundant-expression)
}

template <typename T>
OARLOCK_HOST_DEVICE T Magnitude(T x) {
  if constexpr (std::is_integral_v<T>) {
    return SignsDiffer(x, T{0}) ? Minus(T{0}, x) : x;
  } else {
    return std::fabs(x);
  }
}

template <typename T>
OARLOCK_HOST_DEVICE T Raised(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    // The true power is a fraction, and truncates.
    if (SignsDiffer(exponent, T{0}) && base != 1 && !IsMinusOne(base)) return 0;
    T power = 1;
    for (; exponent != 0; exponent /= 2, base = Times(base, base)) {
      if (exponent % 2 != 0) power = Times(power, base);
    }
    return power;
  } else {
    return std::pow(base, exponent);
  }
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_ARITHMETIC_H_
