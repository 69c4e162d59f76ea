// The unary functions of mathematics that have no parameters.

#include <array>
#include <cmath>
#include <numbers>
#include <string>

#include "oarlock/operators/common/call_site.h"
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

template <float (*kOfFloat)(float), double (*kOfDouble)(double)>
struct LibmFunctor {
  float operator()(float x) const { return kOfFloat(x); }
  double operator()(double x) const { return kOfDouble(x); }
};

// Registers a function that both C and CUDA have under the operator's name.
template <float (*kOfFloat)(float), double (*kOfDouble)(double)>
bool RegisterLibm(const std::string& type, const char* comment,
                  std::source_location call = std::source_location::current()) {
  internal::AddSource(
      type, "cuda", [type](SourceContext& /*ctx*/) { return type + "(x)"; },
      &internal::CreateGeneratedKernel, LineOf(call));
  return internal::RegisterElementwise<LibmFunctor<kOfFloat, kOfDouble>,
                                       kWideFloatTypes.bits>(
      type, comment, internal::DeviceList<CPUDeviceContext>(), LineOf(call));
}

[[maybe_unused]] const std::array kLibmOps = {
    RegisterLibm<floorf, floor>("floor", "X, rounded down."),
    RegisterLibm<ceilf, ceil>("ceil", "X, rounded up."),
    RegisterLibm<truncf, trunc>("trunc", "X, rounded toward zero."),
    RegisterLibm<log2f, log2>("log2", "The logarithm of X to base 2."),
    RegisterLibm<log10f, log10>("log10", "The logarithm of X to base 10."),
    RegisterLibm<log1pf, log1p>("log1p", "log(1 + X)."),
    RegisterLibm<expm1f, expm1>("expm1", "exp(X) - 1."),
    RegisterLibm<sinf, sin>("sin", "The sine of X."),
    RegisterLibm<cosf, cos>("cos", "The cosine of X."),
    RegisterLibm<tanf, tan>("tan", "The tangent of X."),
    RegisterLibm<asinf, asin>("asin", "The inverse sine of X."),
    RegisterLibm<acosf, acos>("acos", "The inverse cosine of X."),
    RegisterLibm<atanf, atan>("atan", "The inverse tangent of X."),
    RegisterLibm<sinhf, sinh>("sinh", "The hyperbolic sine of X."),
    RegisterLibm<coshf, cosh>("cosh", "The hyperbolic cosine of X."),
    RegisterLibm<asinhf, asinh>("asinh", "The inverse of sinh at X."),
    RegisterLibm<acoshf, acosh>("acosh", "The inverse of cosh at X."),
    RegisterLibm<atanhf, atanh>("atanh", "The inverse of tanh at X."),
};

REGISTER_ELEMENTWISE_OP(reciprocal, decltype([](auto x) { return 1 / x; }),
                        "1 / X.", kWideFloatTypes);
REGISTER_OP_SOURCE(cuda, reciprocal, "1 / x");
REGISTER_ELEMENTWISE_OP(lgamma, decltype([](auto x) { return LogGamma(x); }),
                        "log(abs(gamma(X))).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(isnan_v2,
                        decltype([](auto x) { return std::isnan(x); }),
                        "Whether X is NaN.", kWideFloatTypes);
REGISTER_OP_SOURCE(cuda, isnan_v2, "isnan(x)");
REGISTER_ELEMENTWISE_OP(isinf_v2,
                        decltype([](auto x) { return std::isinf(x); }),
                        "Whether X is infinite.", kWideFloatTypes);
REGISTER_OP_SOURCE(cuda, isinf_v2, "isinf(x)");
REGISTER_ELEMENTWISE_OP(isfinite_v2,
                        decltype([](auto x) { return std::isfinite(x); }),
                        "Whether X is neither infinite nor NaN.",
                        kWideFloatTypes);
REGISTER_OP_SOURCE(cuda, isfinite_v2, "isfinite(x)");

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
