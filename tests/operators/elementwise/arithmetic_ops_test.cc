#include <cmath>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kSignedTypes = kNumberTypes - kTypes<uint8_t>;
constexpr DataTypeSet kSignedIntegers = kIntegerTypes - kTypes<uint8_t>;

// Long enough for full vectors and for every narrower one after them.
void CheckAgainst(OpTest& test, double (*reference)(double, double)) {
  const auto x = test.RandomInput("X", {5, 19}, 1, 10);
  const auto y = test.RandomInput("Y", {5, 19}, 1, 3);
  std::vector<double> expected;
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = reference(x[i], y[i]);
    expected.push_back(kIntegerTypes.contains(test.dtype()) ? std::trunc(exact)
                                                            : exact);
  }
  test.Expect("Out", {5, 19}, expected);
}

OP_TEST(elementwise_add, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return x + y; });
}

OP_TEST(elementwise_sub, MatchesReference, kSignedTypes) {
  CheckAgainst(test, [](double x, double y) { return x - y; });
}

OP_TEST(elementwise_mul, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return x * y; });
}

OP_TEST(elementwise_div, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return x / y; });
}

OP_TEST(elementwise_floordiv, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return std::floor(x / y); });
}

OP_TEST(elementwise_mod, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return std::fmod(x, y); });
}

OP_TEST(elementwise_max, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return std::fmax(x, y); });
}

OP_TEST(elementwise_min, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return std::fmin(x, y); });
}

OP_TEST(elementwise_pow, MatchesReference) {
  CheckAgainst(test, [](double x, double y) { return std::pow(x, y); });
}

// Adds random operands, indexing each by NumPy's rule.
void CheckBroadcast(OpTest& test, const DDim& x_dims, const DDim& y_dims,
                    const DDim& out_dims) {
  const auto x = test.RandomInput("X", x_dims, 0, 50);
  const auto y = test.RandomInput("Y", y_dims, 0, 50);
  const auto source = [&](const DDim& dims, int64_t index) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (int back = 1; back <= dims.size(); ++back) {
      const int64_t size = dims[dims.size() - back];
      const int64_t out_size = out_dims[out_dims.size() - back];
      offset += (size == 1 ? 0 : index % out_size) * stride;
      stride *= size;
      index /= out_size;
    }
    return offset;
  };
  std::vector<double> expected(out_dims.numel());
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    expected[i] = x[source(x_dims, i)] + y[source(y_dims, i)];
  }
  test.Expect("Out", out_dims, expected);
}

OP_TEST(elementwise_add, BroadcastsBothWays) {
  CheckBroadcast(test, {2, 1, 4, 1}, {3, 1, 5}, {2, 3, 4, 5});
}

OP_TEST(elementwise_add, BroadcastsToAHigherRank) {
  CheckBroadcast(test, {2, 3, 4, 5}, {2, 1, 3, 1, 5}, {2, 2, 3, 4, 5});
}

OP_TEST(elementwise_add, BroadcastsChannelsOverManyTiles,
        kTypes<float, int8_t>) {
  CheckBroadcast(test, {2, 7, 51, 53}, {2, 7, 1, 1}, {2, 7, 51, 53});
}

OP_TEST(elementwise_add, BroadcastsRowsLongerThanATile, kTypes<float, double>) {
  CheckBroadcast(test, {17, 1}, {2500}, {17, 2500});
}

OP_TEST(elementwise_add, BroadcastsAScalar) {
  CheckBroadcast(test, {}, {3, 700}, {3, 700});
}

OP_TEST(elementwise_add, TakesZeroDimensions) {
  CheckBroadcast(test, {}, {}, {});
}

OP_TEST(elementwise_add, TakesEmptyTensors) {
  CheckBroadcast(test, {2, 0}, {1, 1}, {2, 0});
}

OP_TEST(elementwise_add, AxisPlacesTheSmallerOperand) {
  test.Input("X", {2, 3, 3}, std::vector<int>(18, 0));
  test.Input("Y", {3}, {1, 2, 3});
  test.Attr("axis", 1);
  test.Expect("Out", {2, 3, 3},
              {1, 1, 1, 2, 2, 2, 3, 3, 3, 1, 1, 1, 2, 2, 2, 3, 3, 3});
}

OP_TEST(elementwise_add, DefaultAxisLinesUpTheEnds) {
  test.Input("X", {2, 3, 3}, std::vector<int>(18, 0));
  test.Input("Y", {3}, {1, 2, 3});
  test.Expect("Out", {2, 3, 3},
              {1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3});
}

OP_TEST(elementwise_sub, AxisPlacesXAndTrimsItsTrailingOnes) {
  test.Input("X", {2, 1}, {10, 20});
  test.Input("Y", {2, 1, 2}, {1, 2, 3, 4});
  test.Attr("axis", 2);
  test.Expect("Out", {2, 1, 2}, {9, 18, 7, 16});
}

OP_TEST(elementwise_add, RefusesAnAxisPastTheEnd, kTypes<float>) {
  test.RandomInput("X", {2, 3});
  test.RandomInput("Y", {3});
  test.Attr("axis", 2);
  test.ExpectError("cannot start at axis 2");
}

OP_TEST(elementwise_add, RefusesShapesThatDoNotBroadcast, kTypes<float>) {
  test.RandomInput("X", {2, 3});
  test.RandomInput("Y", {4});
  test.ExpectError("shapes [2, 3] and [4] do not broadcast");
}

OP_TEST(elementwise_add, RefusesMixedDtypes, kTypes<float>) {
  test.RandomInput("X", {2});
  test.RandomInput("Y", {2}, 0, 1, DataType::kFloat64);
  test.ExpectError("input X is float32 and input Y is float64");
}

OP_TEST(elementwise_add, SharesTheLodOfX, kTypes<float>) {
  test.Input("X", {3, 1}, {1, 2, 3});
  test.SetLoD("X", {{0, 1, 3}});
  test.Input("Y", {1}, {1});
  test.Expect("Out", {3, 1}, {2, 3, 4});
  test.ExpectLoD("Out", {{0, 1, 3}});
}

OP_TEST(elementwise_add, WrapsIntegers, kTypes<int32_t>) {
  test.Input("X", {1}, {INT32_MAX});
  test.Input("Y", {1}, {1});
  test.Expect("Out", {1}, {INT32_MIN});
}

void DivideWithMixedSigns(OpTest& test) {
  test.Input("X", {3}, {-7, 7, -7});
  test.Input("Y", {3}, {2, -2, -2});
}

OP_TEST(elementwise_floordiv, RoundsDown, kSignedTypes) {
  DivideWithMixedSigns(test);
  test.Expect("Out", {3}, {-4, -4, 3});
}

OP_TEST(elementwise_div, TruncatesIntegers, kSignedIntegers) {
  DivideWithMixedSigns(test);
  test.Expect("Out", {3}, {-3, -3, 3});
}

OP_TEST(elementwise_mod, HasTheSignOfTheDivisor, kSignedTypes) {
  DivideWithMixedSigns(test);
  test.Expect("Out", {3}, {1, -1, -1});
}

OP_TEST(elementwise_floordiv, UsesTheExactQuotient, kTypes<double>) {
  test.Input("X", {1}, {1.0});
  test.Input("Y", {1}, {0.1});
  test.Expect("Out", {1}, {9});  // As Python's 1.0 // 0.1.
}

OP_TEST(elementwise_floordiv, WrapsTheLeastIntegerOverMinusOne,
        kTypes<int64_t>) {
  test.Input("X", {1}, {INT64_MIN});
  test.Input("Y", {1}, {-1});
  test.Expect("Out", {1}, {INT64_MIN});
}

OP_TEST(elementwise_div, RefusesAnIntegerZero, kIntegerTypes) {
  test.Input("X", {2}, {4, 4});
  test.Input("Y", {2}, {2, 0});
  test.ExpectError("integer division by zero");
}

OP_TEST(elementwise_pow, IsExactForIntegers, kTypes<int64_t>) {
  test.Input("X", {4}, {3, 2, -1, 0});
  test.Input("Y", {4}, {39, -1, -3, 0});
  test.Expect("Out", {4}, {4052555153018976267, 0, -1, 1});
}

void CompareWithNan(OpTest& test) {
  test.Input("X", {2, 5}, {kNan, 1, kNan, 1, 1, kNan, 1, kNan, 1, kNan});
  test.Input("Y", {2, 5}, {1, kNan, kNan, kNan, kNan, 1, kNan, 1, kNan, 1});
  test.Expect("Out", {2, 5}, std::vector<double>(10, kNan));
}

OP_TEST(elementwise_max, KeepsNan, kFloatTypes) { CompareWithNan(test); }
OP_TEST(elementwise_min, KeepsNan, kFloatTypes) { CompareWithNan(test); }

}  // namespace
}  // namespace oarlock
