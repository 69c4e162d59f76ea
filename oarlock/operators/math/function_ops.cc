// The unary functions of mathematics that have no parameters.

#include <cmath>

#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

#define REGISTER_FUNCTION_OP(op_type, formula, comment)                      \
  REGISTER_ELEMENTWISE_OP(op_type, decltype([](auto x) { return formula; }), \
                          comment, kWideFloatTypes)

// std::lgamma() writes the sign to a global, which threads would race for.
template <typename T>
T LogGamma(T x) {
  int sign = 0;
  return static_cast<T>(lgamma_r(x, &sign));
}

REGISTER_FUNCTION_OP(floor, std::floor(x), "X, rounded down.");
REGISTER_FUNCTION_OP(ceil, std::ceil(x), "X, rounded up.");
REGISTER_FUNCTION_OP(trunc, std::trunc(x), "X, rounded toward zero.");
REGISTER_FUNCTION_OP(reciprocal, 1 / x, "1 / X.");
REGISTER_FUNCTION_OP(log2, std::log2(x), "The logarithm of X to base 2.");
REGISTER_FUNCTION_OP(log10, std::log10(x), "The logarithm of X to base 10.");
REGISTER_FUNCTION_OP(log1p, std::log1p(x), "log(1 + X).");
REGISTER_FUNCTION_OP(expm1, std::expm1(x), "exp(X) - 1.");
REGISTER_FUNCTION_OP(lgamma, LogGamma(x), "log(abs(gamma(X))).");
REGISTER_FUNCTION_OP(sin, std::sin(x), "The sine of X.");
REGISTER_FUNCTION_OP(cos, std::cos(x), "The cosine of X.");
REGISTER_FUNCTION_OP(tan, std::tan(x), "The tangent of X.");
REGISTER_FUNCTION_OP(asin, std::asin(x), "The inverse sine of X.");
REGISTER_FUNCTION_OP(acos, std::acos(x), "The inverse cosine of X.");
REGISTER_FUNCTION_OP(atan, std::atan(x), "The inverse tangent of X.");
REGISTER_FUNCTION_OP(sinh, std::sinh(x), "The hyperbolic sine of X.");
REGISTER_FUNCTION_OP(cosh, std::cosh(x), "The hyperbolic cosine of X.");
REGISTER_FUNCTION_OP(asinh, std::asinh(x), "The inverse of sinh at X.");
REGISTER_FUNCTION_OP(acosh, std::acosh(x), "The inverse of cosh at X.");
REGISTER_FUNCTION_OP(atanh, std::atanh(x), "The inverse of tanh at X.");
REGISTER_FUNCTION_OP(isnan_v2, std::isnan(x), "Whether X is NaN.");
REGISTER_FUNCTION_OP(isinf_v2, std::isinf(x), "Whether X is infinite.");
REGISTER_FUNCTION_OP(isfinite_v2, std::isfinite(x),
                     "Whether X is neither infinite nor NaN.");

}  // namespace
}  // namespace oarlock
