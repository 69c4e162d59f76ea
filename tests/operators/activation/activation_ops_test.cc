#include <algorithm>
#include <cmath>
#include <numbers>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/unary_checks.h"

namespace oarlock {
namespace {

FUNCTION_TEST(erf, -6, 6, std::erf(x))
FUNCTION_TEST(gelu, -8, 8, (x / 2) * std::erfc(-x / std::numbers::sqrt2))
FUNCTION_TEST(silu, -9, 9, x / (1 + std::exp(-x)))
FUNCTION_TEST(mish, -15, 15, std::tanh(std::log(1 + std::exp(x))) * x)
FUNCTION_TEST(elu, -3, 3, x > 0 ? x : std::exp(x) - 1)
FUNCTION_TEST(selu, -3, 3,
              1.05070102F * (x > 0 ? x : 1.67326319F * (std::exp(x) - 1)))
FUNCTION_TEST(softplus, -30, 30, x > 20 ? x : std::log(1 + std::exp(x)))
FUNCTION_TEST(soft_relu, -60, 60,
              std::log(1 + std::exp(std::clamp(x, -40.0, 40.0))))
FUNCTION_TEST(softsign, -9, 9, x / (1 + std::abs(x)))
FUNCTION_TEST(logsigmoid, -200, 20, -std::log(1 + std::exp(-x)))
FUNCTION_TEST(softshrink, -2, 2,
              std::copysign(std::max(std::abs(x) - 0.5, 0.0), x))
FUNCTION_TEST(hard_shrink, -2, 2, std::abs(x) > 0.5 ? x : 0)
FUNCTION_TEST(tanh_shrink, -3, 3, x - std::tanh(x))
FUNCTION_TEST(thresholded_relu, -3, 3, x > 1 ? x : 0)
FUNCTION_TEST(brelu, -9, 40, std::clamp(x, 0.0, 24.0))
FUNCTION_TEST(stanh, -3, 3, 1.7159F * std::tanh(0.67F * x))
FUNCTION_TEST(logit, 0.01, 0.99, std::log(x) - std::log(1 - x))

OP_TEST(relu, MatchesReference) {
  CheckUnary(test, [](double x) { return std::max(x, 0.0); });
}

OP_TEST(relu, LeavesNanInPlace) {
  CheckSpecialValues(test, {2, kNan, -7, kInf, -kInf}, {2, kNan, 0, kInf, 0});
}

OP_TEST(relu6, MatchesReference) {
  test.Attr("threshold", 5);
  CheckUnary(test, [](double x) { return std::clamp(x, 0.0, 5.0); });
}

OP_TEST(relu6, LeavesNanInPlace) {
  CheckSpecialValues(test, {kNan, 7}, {kNan, 6});
}

OP_TEST(leaky_relu, TakesASlopeAboveOne) {
  test.Attr("alpha", 1.5);
  CheckUnary(test, [](double x) { return x < 0 ? 1.5 * x : x; });
}

OP_TEST(hard_sigmoid, MatchesReference) {
  test.Attr("slope", 0.125);
  CheckUnary(test,
             [](double x) { return std::clamp((x / 8) + 0.5, 0.0, 1.0); });
}

OP_TEST(hard_swish, MatchesReference) {
  CheckUnary(test,
             [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
}

OP_TEST(hard_swish, UsesItsAttributes) {
  test.Attr("offset", 1);
  test.Attr("threshold", 4);
  test.Attr("scale", 5);
  CheckUnary(test,
             [](double x) { return x * std::clamp(x + 1, 0.0, 4.0) / 5; });
}

OP_TEST(tanh, MatchesReference) {
  CheckUnary(test, [](double x) { return std::tanh(x); });
}

OP_TEST(tanh, Saturates) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024}, {kNan, 1, -1, 1});
}

OP_TEST(sigmoid, MatchesReference) {
  CheckUnary(test, [](double x) { return (1 + std::tanh(x / 2)) / 2; });
}

OP_TEST(sigmoid, Saturates) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024, -1024},
                     {kNan, 1, 0, 1, 0});
}

OP_TEST(swish, MatchesReference) {
  test.Attr("beta", 2);
  CheckUnary(test, [](double x) { return x * (1 + std::tanh(x)) / 2; });
}

OP_TEST(celu, ScalesBothWays) {
  test.Attr("alpha", 2);
  ExpectFunction(test, -5, 3, [](double x) {
    return x > 0 ? x : 2 * (std::exp(x / 2) - 1);
  });
}

OP_TEST(gelu, ApproximatesWithTanh) {
  test.Attr("approximate", true);
  ExpectFunction(test, -8, 8, [](double x) {
    return x / 2 *
           (1 + std::tanh(std::sqrt(2 / std::numbers::pi) *
                          (x + (0.044715 * x * x * x))));
  });
}

OP_TEST(erf, Saturates, kWideFloatTypes) {
  test.Input("X", {5}, {-kInf, 0, 1e30, kInf, kNan});
  test.ExpectExactly("Out", {5}, {-1, 0, 1, 1, kNan});
}

OP_TEST(where_positive, HidesEvenANan) {
  test.Input("X", {4}, {2, 0, -1, 0.5});
  test.Input("Y", {4}, {3, 4, kNan, -5});
  test.Expect("Out", {4}, {3, 0, 0, -5});
}

}  // namespace
}  // namespace oarlock
