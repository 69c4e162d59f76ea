// The unary functions of mathematics that have no parameters.

#include <cmath>
#include <numbers>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

#define REGISTER_FUNCTION_OP(op_type, formula, comment)                      \
  REGISTER_ELEMENTWISE_OP(op_type, decltype([](auto x) { return formula; }), \
                          comment, kWideFloatTypes)

// For those that CUDA has under the same name.
#define REGISTER_STANDARD_OP(op_type, name, comment)    \
  REGISTER_FUNCTION_OP(op_type, std::name(x), comment); \
  REGISTER_OP_SOURCE(cuda, op_type, #name "(x)")

// std::lgamma() writes the sign to a global, which threads would race for.
template <typename T>
T LogGamma(T x) {
  int sign = 0;
  return static_cast<T>(lgamma_r(x, &sign));
}

REGISTER_STANDARD_OP(floor, floor, "X, rounded down.");
REGISTER_STANDARD_OP(ceil, ceil, "X, rounded up.");
REGISTER_STANDARD_OP(trunc, trunc, "X, rounded toward zero.");
REGISTER_FUNCTION_OP(reciprocal, 1 / x, "1 / X.");
REGISTER_STANDARD_OP(log2, log2, "The logarithm of X to base 2.");
REGISTER_STANDARD_OP(log10, log10, "The logarithm of X to base 10.");
REGISTER_STANDARD_OP(log1p, log1p, "log(1 + X).");
REGISTER_STANDARD_OP(expm1, expm1, "exp(X) - 1.");
REGISTER_FUNCTION_OP(lgamma, LogGamma(x), "log(abs(gamma(X))).");
REGISTER_STANDARD_OP(sin, sin, "The sine of X.");
REGISTER_STANDARD_OP(cos, cos, "The cosine of X.");
REGISTER_STANDARD_OP(tan, tan, "The tangent of X.");
REGISTER_STANDARD_OP(asin, asin, "The inverse sine of X.");
REGISTER_STANDARD_OP(acos, acos, "The inverse cosine of X.");
REGISTER_STANDARD_OP(atan, atan, "The inverse tangent of X.");
REGISTER_STANDARD_OP(sinh, sinh, "The hyperbolic sine of X.");
REGISTER_STANDARD_OP(cosh, cosh, "The hyperbolic cosine of X.");
REGISTER_STANDARD_OP(asinh, asinh, "The inverse of sinh at X.");
REGISTER_STANDARD_OP(acosh, acosh, "The inverse of cosh at X.");
REGISTER_STANDARD_OP(atanh, atanh, "The inverse of tanh at X.");
REGISTER_STANDARD_OP(isnan_v2, isnan, "Whether X is NaN.");
REGISTER_STANDARD_OP(isinf_v2, isinf, "Whether X is infinite.");
REGISTER_STANDARD_OP(isfinite_v2, isfinite,
                     "Whether X is neither infinite nor NaN.");

REGISTER_OP_SOURCE(cuda, reciprocal, "1 / x");

REGISTER_ELEMENTWISE_GRADIENT(floor, Expr());
REGISTER_ELEMENTWISE_GRADIENT(ceil, Expr());
REGISTER_ELEMENTWISE_GRADIENT(trunc, Expr());
REGISTER_ELEMENTWISE_GRADIENT(reciprocal, -grad * out * out);
REGISTER_ELEMENTWISE_GRADIENT(log2, grad / (x * std::numbers::ln2));
REGISTER_ELEMENTWISE_GRADIENT(log10, grad / (x * std::numbers::ln10));
REGISTER_ELEMENTWISE_GRADIENT(log1p, grad / (1 + x));
REGISTER_ELEMENTWISE_GRADIENT(expm1, (grad * (out + 1)));
REGISTER_ELEMENTWISE_GRADIENT(sin, (grad * Apply("cos", x)));
REGISTER_ELEMENTWISE_GRADIENT(cos, -grad* Apply("sin", x));
REGISTER_ELEMENTWISE_GRADIENT(tan, (grad * (1 + (out * out))));
REGISTER_ELEMENTWISE_GRADIENT(asin, grad / Apply("sqrt", 1 - (x * x)));
REGISTER_ELEMENTWISE_GRADIENT(acos, -grad / Apply("sqrt", 1 - (x * x)));
REGISTER_ELEMENTWISE_GRADIENT(atan, grad / (1 + (x * x)));
REGISTER_ELEMENTWISE_GRADIENT(sinh, (grad * Apply("cosh", x)));
REGISTER_ELEMENTWISE_GRADIENT(cosh, (grad * Apply("sinh", x)));
REGISTER_ELEMENTWISE_GRADIENT(asinh, grad / Apply("sqrt", (x * x) + 1));
REGISTER_ELEMENTWISE_GRADIENT(acosh, grad / Apply("sqrt", (x * x) - 1));
REGISTER_ELEMENTWISE_GRADIENT(atanh, grad / (1 - (x * x)));

}  // namespace
}  // namespace oarlock
