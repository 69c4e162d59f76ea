#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

void CheckUnary(OpTest& test, const std::function<double(double)>& reference,
                double low = -8, double high = 8) {
  std::vector<double> values = test.RandomInput("X", {1, 3, 5, 7}, low, high);
  for (double& value : values) value = reference(value);
  test.Expect("Out", {1, 3, 5, 7}, values);
}

// Often enough to pass through every width of vector.
void CheckSpecialValues(OpTest& test, const std::vector<double>& x,
                        const std::vector<double>& expected) {
  const auto repeated = [](const std::vector<double>& values) {
    std::vector<double> all(23);
    for (size_t i = 0; i < all.size(); ++i) all[i] = values[i % values.size()];
    return all;
  };
  test.Input("X", {23}, repeated(x));
  test.Expect("Out", {23}, repeated(expected));
}

OP_TEST(relu, MatchesReference) {
  CheckUnary(test, [](double x) { return std::max(x, 0.0); });
}

OP_TEST(relu, LeavesNanInPlace) {
  CheckSpecialValues(test, {2, kNan, -7, kInf, -kInf}, {2, kNan, 0, kInf, 0});
}

OP_TEST(relu6, MatchesReference) {
  test.Attr("threshold", 5);
  CheckUnary(test, [](double x) { return std::clamp(x, 0.0, 5.0); });
}

OP_TEST(relu6, LeavesNanInPlace) {
  CheckSpecialValues(test, {kNan, 7}, {kNan, 6});
}

OP_TEST(leaky_relu, TakesASlopeAboveOne) {
  test.Attr("alpha", 1.5);
  CheckUnary(test, [](double x) { return x < 0 ? 1.5 * x : x; });
}

OP_TEST(hard_sigmoid, MatchesReference) {
  test.Attr("slope", 0.125);
  CheckUnary(test,
             [](double x) { return std::clamp((x / 8) + 0.5, 0.0, 1.0); });
}

OP_TEST(hard_swish, MatchesReference) {
  CheckUnary(test,
             [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
}

OP_TEST(hard_swish, UsesItsAttributes) {
  test.Attr("offset", 1);
  test.Attr("threshold", 4);
  test.Attr("scale", 5);
  CheckUnary(test,
             [](double x) { return x * std::clamp(x + 1, 0.0, 4.0) / 5; });
}

OP_TEST(exp, MatchesReference) {
  CheckUnary(test, [](double x) { return std::exp(x); });
}

OP_TEST(exp, OverflowsAndUnderflows) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024, -1024, 88},
                     {kNan, kInf, 0, kInf, 0, std::exp(88.0)});
}

OP_TEST(sqrt, MatchesReference) {
  CheckUnary(test, [](double x) { return std::sqrt(x); }, 0, 100);
}

OP_TEST(tanh, MatchesReference) {
  CheckUnary(test, [](double x) { return std::tanh(x); });
}

OP_TEST(tanh, Saturates) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024}, {kNan, 1, -1, 1});
}

OP_TEST(sigmoid, MatchesReference) {
  CheckUnary(test, [](double x) { return (1 + std::tanh(x / 2)) / 2; });
}

OP_TEST(sigmoid, Saturates) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024, -1024},
                     {kNan, 1, 0, 1, 0});
}

OP_TEST(swish, MatchesReference) {
  test.Attr("beta", 2);
  CheckUnary(test, [](double x) { return x * (1 + std::tanh(x)) / 2; });
}

OP_TEST(scale, MultipliesThenAdds) {
  test.Attr("scale", 3);
  test.Attr("bias", 2);
  CheckUnary(test, [](double x) { return (3 * x) + 2; });
}

OP_TEST(scale, AddsThenMultipliesByATensor) {
  test.Input("ScaleTensor", {1}, {4}, DataType::kFloat32);
  test.Attr("scale", 3);
  test.Attr("bias", 2);
  test.Attr("bias_after_scale", false);
  CheckUnary(test, [](double x) { return 4 * (x + 2); });
}

OP_TEST(scale, KeepsLargeIntegersExact, kTypes<int64_t>) {
  test.Input("X", {1}, {9007199254740993});
  test.Expect("Out", {1}, {9007199254740993});
}

OP_TEST(scale, RefusesSeveralFactors, kTypes<float>) {
  test.Input("X", {1}, {1});
  test.Input("ScaleTensor", {2}, {1, 2});
  test.ExpectError("ScaleTensor must have one element");
}

OP_TEST(clip, TakesBoundsFromAttributesAndTensors) {
  test.Attr("min", -2);
  test.Attr("max", 1);
  test.Input("Max", {}, {3});
  CheckUnary(test, [](double x) { return std::clamp(x, -2.0, 3.0); });
}

OP_TEST(clip, IsUnboundedByDefault) {
  CheckUnary(test, [](double x) { return x; });
}

OP_TEST(clip, RefusesCrossedBounds, kTypes<float>) {
  test.Input("X", {1}, {1});
  test.Attr("min", 2);
  test.Attr("max", 1);
  test.ExpectError("min 2.0 is above max 1.0");
}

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
