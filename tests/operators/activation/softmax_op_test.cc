#include <cmath>
#include <limits>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void CheckSoftmax(OpTest& test, const DDim& dims, int axis) {
  const auto x = test.RandomInput("X", dims, -5, 5);
  test.Attr("axis", axis);
  const int64_t size = dims[dims.Axis(axis)];
  const int64_t inner = dims.Slice(dims.Axis(axis) + 1, dims.size()).numel();
  std::vector<double> expected;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t first = i - (i / inner % size * inner);
    double sum = 0;
    for (int64_t k = 0; k < size; ++k) sum += std::exp(x[first + (k * inner)]);
    expected.push_back(std::exp(x[i]) / sum);
  }
  test.Expect("Out", dims, expected);
}

OP_TEST(softmax, AlongTheLastAxis) { CheckSoftmax(test, {2, 3, 2, 21}, -1); }
OP_TEST(softmax, AlongTheChannels) { CheckSoftmax(test, {2, 3, 17, 19}, 1); }
OP_TEST(softmax, AlongTheFirstAxis) { CheckSoftmax(test, {3, 4}, 0); }

OP_TEST(softmax, NeitherOverflowsNorClamps) {
  const double inf = std::numeric_limits<double>::infinity();
  test.Input("X", {2, 3}, {0, -800, -inf, 1000, 1000, -inf});
  test.ExpectExactly("Out", {2, 3}, {1, 0, 0, 0.5, 0.5, 0});
}

OP_TEST(softmax, UnderflowsToZeroInFloat32, kTypes<float>) {
  test.Input("X", {3}, {0, -200, -std::numeric_limits<double>::infinity()});
  test.ExpectExactly("Out", {3}, {1, 0, 0});
}

OP_TEST(softmax, OfAScalarIsOne) {
  test.Input("X", {}, {7});
  test.Expect("Out", {}, {1});
}

OP_TEST(softmax, RefusesAMissingAxis, kTypes<float>) {
  test.RandomInput("X", {2, 3});
  test.Attr("axis", 2);
  test.ExpectError("has no axis 2");
}

OP_TEST(log_softmax, DoesNotUnderflow) {
  const double inf = std::numeric_limits<double>::infinity();
  test.Input("X", {3}, {0, -200, -inf});
  test.Expect("Out", {3}, {0, -200, -inf});
}

OP_TEST(log_softmax, AlongTheFirstAxis) {
  test.Input("X", {2, 2}, {1000, 0, 1000, std::log(3)});
  test.Attr("axis", 0);
  test.Expect("Out", {2, 2},
              {std::log(0.5), std::log(0.25), std::log(0.5), std::log(0.75)});
}

}  // namespace
}  // namespace oarlock
