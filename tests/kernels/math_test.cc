// Against the C library's doubles, on floats of every exponent. The suite runs
// on each instruction set, so both with and without FMA.

#include "oarlock/kernels/math.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "oarlock/kernels/cpu/map.h"

namespace oarlock {
namespace {

using Limits = std::numeric_limits<float>;

// OARLOCK_TEST_FLOAT_STEP=1 tries every float.
template <typename Function, typename Check>
void ForFloats(const Function& function, const Check& check) {
  const char* given = std::getenv("OARLOCK_TEST_FLOAT_STEP");
  const uint64_t step =
      given == nullptr ? 16381 : std::strtoul(given, nullptr, 10);
  std::vector<float> x = {0,
                          1,
                          Limits::infinity(),
                          Limits::max(),
                          Limits::min(),
                          Limits::denorm_min(),
                          88.72283F,
                          88.72284F,
                          103.97F,
                          103.98F,
                          Limits::quiet_NaN()};
  for (size_t i = x.size(); i-- > 0;) x.push_back(-x[i]);
  for (uint64_t bits = 0; !x.empty() && !testing::Test::HasFailure();) {
    std::vector<float> y(x.size());
    kernels::MapDense(function, y.data(), std::ssize(x), x.data());
    for (size_t i = 0; i < x.size() && !testing::Test::HasFailure(); ++i) {
      check(x[i], y[i]);
    }
    for (x.clear(); bits <= UINT32_MAX && x.size() < 4099; bits += step) {
      x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
  }
}

// Infinite if only one of them is NaN. Infinity counts as the next power of
// two.
double UlpsBetween(float actual, double exact) {
  if (std::isnan(actual) || std::isnan(exact)) {
    return std::isnan(actual) == std::isnan(exact) ? 0 : Limits::infinity();
  }
  exact = std::clamp(exact, -0x1p128, 0x1p128);
  const double ulp =
      std::ldexp(1, std::clamp(std::ilogb(exact), -126, 127) - 23);
  return std::abs(std::clamp<double>(actual, -0x1p128, 0x1p128) - exact) / ulp;
}

template <typename Function>
void ExpectWithin(double ulps, const Function& function,
                  double (*exact)(double)) {
  ForFloats(function, [&](float x, float y) {
    const double expected = exact(x);
    if (UlpsBetween(y, expected) > ulps ||
        (std::isinf(x) && !std::isnan(expected) &&
         y != static_cast<float>(expected))) {
      ADD_FAILURE() << y << " at " << x << ": " << UlpsBetween(y, expected)
                    << " ULP from " << expected;
    }
  });
}

TEST(Math, Exp) {
  ExpectWithin(2, [](float x) { return math::Exp(x); }, std::exp);
}
TEST(Math, Expm1) {
  ExpectWithin(3, [](float x) { return math::Expm1(x); }, std::expm1);
}
TEST(Math, Log) {
  ExpectWithin(2, [](float x) { return math::Log(x); }, std::log);
}
TEST(Math, Log1p) {
  ExpectWithin(3, [](float x) { return math::Log1p(x); }, std::log1p);
}
TEST(Math, Tanh) {
  ExpectWithin(3, [](float x) { return math::Tanh(x); }, std::tanh);
}
TEST(Math, Erf) {
  ExpectWithin(7, [](float x) { return math::Erf(x); }, std::erf);
}

TEST(Math, Sigmoid) {
  ExpectWithin(
      3, [](float x) { return math::Sigmoid(x); },
      [](double x) { return 1 / (1 + std::exp(-x)); });
}

TEST(Math, Softplus) {
  ExpectWithin(
      4, [](float x) { return math::Softplus(x); },
      [](double x) { return x > 700 ? x : std::log1p(std::exp(x)); });
}

TEST(Math, Silu) {
  ForFloats([](float x) { return math::Silu(x); },
            [](double x, float y) {
              const double exact = x < -700 ? 0 : x / (1 + std::exp(-x));
              if (UlpsBetween(y, exact) > 4 && !(std::abs(y - exact) < 1e-42)) {
                ADD_FAILURE() << y << " at " << x;
              }
            });
}

TEST(Math, Gelu) {
  ForFloats(
      [](float x) { return math::Gelu(x); },
      [](double x, float y) {
        const double exact =
            x < -700 ? 0 : x / 2 * std::erfc(-x / std::sqrt(2.0));
        if (UlpsBetween(y, exact) > 1 &&
            !(std::abs(y - exact) <= 4e-7 * std::min(std::abs(x), 1e39))) {
          ADD_FAILURE() << y << " at " << x;
        }
      });
}

TEST(Math, KeepsTheSignOfZero) {
  for (const float result : {math::Expm1(-0.F), math::Log1p(-0.F),
                             math::Tanh(-0.F), math::Erf(-0.F)}) {
    EXPECT_TRUE(result == 0 && std::signbit(result));
  }
}

TEST(Math, TakesHalvesAndDoubles) {
  EXPECT_EQ(math::Exp(float16(0.5F)), math::Exp(0.5F));
  EXPECT_EQ(math::Tanh(bfloat16(0.5F)), math::Tanh(0.5F));
  EXPECT_DOUBLE_EQ(math::Sigmoid(std::log(3.0)), 0.75);
  EXPECT_DOUBLE_EQ(math::Silu(-std::log(3.0)), -std::log(3.0) / 4);
  EXPECT_DOUBLE_EQ(math::Softplus(0.0), std::log(2.0));
  EXPECT_DOUBLE_EQ(math::Gelu(1.0), 0.8413447460685429);
}

}  // namespace
}  // namespace oarlock
