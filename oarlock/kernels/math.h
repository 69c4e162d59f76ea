// Elementary functions of one value, for kernels. For a float they have no
// branch and no call, so a loop over them vectorises, and nvcc compiles them
// for a GPU too. Halves are computed as floats, and doubles go to <cmath>.
//
// Each float result is within the stated number of units in the last place
// (ULP) of the true one, denormal results included. Infinities give the
// function's limit, and NaN gives NaN. The bounds need IEEE arithmetic, so do
// not compile with -ffast-math.

#ifndef OARLOCK_KERNELS_MATH_H_
#define OARLOCK_KERNELS_MATH_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "oarlock/kernels/erf.h"
#include "oarlock/platform/host_device.h"

#define OARLOCK_INTERNAL_MATH [[gnu::always_inline]] OARLOCK_HOST_DEVICE inline

namespace oarlock::math {
namespace internal {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
// ln 2 in two parts, the first so short that its multiples are exact.
inline constexpr float kLn2High = 0x1.62ep-1F;
inline constexpr float kLn2Low = 0x1.0bfbe8p-15F;

OARLOCK_INTERNAL_MATH uint32_t Bits(float x) {
  return std::bit_cast<uint32_t>(x);
}
OARLOCK_INTERNAL_MATH float FromBits(uint32_t bits) {
  return std::bit_cast<float>(bits);
}

// `condition ? a : b` on the bits. A compiler may turn the plain form into
// branches, which it will not vectorise if their arithmetic could trap.
OARLOCK_INTERNAL_MATH float Select(bool condition, float a, float b) {
  const uint32_t mask = 0U - static_cast<uint32_t>(condition);
  return FromBits((Bits(a) & mask) | (Bits(b) & ~mask));
}

OARLOCK_INTERNAL_MATH float Abs(float x) {
  return FromBits(Bits(x) & 0x7FFFFFFF);
}
OARLOCK_INTERNAL_MATH float WithSignOf(float x, float size) {
  return FromBits(Bits(size) | (Bits(x) & 0x80000000));
}
// Limits the size of `x`, and keeps NaN.
OARLOCK_INTERNAL_MATH float Limited(float x, float most) {
  return Select(Abs(x) > most, WithSignOf(x, most), x);
}

// The highest power comes first.
template <typename... Floats>
OARLOCK_INTERNAL_MATH float Polynomial(float x, float first, Floats... others) {
  float sum = first;
  ((sum = (sum * x) + others), ...);
  return sum;
}

// exp(x) is (1 + rest) * low * high. The factors are powers of two, whose
// product might not fit a float.
struct Exponential {
  float rest;
  float low;
  float high;
};

OARLOCK_INTERNAL_MATH Exponential SplitExp(float x) {
  // Adding this leaves a whole number in the lowest bits, with twice a float's
  // exponent bias on top.
  constexpr float kRounder = 0x1.8p23F + 254;
  const float shifted = (x * 1.442695F) + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - (n * kLn2High)) - (n * kLn2Low);
  const float square = r * r;
  // Fitted for the least relative error. Its two halves are independent.
  const float tail =
      (Polynomial(r, 0.00138825178F, 0.00836653821F, 0.0416672006F) * square) +
      Polynomial(r, 0.166665435F, 0.49999997F);
  const uint32_t half = Bits(shifted) >> 1;
  return {(square * tail) + r, FromBits(half << 23),
          FromBits((Bits(shifted) - half) << 23)};
}

// log(2^exponent * (1 + f)), for 1 + f within a factor of sqrt(2) of 1.
OARLOCK_INTERNAL_MATH float LogNearOne(float exponent, float f) {
  // log(1 + f) is 2 atanh(s).
  const float s = f / (2 + f);
  const float z = s * s;
  const float series = z * Polynomial(z, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3);
  return (exponent * kLn2High) +
         (f - ((s * (f - series)) - (exponent * kLn2Low)));
}

}  // namespace internal

// 2 ULP.
OARLOCK_INTERNAL_MATH float Exp(float x) {
  // Beyond this it is 0 or infinite.
  const internal::Exponential e = internal::SplitExp(internal::Limited(x, 105));
  return (1 + e.rest) * e.low * e.high;
}

// exp(x) - 1, which keeps its digits near 0. 3 ULP.
OARLOCK_INTERNAL_MATH float Expm1(float x) {
  const internal::Exponential e = internal::SplitExp(internal::Limited(x, 105));
  const float power = e.low * e.high;
  const float small = (power * e.rest) + (power - 1);
  return internal::WithSignOf(
      x, internal::Abs(
             internal::Select(x > 20, (1 + e.rest) * e.low * e.high, small)));
}

// 2 ULP. It is NaN below 0.
OARLOCK_INTERNAL_MATH float Log(float x) {
  using internal::Select;
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  const bool is_denormal = x < std::numeric_limits<float>::min();
  const uint32_t bits =
      internal::Bits(x * Select(is_denormal, 0x1p23F, 1)) - kRootOfHalf;
  const float exponent = static_cast<float>(static_cast<int32_t>(bits) >> 23) -
                         Select(is_denormal, 23, 0);
  const float log = internal::LogNearOne(
      exponent, internal::FromBits((bits & 0x7FFFFF) + kRootOfHalf) - 1);
  const float special = Select(x == 0, -internal::kInfinity, internal::kNan);
  return Select(x > 0, Select(x == internal::kInfinity, x, log), special);
}

// log(1 + x), which keeps its digits near 0. 3 ULP.
OARLOCK_INTERNAL_MATH float Log1p(float x) {
  using internal::Select;
  const float sum = 1 + x;
  // The logarithm's slope times what the sum has rounded away.
  const float lost = (x - (sum - 1)) / sum;
  return Select(sum == 1, x,
                Log(sum) + Select(internal::Abs(lost) < 1, lost, 0));
}

// 3 ULP.
OARLOCK_INTERNAL_MATH float Tanh(float x) {
  const internal::Exponential e =
      internal::SplitExp(2 * internal::Limited(internal::Abs(x), 10));
  const float power = e.low * e.high;
  const float less_one = (power * e.rest) + (power - 1);
  return internal::WithSignOf(x, less_one / (less_one + 2));
}

// 1 / (1 + exp(-x)). 3 ULP.
OARLOCK_INTERNAL_MATH float Sigmoid(float x) {
  const float small = Exp(-internal::Abs(x));
  return internal::Select(x > 0, 1, small) / (1 + small);
}

// x * Sigmoid(x), also called swish. 4 ULP where the result exceeds 1e-35 in
// size, and within 1e-42 elsewhere.
OARLOCK_INTERNAL_MATH float Silu(float x) {
  return internal::Select(x < -200, -200, x) * Sigmoid(x);
}

// log(1 + exp(x)). 4 ULP.
OARLOCK_INTERNAL_MATH float Softplus(float x) {
  return internal::Select(x > 0, x, 0) + Log1p(Exp(-internal::Abs(x)));
}

// 7 ULP.
OARLOCK_INTERNAL_MATH float Erf(float x) {
  using internal::Select;
  constexpr kernels::ErfFit kFit;
  const auto at = [square = x * x](const std::array<float, 6>& c) {
    return internal::Polynomial(square, c[0], c[1], c[2], c[3], c[4], c[5]);
  };
  const float size = internal::Abs(x);
  const float fitted = size * (at(kFit.above) / at(kFit.below));
  return internal::WithSignOf(
      x, Select(size > kFit.saturated, 1, Select(fitted > 1, 1, fitted)));
}

// x * (1 + erf(x / sqrt(2))) / 2, within 4e-7 times the size of x.
OARLOCK_INTERNAL_MATH float Gelu(float x) {
  return 0.5F * internal::Select(x < -200, -200, x) *
         (1 + Erf(x * 0.70710678F));
}

OARLOCK_INTERNAL_MATH double Exp(double x) { return std::exp(x); }
OARLOCK_INTERNAL_MATH double Expm1(double x) { return std::expm1(x); }
OARLOCK_INTERNAL_MATH double Log(double x) { return std::log(x); }
OARLOCK_INTERNAL_MATH double Log1p(double x) { return std::log1p(x); }
OARLOCK_INTERNAL_MATH double Tanh(double x) { return std::tanh(x); }
OARLOCK_INTERNAL_MATH double Erf(double x) { return std::erf(x); }
OARLOCK_INTERNAL_MATH double Sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x > 0 ? 1 : small) / (1 + small);
}
OARLOCK_INTERNAL_MATH double Silu(double x) {
  return (x < -1e3 ? -1e3 : x) * Sigmoid(x);
}
OARLOCK_INTERNAL_MATH double Softplus(double x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}
OARLOCK_INTERNAL_MATH double Gelu(double x) {
  return 0.5 * (x < -1e3 ? -1e3 : x) * std::erfc(x * -0.7071067811865476);
}

}  // namespace oarlock::math

#undef OARLOCK_INTERNAL_MATH

#endif  // OARLOCK_KERNELS_MATH_H_
