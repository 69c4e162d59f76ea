#include "oarlock/kernels/cpu/simd/halves.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <vector>

#include "oarlock/platform/cast.h"

namespace oarlock {
namespace {

template <typename Half>
class HalvesByVectors : public testing::Test {};
using BothHalves = testing::Types<float16, bfloat16>;
TYPED_TEST_SUITE(HalvesByVectors, BothHalves);

TYPED_TEST(HalvesByVectors, WidenEveryValueAsCastDoes) {
  // A few more than there are, so that some lie past the last whole vector.
  std::vector<TypeParam> halves(0x10000 + 7);
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i] = TypeParam::FromBits(static_cast<uint16_t>(i));
  }
  std::vector<float> wide(halves.size());
  kernels::WidenHalves(halves.data(), wide.data(), std::ssize(wide));
  for (size_t i = 0; i < halves.size(); ++i) {
    ASSERT_EQ(std::bit_cast<uint32_t>(wide[i]),
              std::bit_cast<uint32_t>(Cast<float>(halves[i])))
        << i;
  }
}

// Both round at bit 13 or above. So these are all the floats that either holds,
// the ties between them, and the neighbours of both.
TYPED_TEST(HalvesByVectors, NarrowAroundEveryTieAsCastDoes) {
  std::vector<float> wide;
  for (uint32_t upper = 0; upper < 1U << 20; ++upper) {
    for (const uint32_t lower : {0, 1, 0xFFF}) {
      wide.push_back(std::bit_cast<float>((upper << 12) | lower));
    }
  }
  wide.push_back(1);
  std::vector<TypeParam> halves(wide.size());
  kernels::NarrowToHalves(wide.data(), halves.data(), std::ssize(wide));
  for (size_t i = 0; i < wide.size(); ++i) {
    ASSERT_EQ(halves[i].bits(), Cast<TypeParam>(wide[i]).bits()) << wide[i];
  }
}

TYPED_TEST(HalvesByVectors, CombineInFloat32AndRoundOnce) {
  using enum kernels::HalfOperation;
  std::vector<TypeParam> x(0x10000 + 7);
  std::vector<TypeParam> y(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = TypeParam::FromBits(static_cast<uint16_t>(i));
    y[i] = TypeParam::FromBits(static_cast<uint16_t>(i * 40503));
  }
  for (const auto operation : {kAdd, kSubtract, kMultiply}) {
    std::vector<TypeParam> out = x;
    kernels::CombineHalves(operation, out.data(), y.data(), out.data(),
                           std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      const float sum = operation == kAdd ? x[i] + y[i] : x[i] - y[i];
      const TypeParam expected = operation == kMultiply ? x[i] * y[i] : sum;
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(out[i])
                                       : out[i].bits() == expected.bits())
          << i;
    }
  }
}

}  // namespace
}  // namespace oarlock
