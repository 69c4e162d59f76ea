// The arithmetic operators.

#include <cmath>
#include <type_traits>

#include "oarlock/kernels/cpu/vector_math.h"
#include "oarlock/kernels/power.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

// Integers wrap, which C++ promises only for unsigned ones of at least an int.
template <typename T>
using Wrapping = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<(sizeof(T) > sizeof(uint32_t)), uint64_t, uint32_t>, T>;

// Whether integer division must not be tried. A GPU cannot throw, and gives 0.
template <typename T>
OARLOCK_HOST_DEVICE bool IsZeroDivisor(T y) {
#ifndef __CUDA_ARCH__
  OARLOCK_ENFORCE(y != 0, errors::InvalidArgument("integer division by zero"));
#endif
  return y == 0;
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

struct PaddleBroadcast {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker
        .AddAttr<int>("axis",
                      "Where the operand of lower rank starts in the other's "
                      "shape. -1 lines up their last axes.")
        .SetDefault(-1);
  }
};

// Has float32 go through a Highway loop.
template <auto kLoop>
struct Vectorized : PaddleBroadcast {
  static void Loop(const float* x, const float* y, float* out, int64_t count) {
    kLoop(x, y, out, count);
  }
};

struct Add : Vectorized<kernels::VectorAdd> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(Wrapping<T>(x) + Wrapping<T>(y));
  }
};

struct Sub : Vectorized<kernels::VectorSub> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(Wrapping<T>(x) - Wrapping<T>(y));
  }
};

struct Mul : Vectorized<kernels::VectorMul> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return static_cast<T>(Wrapping<T>(x) * Wrapping<T>(y));
  }
};

struct Div : Vectorized<kernels::VectorDiv> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      if (IsZeroDivisor(y)) return 0;
      if (IsMinusOne(y)) return Sub()(T{0}, x);
    }
    return static_cast<T>(x / y);
  }
};

struct Mod : PaddleBroadcast {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    T rest = 0;
    if constexpr (std::is_integral_v<T>) {
      if (!IsZeroDivisor(y) && !IsMinusOne(y)) rest = static_cast<T>(x % y);
    } else {
      rest = std::fmod(x, y);
    }
    return rest != 0 && SignsDiffer(rest, y) ? static_cast<T>(rest + y) : rest;
  }
};

struct FloorDiv : PaddleBroadcast {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      const bool rounded_up = SignsDiffer(x, y) && Mod()(x, y) != 0;
      return static_cast<T>(Div()(x, y) - (rounded_up ? 1 : 0));
    } else {
      // floor(x / y) would be one too many where the quotient rounds up.
      if (y == 0) return x / y;
      const T rest = std::fmod(x, y);
      const T quotient = std::round((x - rest) / y);
      return rest != 0 && SignsDiffer(rest, y) ? quotient - 1 : quotient;
    }
  }
};

struct Max : Vectorized<kernels::VectorMax> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return x < y || y != y ? y : x;  // NOLINT(misc-redundant-expression): NaN.
  }
};

struct Min : Vectorized<kernels::VectorMin> {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return x > y || y != y ? y : x;  // NOLINT(misc-redundant-expression): NaN.
  }
};

struct Pow : PaddleBroadcast {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return kernels::IntegerPower(x, y);
    } else {
      return std::pow(x, y);
    }
  }
};

struct Abs {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x) const {
    if constexpr (std::is_integral_v<T>) {
      return x < 0 ? Sub()(T{0}, x) : x;
    } else {
      return std::abs(x);
    }
  }
};

REGISTER_ELEMENTWISE_OP(abs, Abs, "The magnitude of X. Integers wrap.",
                        kFloatTypes | kIndexTypes);

// Paddle's one checkpoint for each added a switch of its oneDNN kernels.
#define REGISTER_ARITHMETIC_OP(op_type, ...)     \
  REGISTER_ELEMENTWISE_OP(op_type, __VA_ARGS__); \
  REGISTER_OP_VERSION(op_type).AddCheckpoint(    \
      "Paddle added Scale_y, a back-end switch.", OpVersionDesc())

REGISTER_ARITHMETIC_OP(elementwise_add, Add, "X + Y. Integers wrap.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_sub, Sub, "X - Y. Integers wrap.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_mul, Mul, "X * Y. Integers wrap.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(
    elementwise_div, Div,
    "X / Y. Integers round toward zero; dividing one by zero "
    "is an error on the CPU, and gives 0 on a GPU.",
    kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_floordiv, FloorDiv,
                       "X / Y, rounded toward negative infinity.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_mod, Mod,
                       "The remainder of X / Y that has the sign of Y.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_max, Max,
                       "The greater of X and Y, or NaN if either is.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_min, Min,
                       "The lesser of X and Y, or NaN if either is.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_pow, Pow, "X to the power of Y.",
                       kFloatTypes | kIndexTypes);

}  // namespace
}  // namespace oarlock
