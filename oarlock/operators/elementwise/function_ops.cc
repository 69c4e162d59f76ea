// The unary functions of mathematics that have no parameters.

#include <numbers>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

// std::lgamma() writes the sign to a global, which threads would race for.
template <typename T>
T LogGamma(T x) {
  int sign = 0;
  return static_cast<T>(lgamma_r(x, &sign));
}

// For a function that C++ and CUDA both have under `name`.
#define OARLOCK_LIBM_OP(op_type, name, comment)                          \
  REGISTER_ELEMENTWISE_OP(op_type,                                       \
                          decltype([](auto x) { return std::name(x); }), \
                          comment, kWideFloatTypes);                     \
  REGISTER_OP_SOURCE(cuda, op_type, #name "(x)")

OARLOCK_LIBM_OP(floor, floor, "X, rounded down.");
OARLOCK_LIBM_OP(ceil, ceil, "X, rounded up.");
OARLOCK_LIBM_OP(trunc, trunc, "X, rounded toward zero.");
OARLOCK_LIBM_OP(log2, log2, "The logarithm of X to base 2.");
OARLOCK_LIBM_OP(log10, log10, "The logarithm of X to base 10.");
OARLOCK_LIBM_OP(sin, sin, "The sine of X.");
OARLOCK_LIBM_OP(cos, cos, "The cosine of X.");
OARLOCK_LIBM_OP(tan, tan, "The tangent of X.");
OARLOCK_LIBM_OP(asin, asin, "The inverse sine of X.");
OARLOCK_LIBM_OP(acos, acos, "The inverse cosine of X.");
OARLOCK_LIBM_OP(atan, atan, "The inverse tangent of X.");
OARLOCK_LIBM_OP(sinh, sinh, "The hyperbolic sine of X.");
OARLOCK_LIBM_OP(cosh, cosh, "The hyperbolic cosine of X.");
OARLOCK_LIBM_OP(asinh, asinh, "The inverse of sinh at X.");
OARLOCK_LIBM_OP(acosh, acosh, "The inverse of cosh at X.");
OARLOCK_LIBM_OP(atanh, atanh, "The inverse of tanh at X.");
OARLOCK_LIBM_OP(isnan_v2, isnan, "Whether X is NaN.");
OARLOCK_LIBM_OP(isinf_v2, isinf, "Whether X is infinite.");
OARLOCK_LIBM_OP(isfinite_v2, isfinite,
                "Whether X is neither infinite nor NaN.");

REGISTER_ELEMENTWISE_OP(reciprocal, decltype([](auto x) { return 1 / x; }),
                        "1 / X.", kWideFloatTypes);
REGISTER_OP_SOURCE(cuda, reciprocal, "1 / x");
REGISTER_ELEMENTWISE_OP(lgamma, decltype([](auto x) { return LogGamma(x); }),
                        "log(abs(gamma(X))).", kWideFloatTypes);

REGISTER_ELEMENTWISE_GRADIENT(floor, Expr());
REGISTER_ELEMENTWISE_GRADIENT(ceil, Expr());
REGISTER_ELEMENTWISE_GRADIENT(trunc, Expr());
REGISTER_ELEMENTWISE_GRADIENT(reciprocal, -grad * out * out);
REGISTER_ELEMENTWISE_GRADIENT(log2, grad / (x * std::numbers::ln2));
REGISTER_ELEMENTWISE_GRADIENT(log10, grad / (x * std::numbers::ln10));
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
