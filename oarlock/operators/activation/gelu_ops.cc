// The error function, and the activation that is built on it.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/kernels/math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

struct Erf {
  template <typename T>
  T operator()(T x) const {
    return math::Erf(x);
  }
  static void Loop(const float* x, float* out, int64_t count) {
    kernels::VectorErf(x, out, count);
  }
};

struct ExactGelu {
  template <typename T>
  T operator()(T x) const {
    return x * T{0.5} *
           (1 + Erf()(x * static_cast<T>(std::numbers::sqrt2 / 2)));
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), and this is that 2u.
struct GeluGate {
  static constexpr double kFactor =
      2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double kCubic = 0.044715;

  template <typename T>
  T operator()(T x) const {
    return static_cast<T>(kFactor) * x * (1 + (static_cast<T>(kCubic) * x * x));
  }
};

struct Gelu {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<bool>("approximate", "Whether to use the formula with tanh.")
        .SetDefault(false);
  }
  explicit Gelu(const OpContext& ctx)
      : approximate(ctx.Attr<bool>("approximate")) {}

  template <typename T>
  T operator()(T x) const {
    return approximate ? x / (1 + std::exp(-GeluGate()(x))) : ExactGelu()(x);
  }
  void Loop(const float* x, float* out, int64_t count) const {
    if (!approximate) {
      kernels::VectorGelu(x, out, count);
      return;
    }
    constexpr int64_t kTile = 1024;
    std::array<float, kTile> gate;  // NOLINT(*-member-init)
    for (int64_t i = 0; i < count; i += kTile) {
      const int64_t size = std::min(kTile, count - i);
      kernels::MapDense(GeluGate(), gate.data(), size, x + i);
      kernels::VectorSigmoid(gate.data(), gate.data(), size);
      kernels::VectorMul(x + i, gate.data(), out + i, size);
    }
  }

  bool approximate;
};

REGISTER_ELEMENTWISE_OP(erf, Erf, "The error function of X.", kFloatTypes);
REGISTER_ELEMENTWISE_OP(gelu, Gelu,
                        "X times the normal distribution function of X.",
                        kFloatTypes);

REGISTER_OP_SOURCE(cuda, erf, "erf(x)");
REGISTER_OP_SOURCE(cuda, gelu, [](SourceContext& ctx) {
  return ctx.Attr<bool>("approximate")
             ? "x / (1 + exp(-" + ctx.Constant(GeluGate::kFactor) +
                   " * x * (1 + " + ctx.Constant(GeluGate::kCubic) +
                   " * x * x)))"
             : "x / 2 * (1 + erf(x * " + ctx.Constant(std::numbers::sqrt2 / 2) +
                   "))";
});

Expr GeluSlope(const Expr& x, bool approximate) {
  if (!approximate) {
    const Expr density = Apply("exp", x * x / -2) *
                         (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return ((1 + Apply("erf", x / std::numbers::sqrt2)) / 2) + (x * density);
  }
  const Expr cubic = GeluGate::kCubic * x * x;
  const Expr gate = Apply("sigmoid", GeluGate::kFactor * x * (1 + cubic));
  return gate * (1 + (x * (1 - gate) * GeluGate::kFactor * (1 + (3 * cubic))));
}

REGISTER_ELEMENTWISE_GRADIENT(erf, (grad * Apply("exp", -x* x) *
                                    (2 * std::numbers::inv_sqrtpi)));
REGISTER_ELEMENTWISE_GRADIENT(gelu,
                              (grad *
                               GeluSlope(x, ctx.Attr<bool>("approximate"))));

}  // namespace
}  // namespace oarlock
