#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
const std::vector<float> kRelu = {1, 1, 0, 0, kInfinity};

OP_TEST(activated_matmul, AddsBiasAndResidualBeforeTheActivation) {
  test.Input("X", {2, 1, 2}, {1, 2, 3, 4});
  test.Input("Y", {3, 2}, {1, 0, 0, 1, -1, -1});
  test.Input("Bias", {3}, {10, 20, 1});
  test.Input("Residual", {2, 1, 3}, {1, 2, 3, 4, 5, -6});
  test.Attr("trans_y", true);
  test.Attr("activation", kRelu);
  test.Expect("Out", {2, 1, 3}, {12, 24, 1, 17, 29, 0});
}

OP_TEST(activated_matmul, BroadcastsWithTheResidual) {
  test.Input("X", {1, 1}, {2});
  test.Input("Y", {1, 2}, {1, -3});
  test.Input("Residual", {2, 1}, {1, 10});
  test.Attr("activation", kRelu);
  test.Expect("Out", {2, 2}, {3, 0, 12, 4});
}

OP_TEST(activated_conv2d, GatesEachImage) {
  test.Input("Input", {2, 2, 1, 2}, {1, 2, 3, 4, 1, 2, 3, 4});
  test.Input("Gate", {2, 2, 1, 1}, {1, 0, 0.5, 2});
  test.Input("Filter", {1, 2, 1, 1}, {2, 10});
  test.Input("Bias", {1}, {100});
  test.Expect("Output", {2, 1, 1, 2}, {102, 104, 161, 182});
}

OP_TEST(activated_conv2d, RefusesAGateForALargerFilter) {
  test.RandomInput("Input", {1, 2, 3, 3});
  test.RandomInput("Gate", {1, 2, 1, 1});
  test.RandomInput("Filter", {1, 2, 3, 3});
  test.ExpectError("Filter");
}

OP_TEST(separable_conv2d, PadsWithZerosAfterTheExpansion) {
  test.Input("Input", {1, 1, 1, 3}, {1, 2, 3});
  test.Input("ExpandFilter", {2, 1, 1, 1}, {1, -1});
  test.Input("ExpandBias", {2}, {0, 2});
  test.Attr("expand_activation", kRelu);
  // The expanded lines are 1 2 3 and 1 0 0, and become 3 6 5 and 2 1 0.
  test.Input("Filter", {2, 1, 1, 3}, {1, 1, 1, 1, 2, 3});
  test.Attr("groups", 2);
  test.Attr("paddings", {0, 1});
  test.Input("ProjectFilter", {1, 2, 1, 1}, {1, 10});
  test.Input("Residual", {1, 1, 1, 3}, {100, 200, 300});
  test.Expect("Output", {1, 1, 1, 3}, {123, 216, 305});
}

OP_TEST(tiled_attention, FollowsTheFormula) {
  constexpr int kHeads = 2;
  constexpr int kQueries = 29;
  constexpr int kKeys = 70;
  constexpr int kSize = 6;
  constexpr int kColumns = 19;
  const auto q = test.RandomInput("Q", {kQueries, kHeads, kSize});
  const auto k = test.RandomInput("K", {1, kKeys, kSize});
  const auto v = test.RandomInput("V", {kHeads, kKeys, kColumns});
  const auto mask = test.RandomInput("Mask", {kQueries, kKeys}, -3, 0);
  test.Attr("q_axes", {1, 0, 2});
  test.Attr("k_axes", {0, 2, 1});
  test.Attr("out_axes", {1, 0, 2});
  test.Attr("scale", 0.5);
  std::vector<double> out(kQueries * kHeads * kColumns);
  for (int row = 0; row < kQueries * kHeads; ++row) {
    std::vector<double> weights;
    double total = 0;
    for (int key = 0; key < kKeys; ++key) {
      double score = 0;
      for (int i = 0; i < kSize; ++i) {
        score += q[(row * kSize) + i] * k[(key * kSize) + i];
      }
      total += weights.emplace_back(
          std::exp((score / 2) + mask[(row / kHeads * kKeys) + key]));
    }
    for (int i = 0; i < kKeys * kColumns; ++i) {
      out[(row * kColumns) + (i % kColumns)] +=
          weights[i / kColumns] / total *
          v[(row % kHeads * kKeys * kColumns) + i];
    }
  }
  test.Expect("Out", {kQueries, kHeads, kColumns}, out);
}

}  // namespace
}  // namespace oarlock
