#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(randint, DrawsEachFromLowUpToHigh) {
  test.Attr("shape", 500);
  const int low = Scalar(-1).FitsIn(test.dtype()) ? -1 : 5;
  test.Attr("low", low);
  test.Attr("high", low + 3);
  test.Attr("dtype", test.dtype());
  test.Attr("seed", 1);
  test.ExpectThat("Out", {500}, [low](const std::vector<double>& drawn) {
    EXPECT_EQ(std::set(drawn.begin(), drawn.end()),
              (std::set<double>{low + 0.0, low + 1.0, low + 2.0}));
  });
}

OP_TEST(bernoulli, DrawsOnesByTheirChance) {
  test.Input("X", {4000}, std::vector(4000, 0.25));
  test.Attr("seed", 1);
  test.ExpectThat("Out", {4000}, [](const std::vector<double>& drawn) {
    EXPECT_NEAR(std::ranges::count(drawn, 1), 1000, 120);
    EXPECT_NEAR(std::ranges::count(drawn, 0), 3000, 120);
  });
}

OP_TEST(multinomial, DrawsByWeight) {
  test.Input("X", {3}, {1, 0, 3});
  test.Attr("num_samples", 4000);
  test.Attr("replacement", true);
  test.Attr("seed", 1);
  test.ExpectThat("Out", {4000}, [](const std::vector<double>& drawn) {
    EXPECT_NEAR(std::ranges::count(drawn, 0), 1000, 120);
    EXPECT_EQ(std::ranges::count(drawn, 1), 0);
  });
}

OP_TEST(multinomial, DrawsEachClassOnce) {
  test.Input("X", {1, 3}, {1, 0, 999});
  test.Attr("num_samples", 2);
  test.Attr("seed", 1);
  test.ExpectThat("Out", {1, 2}, [](const std::vector<double>& drawn) {
    EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set<double>{0, 2}));
  });
}

}  // namespace
}  // namespace oarlock
