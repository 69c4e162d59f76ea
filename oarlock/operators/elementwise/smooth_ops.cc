// The unary operators built on exponentials and roots.

#include <cmath>

#include "oarlock/kernels/cpu/vector_math.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gradients.h"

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

struct Sqrt {
  template <typename T>
  T operator()(T x) const {
    return std::sqrt(x);
  }
};

struct Tanh {
  template <typename T>
  T operator()(T x) const {
    return std::tanh(x);
  }
  static void Loop(const float* x, float* out, int64_t count) {
    kernels::VectorTanh(x, out, count);
  }
};

struct Sigmoid {
  template <typename T>
  T operator()(T x) const {
    return 1 / (1 + std::exp(-x));
  }
  static void Loop(const float* x, float* out, int64_t count) {
    kernels::VectorSigmoid(x, out, count);
  }
};

struct Swish {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("beta", "The steepness of the gate.").SetDefault(1);
  }
  explicit Swish(const OpContext& ctx) : beta(ctx.Attr<float>("beta")) {}

  template <typename T>
  T operator()(T x) const {
    return x * Sigmoid()(beta * x);
  }
  void Loop(const float* x, float* out, int64_t count) const {
    kernels::VectorSwish(beta, x, out, count);
  }

  float beta;
};

struct Silu {
  template <typename T>
  T operator()(T x) const {
    return x * Sigmoid()(x);
  }
  static void Loop(const float* x, float* out, int64_t count) {
    kernels::VectorSwish(1, x, out, count);
  }
};

struct Rsqrt {
  template <typename T>
  T operator()(T x) const {
    return 1 / std::sqrt(x);
  }
};

struct Log {
  template <typename T>
  T operator()(T x) const {
    return std::log(x);
  }
};

REGISTER_ELEMENTWISE_OP(silu, Silu, "X * sigmoid(X).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(rsqrt, Rsqrt, "1 / sqrt(X).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(log, Log, "The natural logarithm of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(exp, Exp, "e to the power of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(sqrt, Sqrt, "The square root of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(tanh, Tanh, "The hyperbolic tangent of X.",
                        kFloatTypes);
REGISTER_ELEMENTWISE_OP(sigmoid, Sigmoid, "1 / (1 + exp(-X)).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(swish, Swish, "X * sigmoid(beta * X).", kFloatTypes);

REGISTER_OP_SOURCE(cuda, silu, "x * (1 / (1 + exp(-x)))");
REGISTER_OP_SOURCE(cuda, rsqrt, "1 / sqrt(x)");
REGISTER_OP_SOURCE(cuda, log, "log(x)");
REGISTER_OP_SOURCE(cuda, exp, "exp(x)");
REGISTER_OP_SOURCE(cuda, sqrt, "sqrt(x)");
REGISTER_OP_SOURCE(cuda, tanh, "tanh(x)");
REGISTER_OP_SOURCE(cuda, sigmoid, "1 / (1 + exp(-x))");
REGISTER_OP_SOURCE(cuda, swish, [](SourceContext& ctx) {
  return "x * (1 / (1 + exp(-" + ctx.Constant(ctx.Attr<float>("beta")) +
         " * x)))";
});

Expr SwishSlope(const Expr& x) {
  const Expr gate = Apply("sigmoid", x);
  return gate * (1 + (x * (1 - gate)));
}

REGISTER_ELEMENTWISE_GRADIENT(silu, (grad * SwishSlope(x)));
REGISTER_ELEMENTWISE_GRADIENT(swish,
                              (grad * SwishSlope(x * ctx.Attr<float>("beta"))));
REGISTER_ELEMENTWISE_GRADIENT(rsqrt, (grad * out / x / -2));
REGISTER_ELEMENTWISE_GRADIENT(log, grad / x);
REGISTER_ELEMENTWISE_GRADIENT(exp, (grad * out));
REGISTER_ELEMENTWISE_GRADIENT(sqrt, grad / (2 * out));
REGISTER_ELEMENTWISE_GRADIENT(tanh, (grad * (1 - (out * out))));
REGISTER_ELEMENTWISE_GRADIENT(sigmoid, (grad * out * (1 - out)));

}  // namespace
}  // namespace oarlock
