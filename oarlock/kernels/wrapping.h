// Arithmetic in which integers wrap, where C++ would leave overflow undefined.

#ifndef OARLOCK_KERNELS_WRAPPING_H_
#define OARLOCK_KERNELS_WRAPPING_H_

#include <cstdint>
#include <type_traits>

namespace oarlock::kernels {

template <typename T>
using WrappingType = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

// Long sums and products of floats drift unless they are kept in a double.
template <typename T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <typename T>
T WrappingAdd(T x, T y) {
  return static_cast<T>(WrappingType<T>(x) + WrappingType<T>(y));
}

template <typename T>
T WrappingMul(T x, T y) {
  const WrappingType<T> product = WrappingType<T>(x) * WrappingType<T>(y);
  return static_cast<T>(product);
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_WRAPPING_H_
