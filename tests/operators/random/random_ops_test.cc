#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"
#include "oarlock/kernels/random.h"
#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int kDraws = 4000;

// The Kolmogorov-Smirnov test, at a significance of 0.001. `slack` allows for
// the steps that rounding to a narrow dtype puts into the distribution.
void ExpectDistribution(std::vector<double> draws, double (*cdf)(double),
                        double slack) {
  std::ranges::sort(draws);
  double distance = 0;
  for (int i = 0; i < kDraws; ++i) {
    distance =
        std::max(distance, std::abs(cdf(draws[i]) - ((i + 0.5) / kDraws)));
  }
  EXPECT_LT(distance, (1.95 / std::sqrt(kDraws)) + slack);
}

double SlackOf(DataType dtype) { return SizeOf(dtype) == 2 ? 0x1p-7 : 0; }

// The known answers published with the Random123 library.
TEST(Philox, GivesTheKnownAnswers) {
  EXPECT_THAT(kernels::Philox(0, {0, 0, 0, 0}),
              ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(kernels::Philox(0x299f31d0a4093822,
                              {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}),
              ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

OP_TEST(uniform_random, IsUniformBelowItsUpperBound) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {kDraws});
  test.Attr("min", -1);
  test.Attr("max", 3);
  test.Attr("seed", 7);
  test.ExpectThat(
      "Out", {kDraws}, [slack = SlackOf(test.dtype())](const auto& draws) {
        EXPECT_THAT(draws,
                    Each(testing::AllOf(testing::Ge(-1), testing::Lt(3))));
        ExpectDistribution(draws, [](double x) { return (x + 1) / 4; }, slack);
      });
}

OP_TEST(uniform_random, SpansMoreThanFloat64, kTypes<double>) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {kDraws});
  test.Attr("min", -1.5e308);
  test.Attr("max", 1.5e308);
  test.Attr("seed", 7);
  test.ExpectThat("Out", {kDraws}, [](const auto& draws) {
    ExpectDistribution(
        draws, [](double x) { return ((x / 1.5e308) + 1) / 2; }, 0);
  });
}

OP_TEST(uniform_random, SetsADiagonal) {
  test.Attr("dtype", test.dtype());
  test.Input("ShapeTensor", {2}, {2, 3});
  test.Attr("min", 0);
  test.Attr("max", 0);
  test.Attr("diag_num", 2);
  test.Attr("diag_step", 3);
  test.Attr("diag_val", 5);
  test.Expect("Out", {2, 3}, {5, 0, 0, 0, 5, 0});
}

OP_TEST(uniform_random, RefusesADiagonalPastTheEnd, kTypes<float>) {
  test.Attr("shape", {4});
  test.Attr("diag_num", 2);
  test.Attr("diag_step", 3);
  test.ExpectError("reach element 4");
}

OP_TEST(uniform_random, RefusesCrossedBounds, kTypes<float>) {
  test.Attr("min", 2);
  test.ExpectError("min 2.0 is above max 1.0");
}

OP_TEST(gaussian_random, IsNormal) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {kDraws});
  test.Attr("mean", 1);
  test.Attr("std", 2);
  test.Attr("seed", 7);
  test.ExpectThat("Out", {kDraws},
                  [slack = SlackOf(test.dtype())](const auto& draws) {
                    ExpectDistribution(
                        draws,
                        [](double x) {
                          return std::erfc((1 - x) / (2 * std::sqrt(2))) / 2;
                        },
                        slack);
                  });
}

OP_TEST(gaussian_random, RefusesANegativeDeviation, kTypes<float>) {
  test.Attr("std", -1);
  test.ExpectError("std");
}

TEST(RandomOps, AreNeitherFoldedNorMergedWithoutASeed) {
  const CompiledProgram program = Executor().Compile(ParseProgram(R"(
    a = uniform_random(shape=[8])
    b = uniform_random(shape=[8])
    difference = elementwise_sub(X=a, Y=b)
    output difference)"));
  const auto first = program.Run()[0].ToVector<float>();
  EXPECT_THAT(first, testing::Not(Each(0)));
  EXPECT_NE(program.Run()[0].ToVector<float>(), first);
}

TEST(RandomOps, FollowTheirSeedOnAnyNumberOfThreads) {
  const auto draw = [](int seed, int threads) {
    const Program program = ParseProgram(
        "a = gaussian_random(shape=[100000], seed=" + std::to_string(seed) +
        ")\noutput a");
    return Executor({.threads = threads}).Run(program)[0].ToVector<float>();
  };
  EXPECT_EQ(draw(1, 1), draw(1, 3));
  EXPECT_NE(draw(1, 1), draw(2, 1));
}

}  // namespace
}  // namespace oarlock
