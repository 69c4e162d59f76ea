#include <cmath>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

// Whose softmax is {1/4, 3/4} in the first row, and {1/2, 1/2} in the second.
void SetUpLogits(OpTest& test) {
  test.Input("Logits", {2, 2}, {0, std::log(3.0), 5, 5});
}

OP_TEST(softmax_with_cross_entropy, TakesClasses) {
  SetUpLogits(test);
  test.Input("Label", {2, 1}, {0, 1}, DataType::kInt64);
  test.Expect("Loss", {2, 1}, {std::log(4.0), std::log(2.0)});
  test.Expect("Softmax", {2, 2}, {0.25, 0.75, 0.5, 0.5});
}

OP_TEST(softmax_with_cross_entropy, TakesProbabilities) {
  SetUpLogits(test);
  test.Input("Label", {2, 2}, {0.5, 0.5, 0.25, 0.75});
  test.Attr("soft_label", true);
  test.Expect("Loss", {2, 1}, {std::log(16.0 / 3) / 2, std::log(2.0)});
}

OP_TEST(softmax_with_cross_entropy, IgnoresALabelAlongAnotherAxis) {
  test.Input("Logits", {2, 2}, {0, 5, std::log(3.0), 7});
  test.Input("Label", {2}, {1, -100}, DataType::kInt32);
  test.Attr("axis", 0);
  test.Expect("Loss", {1, 2}, {std::log(4.0 / 3), 0});
}

OP_TEST(softmax_with_cross_entropy, DoesNotOverflow) {
  test.Input("Logits", {1, 2}, {1000, -1000});
  test.Input("Label", {1}, {1}, DataType::kInt64);
  test.Expect("Loss", {1, 1}, {2000});
}

OP_TEST(softmax_with_cross_entropy, RefusesAnUnknownClass) {
  SetUpLogits(test);
  test.Input("Label", {2}, {0, 2}, DataType::kInt64);
  test.ExpectError("label 2 is none of the 2 classes");
}

OP_TEST(softmax_with_cross_entropy, TakesClassesWithoutSoftmax) {
  test.Input("Logits", {3, 2}, {0.25, 0.75, 0.5, 0.125, 0.5, 0.5});
  test.Input("Label", {3, 1}, {0, 1, -100}, DataType::kInt64);
  test.Attr("use_softmax", false);
  test.Expect("Loss", {3, 1}, {std::log(4.0), std::log(8.0), 0});
  test.Expect("Softmax", {3, 2}, {0.25, 0.75, 0.5, 0.125, 0.5, 0.5});
}

OP_TEST(softmax_with_cross_entropy, AnImpossibleClassWithNoShareCostsNothing) {
  test.Input("Logits", {1, 3}, {0.25, 0, 0.5});
  test.Input("Label", {1, 3}, {0.5, 0, 0.5});
  test.Attr("soft_label", true);
  test.Attr("use_softmax", false);
  test.Expect("Loss", {1, 1}, {std::log(8.0) / 2});
}

}  // namespace
}  // namespace oarlock
