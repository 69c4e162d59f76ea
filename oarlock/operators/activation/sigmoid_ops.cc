// The S-shaped activations, and those that gate their input with one.

#include <cmath>

#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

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

REGISTER_ELEMENTWISE_OP(tanh, Tanh, "The hyperbolic tangent of X.",
                        kFloatTypes);
REGISTER_ELEMENTWISE_OP(sigmoid, Sigmoid, "1 / (1 + exp(-X)).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(swish, Swish, "X * sigmoid(beta * X).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(silu, Silu, "X * sigmoid(X).", kFloatTypes);

REGISTER_OP_SOURCE(cuda, silu, "x * (1 / (1 + exp(-x)))");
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
REGISTER_ELEMENTWISE_GRADIENT(tanh, (grad * (1 - (out * out))));
REGISTER_ELEMENTWISE_GRADIENT(sigmoid, (grad * out * (1 - out)));

}  // namespace
}  // namespace oarlock
