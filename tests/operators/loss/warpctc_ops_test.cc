#include <cmath>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

constexpr int kCtcClasses = 3;

// Sums over every path through `rows` that collapses to `labels`.
double LossOfAllPaths(const std::vector<double>& logits,
                      const std::vector<size_t>& rows,
                      const std::vector<int>& labels, int blank) {
  double total = 0;
  for (int path = 0; path < std::pow(kCtcClasses, rows.size()); ++path) {
    double probability = 1;
    std::vector<int> collapsed;
    int rest = path;
    int last = blank;
    for (const size_t row : rows) {
      const int label = rest % kCtcClasses;
      const double* scores = &logits[row * kCtcClasses];
      probability *=
          std::exp(scores[label]) /
          (std::exp(scores[0]) + std::exp(scores[1]) + std::exp(scores[2]));
      if (label != blank && label != last) collapsed.push_back(label);
      last = label;
      rest /= kCtcClasses;
    }
    if (collapsed == labels) total += probability;
  }
  return -std::log(total);
}

std::vector<double> SetUpPadded(OpTest& test, const Values& labels,
                                const Values& steps) {
  test.Input("Label", {3, 3}, labels, DataType::kInt32);
  test.Input("LogitsLength", {3}, steps, DataType::kInt64);
  test.Input("LabelLength", {3}, {3, 1, 0}, DataType::kInt64);
  return test.RandomInput("Logits", {5, 3, kCtcClasses});
}

OP_TEST(warpctc, SumsAllAlignments) {
  const auto x = SetUpPadded(test, {1, 2, 2, 2, 9, 9, 9, 9, 9}, {5, 3, 2});
  test.Expect(
      "Loss", {3, 1},
      {LossOfAllPaths(x, {0, 3, 6, 9, 12}, {1, 2, 2}, 0),
       LossOfAllPaths(x, {1, 4, 7}, {2}, 0), LossOfAllPaths(x, {2, 5}, {}, 0)});
}

OP_TEST(warpctc, NormByTimesLeavesTheLoss) {
  test.Attr("norm_by_times", true);
  const auto x = SetUpPadded(test, {1, 2, 1, 2, 9, 9, 9, 9, 9}, {0, 3, 0});
  test.Expect("Loss", {3, 1}, {0, LossOfAllPaths(x, {1, 4, 7}, {2}, 0), 0});
}

OP_TEST(warpctc, IsZeroWithTooFewSteps) {
  SetUpPadded(test, {1, 2, 2, 2, 9, 9, 9, 9, 9}, {3, 0, 0});
  test.Expect("Loss", {3, 1}, {0, 0, 0});
}

OP_TEST(warpctc, TakesSequencesEndToEnd) {
  const auto x = test.RandomInput("Logits", {6, kCtcClasses});
  test.SetLoD("Logits", {{0, 2, 6}});
  test.Input("Label", {3, 1}, {0, 1, 0}, DataType::kInt32);
  test.SetLoD("Label", {{0, 1, 3}});
  test.Attr("blank", 2);
  test.Expect("Loss", {2, 1},
              {LossOfAllPaths(x, {0, 1}, {0}, 2),
               LossOfAllPaths(x, {2, 3, 4, 5}, {1, 0}, 2)});
}

OP_TEST(warpctc, RefusesAnUnknownClass) {
  SetUpPadded(test, {1, 2, 3, 2, 9, 9, 9, 9, 9}, {5, 3, 2});
  test.ExpectError("label 3 is none of the 3 classes");
}

OP_TEST(warpctc, RefusesTooLongASequence) {
  SetUpPadded(test, {1, 2, 2, 2, 9, 9, 9, 9, 9}, {6, 3, 2});
  test.ExpectError("LogitsLength must be from 0 to 5");
}

OP_TEST(warpctc_logits_grad, DividesByTheSteps) {
  test.RandomInput("Logits", {2, 2, 1});
  test.Input("LogitsLength", {2}, {2, 1}, DataType::kInt64);
  test.Input("WarpCTCGrad", {2, 2, 1}, {1, 2, 3, 4});
  test.Input("Grad", {2, 1}, {3, 5});
  test.Attr("norm_by_times", true);
  test.Expect("Out", {2, 2, 1}, {1.5, 10, 4.5, 0});
}

}  // namespace
}  // namespace oarlock
