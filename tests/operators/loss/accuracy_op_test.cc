#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(accuracy, CountsEachSampleOnce) {
  test.RandomInput("Out", {4, 2});
  test.Input("Indices", {4, 2}, {0, 1, 2, 2, 1, 0, 3, 4}, DataType::kInt64);
  test.Input("Label", {4, 1}, {1, 2, 2, 3}, DataType::kInt64);
  test.Expect("Accuracy", {}, {0.75}, DataType::kFloat32);
  test.Expect("Correct", {}, {3}, DataType::kInt32);
  test.Expect("Total", {}, {4}, DataType::kInt32);
}

OP_TEST(accuracy, IsZeroWithoutSamples) {
  test.RandomInput("Out", {0, 2});
  test.Input("Indices", {0, 2}, {}, DataType::kInt64);
  test.Input("Label", {0}, {}, DataType::kInt64);
  test.Expect("Accuracy", {}, {0}, DataType::kFloat32);
}

OP_TEST(accuracy, RefusesANegativeLabel) {
  test.RandomInput("Out", {1, 1});
  test.Input("Indices", {1, 1}, {0}, DataType::kInt64);
  test.Input("Label", {1}, {-1}, DataType::kInt64);
  test.ExpectError("label -1 is negative");
}

}  // namespace
}  // namespace oarlock
