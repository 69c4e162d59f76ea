#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(mode, TakesTheLeastOfTheCommonestWhereItLastIs) {
  test.Input("X", {2, 5}, {3, 1, 1, 3, 2, 4, 5, 5, 0, 5});
  test.Expect("Out", {2}, {1, 5});
  test.Expect("Indices", {2}, {2, 4});
}

OP_TEST(histogram, ClosesTheLastBinAndSkipsWhatIsOutside) {
  test.Input("X", {6}, {0, 1, 2, 4, 4, 7});
  test.Attr("bins", 2);
  test.Attr("max", 4);
  test.Expect("Out", {2}, {2, 3}, DataType::kInt64);
}

OP_TEST(bincount, AddsWeights) {
  test.Input("X", {3}, {2, 0, 2});
  test.Input("Weights", {3}, {0.5, 1, 2}, DataType::kFloat32);
  test.Attr("minlength", 4);
  test.Expect("Out", {4}, {1, 0, 2.5, 0}, DataType::kFloat32);
}

OP_TEST(cummax, TakesTheLastOfEqualOnes) {
  test.Input("x", {5}, {1, 3, 2, 3, 4});
  test.Expect("out", {5}, {1, 3, 3, 3, 4});
  test.Expect("indices", {5}, {0, 1, 1, 3, 4}, DataType::kInt64);
}

OP_TEST(cummin, RunsAlongAnAxis) {
  test.Input("x", {3, 2}, {2, 5, 3, 4, 1, 6});
  test.Attr("axis", 0);
  test.Expect("out", {3, 2}, {2, 5, 2, 4, 1, 4});
  test.Expect("indices", {3, 2}, {0, 0, 0, 1, 2, 1}, DataType::kInt64);
}

OP_TEST(unique_consecutive, KeepsOneOfEachRun) {
  test.Input("X", {5}, {1, 1, 0, 1, 1});
  test.Expect("Out", {3}, {1, 0, 1});
  test.Expect("Index", {5}, {0, 0, 1, 2, 2}, DataType::kInt64);
  test.Expect("Counts", {3}, {2, 1, 2}, DataType::kInt64);
}

}  // namespace
}  // namespace oarlock
