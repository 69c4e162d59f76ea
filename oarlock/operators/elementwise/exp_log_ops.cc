// The exponential, the logarithm and the square roots.

#include <cmath>

#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/kernels/math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

struct Exp {
  template <typename T>
  T operator()(T x) const {
    return std::exp(x);
  }
  static void Loop(const float* x, float* out, int64_t count) {
    kernels::VectorExp(0, x, out, count);
  }
};

using Sqrt = decltype([](auto x) { return std::sqrt(x); });
using Rsqrt = decltype([](auto x) { return 1 / std::sqrt(x); });
using Log = decltype([](auto x) { return math::Log(x); });
using Log1p = decltype([](auto x) { return math::Log1p(x); });
using Expm1 = decltype([](auto x) { return math::Expm1(x); });

REGISTER_ELEMENTWISE_OP(rsqrt, Rsqrt, "1 / sqrt(X).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(log, Log, "The natural logarithm of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(exp, Exp, "e to the power of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(log1p, Log1p, "log(1 + X).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(expm1, Expm1, "exp(X) - 1.", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(sqrt, Sqrt, "The square root of X.", kFloatTypes);

REGISTER_OP_SOURCE(cuda, rsqrt, "1 / sqrt(x)");
REGISTER_OP_SOURCE(cuda, log, "log(x)");
REGISTER_OP_SOURCE(cuda, exp, "exp(x)");
REGISTER_OP_SOURCE(cuda, log1p, "log1p(x)");
REGISTER_OP_SOURCE(cuda, expm1, "expm1(x)");
REGISTER_OP_SOURCE(cuda, sqrt, "sqrt(x)");

REGISTER_ELEMENTWISE_GRADIENT(rsqrt, (grad * out / x / -2));
REGISTER_ELEMENTWISE_GRADIENT(log, grad / x);
REGISTER_ELEMENTWISE_GRADIENT(exp, (grad * out));
REGISTER_ELEMENTWISE_GRADIENT(log1p, grad / (1 + x));
REGISTER_ELEMENTWISE_GRADIENT(expm1, (grad * (out + 1)));
REGISTER_ELEMENTWISE_GRADIENT(sqrt, grad / (2 * out));

}  // namespace
}  // namespace oarlock
