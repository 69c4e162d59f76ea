#include "oarlock/platform/small_float.h"

#include <gtest/gtest.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace oarlock {
namespace {

// Eigen's types are the independent reference.
template <typename Ours, typename Reference>
void CompareConversions() {
  const auto same = [](float a, float b) {
    return std::isnan(a)
               ? std::isnan(b)
               : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
  };
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const auto code = static_cast<uint16_t>(bits);
    ASSERT_TRUE(
        same(Ours::FromBits(code),
             static_cast<float>(Eigen::numext::bit_cast<Reference>(code))))
        << bits;
  }
  // Every tie of either format, and the floats on both sides of it.
  for (uint32_t high = 0; high < 1U << 20; ++high) {
    for (const uint32_t step : {0U, 1U, ~0U}) {
      const auto value = std::bit_cast<float>((high << 12) + step);
      if (std::fpclassify(value) == FP_SUBNORMAL) continue;  // Eigen flushes.
      ASSERT_TRUE(same(Ours(value), static_cast<float>(Reference(value))))
          << value;
    }
  }
}

TEST(SmallFloat, Float16AgreesWithEigen) {
  CompareConversions<float16, Eigen::half>();
}

TEST(SmallFloat, BFloat16AgreesWithEigen) {
  CompareConversions<bfloat16, Eigen::bfloat16>();
}

template <typename Ours, typename Reference>
void CompareLimits() {
  using A = std::numeric_limits<Ours>;
  using B = std::numeric_limits<Reference>;
  const auto all = []<typename Limits>(Limits /*tag*/) {
    return std::vector<float>{
        Limits::max(),        Limits::lowest(),       Limits::min(),
        Limits::denorm_min(), Limits::infinity(),     Limits::digits,
        Limits::digits10,     Limits::max_digits10,   Limits::min_exponent,
        Limits::max_exponent, Limits::min_exponent10, Limits::max_exponent10};
  };
  EXPECT_EQ(all(A()), all(B()));
  EXPECT_EQ(A::round_error(), 0.5);
  EXPECT_TRUE(A::is_specialized && A::is_signed && !A::is_integer);
  EXPECT_TRUE(std::isnan(A::quiet_NaN()) && std::isnan(A::signaling_NaN()));
  EXPECT_EQ(Ours(1 + A::epsilon()).bits(), Ours(1).bits() + 1);
}

TEST(SmallFloat, HasItsLimits) {
  CompareLimits<float16, Eigen::half>();
  CompareLimits<bfloat16, Eigen::bfloat16>();
  using Limits = std::numeric_limits<float8_e4m3fn>;
  EXPECT_EQ(Limits::max(), 448);
  EXPECT_EQ(Limits::lowest(), -448);
  EXPECT_EQ(Limits::min(), 0x1p-6);
  EXPECT_EQ(Limits::denorm_min(), 0x1p-9);
  EXPECT_EQ(Limits::epsilon(), 0.125);
  EXPECT_FALSE(Limits::has_infinity);
}

// Every value on the way is exact in all the formats.
template <typename T>
std::vector<float> GenericArithmetic() {
  std::vector<T> x(3, 1.5);
  T sum = 0;
  for (const T value : x) sum += value;
  sum -= 0.5;
  sum *= x[0];
  sum /= 2;
  T count = sum * 2;
  ++count;
  x[1] = count-- - x[0];
  x[2] = std::abs(-x[0]) + std::sqrt(T{4});
  const std::common_type_t<float, T> wide = std::max(-sum, T{0});
  return {sum, count, x[1], x[2], wide, sum < 0 ? sum : -sum};
}

TEST(SmallFloat, ServesGenericCodeAsAFloatDoes) {
  EXPECT_EQ(GenericArithmetic<float16>(), GenericArithmetic<float>());
  EXPECT_EQ(GenericArithmetic<bfloat16>(), GenericArithmetic<float>());
  EXPECT_EQ(GenericArithmetic<float8_e4m3fn>(), GenericArithmetic<float>());
}

TEST(SmallFloat, RoundsADoubleOnce) {
  // Through float this would become a tie, and go down.
  EXPECT_EQ(float16(1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10F);
}

TEST(SmallFloat, Float8FollowsTheOcpDefinition) {
  for (int bits = 0; bits < 0x7F; ++bits) {
    const int exponent = bits >> 3;
    const double value = exponent == 0
                             ? std::ldexp(bits, -9)
                             : std::ldexp(8 + (bits & 7), exponent - 10);
    EXPECT_EQ(float8_e4m3fn::FromBits(bits), value);
    EXPECT_EQ(float8_e4m3fn(-value).bits(), bits | 0x80);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(float8_e4m3fn::FromBits(0x7F))));
  EXPECT_EQ(float8_e4m3fn(1e6), 448);
  EXPECT_EQ(float8_e4m3fn(17), 16);
  EXPECT_EQ(float8_e4m3fn(19), 20);
}

}  // namespace
}  // namespace oarlock
