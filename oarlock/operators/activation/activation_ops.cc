// The less common activations. NaN stays NaN in all but the thresholding ones.

#include <algorithm>
#include <array>
#include <cmath>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

struct Parameter {
  const char* name;
  float by_default;
  const char* comment;
};

// A functor that calls Formula::Of(x, values of Formula::kParameters...).
template <typename Formula>
class WithParameters {
 public:
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    for (const Parameter& parameter : Formula::kParameters) {
      maker.AddAttr<float>(parameter.name, parameter.comment)
          .SetDefault(parameter.by_default);
    }
  }
  explicit WithParameters(const OpContext& ctx) {
    for (size_t i = 0; i < kCount; ++i) {
      values_[i] = ctx.Attr<float>(Formula::kParameters[i].name);
    }
  }

  template <typename T>
  T operator()(T x) const {
    if constexpr (kCount == 1) {
      return Formula::Of(x, T{values_[0]});
    } else {
      return Formula::Of(x, T{values_[0]}, T{values_[1]});
    }
  }

 protected:
  static constexpr size_t kCount = std::size(Formula::kParameters);
  std::array<float, kCount> values_{};  // NOLINT(*-identifier-naming)
};

struct Elu {
  static constexpr Parameter kParameters[] = {
      {"alpha", 1, "Minus the limit below zero."}};
  static auto Of(auto x, auto alpha) {
    return x > 0 ? x : alpha * math::Expm1(x);
  }
};

struct Selu {
  static constexpr Parameter kParameters[] = {
      {"scale", 1.05070102F, "The factor of the whole."},
      {"alpha", 1.67326319F, "As for elu."}};
  static auto Of(auto x, auto scale, auto alpha) {
    return scale * Elu::Of(x, alpha);
  }
};

struct Celu {
  static constexpr Parameter kParameters[] = {
      {"alpha", 1, "Minus the limit below zero."}};
  static auto Of(auto x, auto alpha) {
    return x > 0 ? x : alpha * math::Expm1(x / alpha);
  }
};

struct Softplus {
  static constexpr Parameter kParameters[] = {
      {"beta", 1, "The sharpness of the bend."},
      {"threshold", 20, "Where beta * X is above it, the result is X."}};
  static auto Of(auto x, auto beta, auto threshold) {
    return beta * x > threshold ? x : math::Softplus(beta * x) / beta;
  }
};

struct SoftRelu {
  static constexpr Parameter kParameters[] = {
      {"threshold", 40, "The greatest magnitude that X counts as."}};
  static auto Of(auto x, auto threshold) {
    return math::Softplus(kernels::Clamp(x, -threshold, threshold));
  }
};

struct MishFormula {
  static constexpr Parameter kParameters[] = {
      {"threshold", 20, "Above it, softplus(X) counts as X."}};
  static auto Of(auto x, auto threshold) {
    return x * math::Tanh(x > threshold ? x : math::Softplus(x));
  }
};

// Detectors apply it after every convolution, so float32 takes one exp().
struct Mish : WithParameters<MishFormula> {
  using WithParameters::WithParameters;

  void Loop(const float* x, float* out, int64_t count) const {
    // From here on, tanh(softplus(x)) rounds to 1.
    constexpr float kSaturated = 10;
    if (!(values_[0] >= kSaturated)) {
      return kernels::MapDense(*this, out, count, x);
    }
    const auto mish = [](float value) {
      const float e = math::Exp(value);
      const float n = e * (e + 2);
      return value > kSaturated ? value : value * (n / (n + 2));
    };
    kernels::MapDense(mish, out, count, x);
  }
};

struct Softshrink {
  static constexpr Parameter kParameters[] = {
      {"lambda", 0.5F, "How far X moves toward zero."}};
  static auto Of(auto x, auto lambda) {
    return x - kernels::Clamp(x, -lambda, lambda);
  }
};

struct HardShrink {
  static constexpr Parameter kParameters[] = {
      {"threshold", 0.5F, "The greatest magnitude that becomes 0."}};
  static auto Of(auto x, auto threshold) {
    return std::abs(x) <= threshold ? 0 : x;
  }
};

struct ThresholdedRelu {
  static constexpr Parameter kParameters[] = {
      {"threshold", 1, "The greatest X that is replaced."},
      {"value", 0, "What replaces it."}};
  static auto Of(auto x, auto threshold, auto value) {
    return x > threshold ? x : value;
  }
};

struct BoundedRelu {
  static constexpr Parameter kParameters[] = {
      {"t_min", 0, "The least result."}, {"t_max", 24, "The greatest result."}};
  static auto Of(auto x, auto low, auto high) {
    return kernels::Clamp(x, low, high);
  }
};

struct ScaledTanh {
  static constexpr Parameter kParameters[] = {
      {"scale_a", 0.67F, "The factor of X."},
      {"scale_b", 1.7159F, "The factor of the whole."}};
  static auto Of(auto x, auto a, auto b) { return b * math::Tanh(a * x); }
};

struct LogitFormula {
  static constexpr Parameter kParameters[] = {
      {"eps", 1e-6F, "Unless it is 0, X is kept this far from 0 and 1."}};
  static auto Of(auto x, auto eps) {
    if (eps != 0) x = kernels::Clamp(x, eps, 1 - eps);
    return math::Log(x / (1 - x));
  }
};

struct Logit : WithParameters<LogitFormula> {
  using WithParameters::WithParameters;

  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    WithParameters::AddAttrs(maker);
    // Next to 1, the result depends on how the dtype rounds 1 - eps.
    maker.AddSample({{"X", {4, 5}, {-1, 0.25, 0.5, 0.75}}});
  }
};

REGISTER_ELEMENTWISE_OP(elu, WithParameters<Elu>,
                        "X, or alpha * (exp(X) - 1) below zero.",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(selu, WithParameters<Selu>, "scale * elu(X).",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(celu, WithParameters<Celu>,
                        "X, or alpha * (exp(X / alpha) - 1) below zero.",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(softplus, WithParameters<Softplus>,
                        "log(1 + exp(beta * X)) / beta.", kWideFloatTypes);
REGISTER_OP_VERSION(softplus).AddCheckpoint(
    "Added the parameters.",
    OpVersionDesc()
        .NewAttr("beta", "The sharpness.", 1.0F)
        .NewAttr("threshold", "Where it turns linear.", 20.0F));
REGISTER_ELEMENTWISE_OP(soft_relu, WithParameters<SoftRelu>,
                        "log(1 + exp(clamp(X, -threshold, threshold))).",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(mish, Mish, "X * tanh(softplus(X)).", kWideFloatTypes);
REGISTER_OP_VERSION(mish).AddCheckpoint(
    "Paddle added use_mkldnn, a back-end switch.", OpVersionDesc());
REGISTER_ELEMENTWISE_OP(softshrink, WithParameters<Softshrink>,
                        "X - clamp(X, -lambda, lambda).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(hard_shrink, WithParameters<HardShrink>,
                        "X, or 0 where it is within threshold of zero.",
                        kWideFloatTypes);
REGISTER_OP_VERSION(hard_shrink)
    .AddCheckpoint("Allowed a negative threshold.",
                   OpVersionDesc().BugfixWithBehaviorChanged(
                       "With one, it doubled the values near zero."));
REGISTER_ELEMENTWISE_OP(thresholded_relu, WithParameters<ThresholdedRelu>,
                        "X where it is above threshold, and elsewhere value.",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(brelu, WithParameters<BoundedRelu>,
                        "clamp(X, t_min, t_max).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(stanh, WithParameters<ScaledTanh>,
                        "scale_b * tanh(scale_a * X).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(logit, Logit, "log(X / (1 - X)).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(softsign,
                        decltype([](auto x) { return x / (1 + std::abs(x)); }),
                        "X / (1 + abs(X)).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(logsigmoid,
                        decltype([](auto x) { return -math::Softplus(-x); }),
                        "log(sigmoid(X)).", kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(tanh_shrink,
                        decltype([](auto x) { return x - math::Tanh(x); }),
                        "X - tanh(X).", kWideFloatTypes);

double Setting(const GradContext& ctx, const char* name) {
  return ctx.Attr<float>(name);
}

Expr WithinSetting(const GradContext& ctx, const char* name,
                   const Expr& value) {
  return Within(ctx.Input("X"), -Setting(ctx, name), Setting(ctx, name), value);
}

Expr SeluSlope(const GradContext& ctx, const Expr& x, const Expr& out) {
  const double scale = Setting(ctx, "scale");
  return IfPositive(x, NumberLike(x, scale),
                    out + (scale * Setting(ctx, "alpha")));
}

Expr SoftplusSlope(const GradContext& ctx, const Expr& x) {
  return IfPositive(x - Setting(ctx, "threshold"), NumberLike(x, 1),
                    Apply("sigmoid", x));
}

Expr MishSlope(const GradContext& ctx, const Expr& x) {
  const Expr gate = Apply("tanh", Apply("softplus", x, ctx.Attrs()));
  return gate + (x * (1 - (gate * gate)) * SoftplusSlope(ctx, x));
}

Expr ScaledTanhSlope(const GradContext& ctx, const Expr& x) {
  const double a = Setting(ctx, "scale_a");
  return a * Setting(ctx, "scale_b") *
         (1 - Apply("square", Apply("tanh", a * x)));
}

Expr LogitSlope(const Expr& x, double eps) {
  if (eps == 0) return 1 / (x * (1 - x));
  const Expr kept = Apply("brelu", x, {{"t_min", eps}, {"t_max", 1 - eps}});
  return Within(x, eps, 1 - eps, 1 / (kept * (1 - kept)));
}

REGISTER_ELEMENTWISE_GRADIENT(
    elu, IfPositive(x, grad, (grad * (out + Setting(ctx, "alpha")))));
REGISTER_ELEMENTWISE_GRADIENT(
    celu, IfPositive(x, grad, (grad * ((out / Setting(ctx, "alpha")) + 1))));
REGISTER_ELEMENTWISE_GRADIENT(selu, (grad * SeluSlope(ctx, x, out)));
REGISTER_ELEMENTWISE_GRADIENT(softplus,
                              (grad *
                               SoftplusSlope(ctx, Setting(ctx, "beta") * x)));
REGISTER_ELEMENTWISE_GRADIENT(soft_relu,
                              WithinSetting(ctx, "threshold",
                                            (grad * Apply("sigmoid", x))));
REGISTER_ELEMENTWISE_GRADIENT(mish, (grad * MishSlope(ctx, x)));
REGISTER_ELEMENTWISE_GRADIENT(softshrink,
                              WherePositive(Apply("abs", out), grad));
REGISTER_ELEMENTWISE_GRADIENT(
    hard_shrink,
    WherePositive(Apply("abs", x) - Setting(ctx, "threshold"), grad));
REGISTER_ELEMENTWISE_GRADIENT(thresholded_relu,
                              WherePositive(x - Setting(ctx, "threshold"),
                                            grad));
REGISTER_ELEMENTWISE_GRADIENT(brelu, Within(x, Setting(ctx, "t_min"),
                                            Setting(ctx, "t_max"), grad));
REGISTER_ELEMENTWISE_GRADIENT(stanh, (grad * ScaledTanhSlope(ctx, x)));
REGISTER_ELEMENTWISE_GRADIENT(logit,
                              (grad * LogitSlope(x, Setting(ctx, "eps"))));
REGISTER_ELEMENTWISE_GRADIENT(softsign,
                              grad / Apply("square", 1 + Apply("abs", x)));
REGISTER_ELEMENTWISE_GRADIENT(logsigmoid, (grad * Apply("sigmoid", -x)));
REGISTER_ELEMENTWISE_GRADIENT(tanh_shrink,
                              (grad * Apply("square", Apply("tanh", x))));

}  // namespace
}  // namespace oarlock
