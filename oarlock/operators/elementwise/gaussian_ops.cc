// The error function, and the activation that is built on it.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "oarlock/kernels/cpu/vector_math.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

struct Erf {
  OARLOCK_HOST_DEVICE double operator()(double x) const { return std::erf(x); }

  // x P(x^2) / Q(x^2), fitted for the least relative error. Unlike std::erf(),
  // it vectorises.
  OARLOCK_HOST_DEVICE float operator()(float x) const {
    constexpr std::array<float, 6> kAbove = {2.0664763e-06F, 0.00028506183F,
                                             0.0037383295F,  0.05266803F,
                                             0.18966644F,    1.1283791F};
    constexpr std::array<float, 6> kBelow = {3.8270035e-05F, 0.0011573721F,
                                             0.014914244F,   0.1138188F,
                                             0.50142026F,    1.0F};
    constexpr float kSaturated = 3.9F;
    const float t = x * x;
    const auto polynomial = [t](const std::array<float, 6>& c) {
      const float high = (((c[0] * t) + c[1]) * t) + c[2];
      return (((((high * t) + c[3]) * t) + c[4]) * t) + c[5];
    };
    const float size = std::abs(x);
    const float fitted = size * polynomial(kAbove) / polynomial(kBelow);
    return std::copysign(size > kSaturated || fitted > 1 ? 1.0F : fitted, x);
  }
};

struct ExactGelu {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x) const {
    return x * T{0.5} *
           (1 + Erf()(x * static_cast<T>(std::numbers::sqrt2 / 2)));
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), and this is that 2u.
struct GeluGate {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x) const {
    constexpr double kFactor =
        2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return static_cast<T>(kFactor) * x *
           (1 + (static_cast<T>(0.044715) * x * x));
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
  OARLOCK_HOST_DEVICE T operator()(T x) const {
    return approximate ? x / (1 + std::exp(-GeluGate()(x))) : ExactGelu()(x);
  }
  void Loop(const float* x, float* out, int64_t count) const {
    if (!approximate) {
      kernels::MapDense(ExactGelu(), out, count, x);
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

}  // namespace
}  // namespace oarlock
