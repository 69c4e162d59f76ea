#include "oarlock/platform/small_float.h"

#include <gtest/gtest.h>

#include <Eigen/Core>
#include <bit>
#include <cmath>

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
