#include <cmath>
#include <numeric>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(layer_norm, KeepsItsPrecisionFarFromZero, kWideFloatTypes) {
  test.Input("X", {2, 2}, {1, 5, 100001, 99999});
  test.Input("Scale", {2}, {2, 3});
  test.Input("Bias", {2}, {10, 20});
  test.Attr("epsilon", 0);
  test.Expect("Y", {2, 2}, {8, 23, 12, 17});
  test.Expect("Mean", {2}, {3, 100000});
  test.Expect("Variance", {2}, {4, 1});
}

OP_TEST(layer_norm, OfARowLongerThanAnyVector) {
  constexpr int kLength = 77;
  std::vector<double> x = test.RandomInput("X", {1, kLength}, 2, 5);
  const auto scale = test.RandomInput("Scale", {kLength});
  const auto bias = test.RandomInput("Bias", {kLength});
  test.Attr("epsilon", 0.5);
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / kLength;
  double variance = 0;
  for (const double value : x) variance += std::pow(value - mean, 2) / kLength;
  for (int i = 0; i < kLength; ++i) {
    x[i] = ((x[i] - mean) / std::sqrt(variance + 0.5) * scale[i]) + bias[i];
  }
  test.Expect("Y", {1, kLength}, x);
}

OP_TEST(rms_norm, AddsTheResidualFirst) {
  test.Input("x", {1, 2}, {0, 3});
  test.Input("residual", {1, 2}, {1, 4});
  test.Input("norm_weight", {2}, {10, 5});
  test.Attr("epsilon", 0);
  test.Expect("out", {1, 2}, {2, 7});
  test.Expect("residual_out", {1, 2}, {1, 7});
}

OP_TEST(instance_norm, NormalisesEachChannel) {
  test.Input("X", {1, 2, 1, 2}, {1, 5, 4, 2});
  test.Input("Scale", {2}, {2, 3});
  test.Attr("epsilon", 0);
  test.Expect("Y", {1, 2, 1, 2}, {-2, 2, 3, -3});
  test.Expect("SavedVariance", {2}, {0.5, 1});
}

OP_TEST(group_norm, NormalisesEachGroupOfLastChannels) {
  test.Input("X", {1, 2, 4}, {1, 5, 4, 4, 5, 1, 2, 2});
  test.Input("Bias", {4}, {10, 20, 30, 40});
  test.Attr("groups", 2);
  test.Attr("epsilon", 0);
  test.Attr("data_layout", "NHWC");
  test.Expect("Y", {1, 2, 4}, {9, 21, 31, 41, 11, 19, 29, 39});
  test.Expect("Variance", {1, 2}, {4, 1});
}

OP_TEST(lrn, AnEvenWindowReachesFurtherAhead) {
  test.Input("X", {1, 3, 1, 1}, {1, 2, 3});
  test.Attr("n", 2);
  test.Attr("alpha", 1);
  test.Attr("beta", 1);
  test.Expect("Out", {1, 3, 1, 1}, {1.0 / 7, 2.0 / 15, 3.0 / 11});
}

OP_TEST(affine_channel, ScalesAndShifts) {
  test.Input("X", {1, 2, 1, 2}, {1, 2, 3, 4});
  test.Input("Scale", {2}, {2, 3});
  test.Input("Bias", {2}, {10, 20});
  test.Attr("data_layout", "NCHW");
  test.Expect("Out", {1, 2, 1, 2}, {12, 14, 29, 32});
}

OP_TEST(maxout, TakesTheGreatestOfEachRun) {
  test.Input("X", {1, 4, 1, 2}, {1, 8, 2, 7, -3, -6, -4, -5});
  test.Attr("groups", 2);
  test.Expect("Out", {1, 2, 1, 2}, {2, 8, -3, -5});
}

OP_TEST(spectral_norm, FindsTheNormOfARankOneMatrix) {
  test.Input("Weight", {2, 2}, {9, 12, 12, 16});
  test.Input("U", {2}, {1, 0});
  test.Input("V", {2}, {0, 0});
  test.Attr("eps", 0);
  test.Expect("Out", {2, 2}, {0.36, 0.48, 0.48, 0.64});
}

}  // namespace
}  // namespace oarlock
