#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void SetUpLikelihoods(OpTest& test, const Values& labels) {
  test.Input("X", {3, 2}, {-1, -2, -3, -4, -5, -6});
  test.Input("Label", {3}, labels, DataType::kInt64);
}

OP_TEST(nll_loss, AveragesByWeight) {
  SetUpLikelihoods(test, {1, -100, 0});
  test.Input("Weight", {2}, {1, 3});
  test.Expect("Out", {}, {2.75});
  test.Expect("Total_weight", {}, {4});
}

OP_TEST(nll_loss, SumsWhatIsNotIgnored) {
  SetUpLikelihoods(test, {1, 1, 0});
  test.Attr("reduction", "sum");
  test.Attr("ignore_index", 0);
  test.Expect("Out", {}, {6});
}

OP_TEST(nll_loss, IsZeroIfAllIsIgnored) {
  SetUpLikelihoods(test, {-100, -100, -100});
  test.Expect("Out", {}, {0});
}

OP_TEST(nll_loss, HasItsClassesOnTheSecondAxis) {
  test.Input("X", {1, 2, 3}, {-1, -2, -3, -4, -5, -6});
  test.Input("Label", {1, 3}, {1, 0, 1}, DataType::kInt32);
  test.Input("Weight", {2}, {1, 0.5});
  test.Attr("reduction", "none");
  test.Expect("Out", {1, 3}, {2, 2, 3});
}

OP_TEST(nll_loss, RefusesAnUnknownClass) {
  SetUpLikelihoods(test, {0, 2, 0});
  test.ExpectError("label 2 is none of the 2 classes");
}

}  // namespace
}  // namespace oarlock
