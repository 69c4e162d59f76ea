#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "oarlock/testing/op_test.h"
#include "tests/operators/unary_checks.h"

namespace oarlock {
namespace {

OP_TEST(dropout, DowngradesByDefault) {
  test.Attr("is_test", true);
  test.Attr("dropout_prob", 0.25);
  CheckUnary(test, [](double x) { return 0.75 * x; });
}

OP_TEST(dropout, CopiesWhatTrainingUpscaled) {
  test.Attr("is_test", true);
  test.Attr("dropout_implementation", "upscale_in_train");
  CheckUnary(test, [](double x) { return x; });
}

// Of 4,000 at 0.25, the kept are within 5 deviations of 3,000.
void CheckDropout(OpTest& test, double kept_value) {
  test.Input("X", {1, 4, 10, 100}, std::vector<double>(4000, 3));
  test.Attr("dropout_prob", 0.25);
  const auto is_one_of = [](double kept) {
    return [kept](const std::vector<double>& values) {
      const auto count = std::ranges::count(values, kept);
      EXPECT_NEAR(count, 3000, 137);
      EXPECT_EQ(std::ranges::count(values, 0), 4000 - count);
    };
  };
  test.ExpectThat("Out", {1, 4, 10, 100}, is_one_of(kept_value));
  test.ExpectThat("Mask", {1, 4, 10, 100}, is_one_of(1), DataType::kUInt8);
}

OP_TEST(dropout, DropsAShareInTraining) {
  test.Attr("fix_seed", true);
  CheckDropout(test, 3);
}

OP_TEST(dropout, UpscalesWhatItKeeps) {
  test.Input("Seed", {1}, {7});
  test.Attr("dropout_implementation", "upscale_in_train");
  CheckDropout(test, 4);
}

OP_TEST(dropout, CanDropEverything) {
  test.Input("X", {3}, {1, 2, 3});
  test.Attr("dropout_prob", 1);
  test.Attr("dropout_implementation", "upscale_in_train");
  test.Expect("Out", {3}, {0, 0, 0});
}

}  // namespace
}  // namespace oarlock
