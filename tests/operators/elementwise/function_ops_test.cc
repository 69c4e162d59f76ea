// Elementwise maths, against its definition in float64.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/expect_stored.h"
#include "tests/operators/unary_checks.h"

namespace oarlock {
namespace {

FUNCTION_TEST(abs, -9, 9, x < 0 ? -x : x)
FUNCTION_TEST(sign, -3, 3, (x > 0) - (x < 0))
FUNCTION_TEST(square, -9, 9, std::pow(x, 2))
FUNCTION_TEST(increment, -9, 9, x + 1)
FUNCTION_TEST(floor, -9, 9, std::floor(x))
FUNCTION_TEST(ceil, -9, 9, std::ceil(x))
FUNCTION_TEST(trunc, -9, 9, static_cast<int>(x))
FUNCTION_TEST(reciprocal, 0.1, 9, 1 / x)
FUNCTION_TEST(rsqrt, 0.1, 9, std::pow(x, -0.5))
FUNCTION_TEST(log, 0.1, 9, std::log(x))
FUNCTION_TEST(log2, 0.1, 9, std::log(x) / std::numbers::ln2)
FUNCTION_TEST(log10, 0.1, 9, std::log(x) / std::numbers::ln10)
FUNCTION_TEST(log1p, -0.9, 9, std::log(1 + x))
FUNCTION_TEST(expm1, -3, 3, std::exp(x) - 1)
// A half may round to a pole, where tgamma() has no value.
FUNCTION_TEST(lgamma, -3, 9,
              x <= 0 && x == std::floor(x) ? HUGE_VAL
                                           : std::log(std::abs(std::tgamma(x))))
FUNCTION_TEST(sin, -9, 9, std::sin(x))
FUNCTION_TEST(cos, -9, 9, std::cos(x))
FUNCTION_TEST(tan, -1, 1, std::sin(x) / std::cos(x))
FUNCTION_TEST(asin, -1, 1, std::asin(x))
FUNCTION_TEST(acos, -1, 1, std::acos(x))
FUNCTION_TEST(atan, -9, 9, std::atan(x))
FUNCTION_TEST(sinh, -3, 3, (std::exp(x) - std::exp(-x)) / 2)
FUNCTION_TEST(cosh, -3, 3, (std::exp(x) + std::exp(-x)) / 2)
FUNCTION_TEST(asinh, -9, 9, std::asinh(x))
FUNCTION_TEST(acosh, 1, 9, std::acosh(x))
FUNCTION_TEST(atanh, -0.9, 0.9, std::atanh(x))

OP_TEST(pow, Cubes) {
  test.Attr("factor", 3);
  ExpectFunction(test, -4, 4, [](double x) { return x * x * x; });
}

OP_TEST(pow, TakesTheExponentFromATensor) {
  test.Input("FactorTensor", {1}, {4}, DataType::kFloat32);
  ExpectFunction(test, -3, 3, [](double x) { return x * x * x * x; });
}

OP_TEST(round, TakesTiesAwayFromZero) {
  test.Input("X", {4}, {0.5, 1.5, -2.5, 2.4});
  test.Expect("Out", {4}, {1, 2, -3, 2});
}

OP_TEST(round, TakesTiesToEven) {
  test.Input("X", {4}, {5, 15, -25, 26});
  test.Attr("half_to_even", true);
  test.Attr("decimals", -1);
  test.Expect("Out", {4}, {0, 20, -20, 30});
}

void ExpectClasses(OpTest& test, const Values& expected) {
  test.Input("X", {4}, {1, kNan, kInf, -kInf});
  test.Expect("Out", {4}, expected);
}

OP_TEST(isnan_v2, Classifies) { ExpectClasses(test, {0, 1, 0, 0}); }
OP_TEST(isinf_v2, Classifies) { ExpectClasses(test, {0, 0, 1, 1}); }
OP_TEST(isfinite_v2, Classifies) { ExpectClasses(test, {1, 0, 0, 0}); }

void ExpectPairs(OpTest& test, const Values& x, const Values& y,
                 const Values& expected) {
  const DDim dims = {expected.get().size()};
  test.Input("X", dims, x);
  test.Input("Y", dims, y);
  test.Expect("Out", dims, expected);
}

void ExpectTruthTable(OpTest& test, const Values& expected) {
  test.Input("X", {2, 1}, {0, 1});
  test.Input("Y", {2}, {0, 1});
  test.Expect("Out", {2, 2}, expected);
}

OP_TEST(equal, Compares) { ExpectTruthTable(test, {1, 0, 0, 1}); }
OP_TEST(not_equal, Compares) { ExpectTruthTable(test, {0, 1, 1, 0}); }
OP_TEST(less_than, Compares) { ExpectTruthTable(test, {0, 1, 0, 0}); }
OP_TEST(less_equal, Compares) { ExpectTruthTable(test, {1, 1, 0, 1}); }
OP_TEST(greater_than, Compares) { ExpectTruthTable(test, {0, 0, 1, 0}); }
OP_TEST(greater_equal, Compares) { ExpectTruthTable(test, {1, 0, 1, 1}); }
OP_TEST(logical_and, Combines) { ExpectTruthTable(test, {0, 0, 0, 1}); }
OP_TEST(logical_or, Combines) { ExpectTruthTable(test, {0, 1, 1, 1}); }
OP_TEST(logical_xor, Combines) { ExpectTruthTable(test, {0, 1, 1, 0}); }
OP_TEST(bitwise_and, Combines) { ExpectTruthTable(test, {0, 0, 0, 1}); }
OP_TEST(bitwise_or, Combines) { ExpectTruthTable(test, {0, 1, 1, 1}); }
OP_TEST(bitwise_xor, Combines) { ExpectTruthTable(test, {0, 1, 1, 0}); }

OP_TEST(logical_not, Negates) {
  test.Input("X", {2}, {0, 3});
  test.Expect("Out", {2}, {1, 0});
}

OP_TEST(bitwise_not, FlipsEveryBit) {
  int ones = test.dtype() == DataType::kUInt8 ? 255 : -1;
  if (test.dtype() == DataType::kBool) ones = 1;
  test.Input("X", {2}, {0, 1});
  test.Expect("Out", {2}, {ones, ones - 1});
}

OP_TEST(bitwise_left_shift, Shifts) {
  ExpectPairs(test, {3, 3, 3}, {0, 2, 64}, {3, 12, 0});
}
OP_TEST(bitwise_right_shift, Shifts) {
  ExpectPairs(test, {13, 13}, {2, 64}, {3, 0});
}
OP_TEST(bitwise_right_shift, CopiesTheSign, kIndexTypes) {
  ExpectPairs(test, {-13, -13}, {2, 64}, {-4, -1});
}
OP_TEST(elementwise_fmod, HasTheSignOfX) {
  ExpectPairs(test, {-7, 7, -7}, {2, -2, -2}, {-1, 1, -1});
}
OP_TEST(elementwise_fmax, Picks) { ExpectPairs(test, {1, 5}, {3, 2}, {3, 5}); }
OP_TEST(elementwise_fmin, Picks) { ExpectPairs(test, {1, 5}, {3, 2}, {1, 2}); }
OP_TEST(elementwise_fmax, PassesOverNan, kFloatTypes) {
  ExpectPairs(test, {kNan, 5}, {3, kNan}, {3, 5});
}
OP_TEST(elementwise_heaviside, Steps) {
  ExpectPairs(test, {-2, 0, 2}, {7, 7, 7}, {0, 7, 1});
}

OP_TEST(atan2, KnowsTheQuadrant) {
  test.Input("X1", {2}, {1, -1});
  test.Input("X2", {}, {-1});
  test.Expect("Out", {2}, {0.75 * std::numbers::pi, -0.75 * std::numbers::pi});
}

OP_TEST(lerp, Interpolates) {
  test.Input("Weight", {}, {0.25});
  ExpectPairs(test, {0, 8}, {4, 0}, {1, 6});
}

OP_TEST(sum, AddsAll) {
  for (const int first : {1, 10, 100}) test.Input("X", {2}, {first, 2 * first});
  test.Expect("Out", {2}, {111, 222});
}

OP_TEST(where, BroadcastsAllThree) {
  test.Input("Condition", {2, 1}, {1, 0});
  test.Input("X", {3}, {1, 0, 2});
  test.Input("Y", {}, {4});
  ExpectStored(test, "Out", {2, 3}, {1, 0, 2, 4, 4, 4});
}

}  // namespace
}  // namespace oarlock
