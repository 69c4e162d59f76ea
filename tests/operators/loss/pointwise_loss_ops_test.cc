#include <cmath>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

// Minus the logarithm of sigmoid(x).
double Surprise(double x) { return -std::log(1 / (1 + std::exp(-x))); }

OP_TEST(sigmoid_cross_entropy_with_logits, IsTheCrossEntropyOfTheSigmoid) {
  test.Input("X", {2, 2}, {0.5, -2, 1024, -1024});
  test.Input("Label", {2, 2}, {1, 0.25, 0, 0});
  test.Expect(
      "Out", {2, 2},
      {Surprise(0.5), (0.25 * Surprise(-2)) + (0.75 * Surprise(2)), 1024, 0});
}

OP_TEST(sigmoid_cross_entropy_with_logits, AveragesWhatIsNotIgnored) {
  test.Input("X", {3}, {0.5, -2, 3});
  test.Input("Label", {3}, {1, -1, 0});
  test.Attr("ignore_index", -1);
  test.Attr("normalize", true);
  test.Expect("Out", {3}, {Surprise(0.5) / 2, 0, Surprise(-3) / 2});
}

void SetUpWeightedPositives(OpTest& test) {
  test.Input("X", {2}, {0.5, -2});
  test.Input("Label", {2}, {1, 1});
  test.Input("pos_weight", {2}, {2, 3});
}

OP_TEST(sigmoid_cross_entropy_with_logits, WeighsPositives) {
  SetUpWeightedPositives(test);
  test.Expect("Out", {2}, {2 * Surprise(0.5), 3 * Surprise(-2)});
}

OP_TEST(sigmoid_cross_entropy_with_logits, WeighsOnlyTheTail) {
  SetUpWeightedPositives(test);
  test.Attr("weighs_tail_only", true);
  test.Expect("Out", {2}, {2 * Surprise(0.5), 2 + (3 * Surprise(2))});
}

OP_TEST(sigmoid_cross_entropy_with_logits, RefusesOtherLabels) {
  test.Input("X", {2}, {0.5, -2});
  test.Input("Label", {1}, {1});
  test.ExpectError("Label");
}

OP_TEST(bce_loss, IsTheCrossEntropy) {
  test.Input("X", {3}, {0.25, 0.25, 0.5});
  test.Input("Label", {3}, {1, 0, 0.75});
  test.Expect("Out", {3}, {std::log(4.0), std::log(4.0 / 3), std::log(2.0)});
}

OP_TEST(bce_loss, StaysFinite) {
  test.Input("X", {4}, {0, 0, 1, 1});
  test.Input("Label", {4}, {0, 1, 0, 1});
  test.Expect("Out", {4}, {0, 100, 100, 0});
}

OP_TEST(bce_loss, RefusesWhatIsNoProbability) {
  test.Input("X", {1}, {1.5});
  test.Input("Label", {1}, {1});
  test.ExpectError("X must be from 0 to 1");
}

OP_TEST(log_loss, AddsEpsilon) {
  test.Input("Predicted", {3, 1}, {0, 0.75, 0.5});
  test.Input("Labels", {3, 1}, {1, 0, 0.5});
  test.Attr("epsilon", 0.25);
  test.Expect("Loss", {3, 1},
              {std::log(4.0), std::log(2.0), std::log(4.0 / 3)});
}

OP_TEST(huber_loss, IsASquareAndThenALine) {
  test.Input("X", {4}, {1, 1, 1, 1});
  test.Input("Y", {4}, {2, 0.5, 6, -2});
  test.Attr("delta", 2);
  test.Expect("Out", {4}, {0.5, 0.125, 8, 4});
  test.Expect("Residual", {4}, {1, -0.5, 5, -3});
}

// Returns the sum of the terms.
double SetUpDivergence(OpTest& test, const char* reduction) {
  test.Input("X", {2, 3}, {-1, -2, -3, -0.5, -4, -1});
  test.Input("Target", {2, 3}, {0.5, 0.5, 0, 1, -1, 0});
  test.Attr("reduction", reduction);
  return 2 - std::log(2.0);
}

OP_TEST(kldiv_loss, SkipsTargetsThatAreNotPositive) {
  SetUpDivergence(test, "none");
  const double half = std::log(0.5) / 2;
  test.Expect("Loss", {2, 3}, {half + 0.5, half + 1, 0, 0.5, 0, 0});
}

OP_TEST(kldiv_loss, Sums) {
  test.Expect("Loss", {}, {SetUpDivergence(test, "sum")});
}

OP_TEST(kldiv_loss, AveragesOverElements) {
  test.Expect("Loss", {}, {SetUpDivergence(test, "mean") / 6});
}

OP_TEST(kldiv_loss, AveragesOverTheBatch) {
  test.Expect("Loss", {}, {SetUpDivergence(test, "batchmean") / 2});
}

OP_TEST(kldiv_loss, TakesLogarithmsAsTargets) {
  test.Input("X", {2}, {-1, -2});
  test.Input("Target", {2}, {0, -1});
  test.Attr("log_target", true);
  test.Attr("reduction", "none");
  test.Expect("Loss", {2}, {1, std::exp(-1.0)});
}

OP_TEST(label_smooth, SharesEqually) {
  test.Input("X", {2, 2}, {1, 0, 0, 1});
  test.Attr("epsilon", 0.25);
  test.Expect("Out", {2, 2}, {0.875, 0.125, 0.125, 0.875});
}

OP_TEST(label_smooth, SharesByThePrior) {
  test.Input("X", {2, 2}, {1, 0, 0, 1});
  test.Input("PriorDist", {1, 2}, {0.25, 0.75});
  test.Attr("epsilon", 0.5);
  test.Expect("Out", {2, 2}, {0.625, 0.375, 0.125, 0.875});
}

OP_TEST(label_smooth, RefusesAPriorOfOtherClasses) {
  test.Input("X", {1, 2}, {1, 0});
  test.Input("PriorDist", {3}, {0.25, 0.5, 0.25});
  test.ExpectError("PriorDist has 3 elements for 2 classes");
}

}  // namespace
}  // namespace oarlock
