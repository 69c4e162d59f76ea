#include <vector>

#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/piecewise.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {

using kernels::Activation;
using kernels::Clamp;

namespace {

// On the CPU, float32 runs as it would inside a convolution.
class Piecewise {
 public:
  explicit Piecewise(const OpContext& ctx)
      : activation_(*AsActivation(ctx.Type(), [&](const char* name) {
          return ctx.Attr<float>(name);
        })) {}

  const Activation& activation() const { return activation_; }

  template <typename T>
  T operator()(T x) const {
    return kernels::Activate(activation_, x);
  }

  void Loop(const float* x, float* out, int64_t count) const {
    kernels::VectorActivate(activation_, x, out, count);
  }

 private:
  Activation activation_;
};

struct Relu6 : Piecewise {
  using Piecewise::Piecewise;
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("threshold", "The greatest result.").SetDefault(6);
  }
};

struct LeakyRelu : Piecewise {
  using Piecewise::Piecewise;
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("alpha", "The slope below zero.").SetDefault(0.02F);
  }
};

struct HardSigmoid : Piecewise {
  using Piecewise::Piecewise;
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("slope", "The slope of the ramp.").SetDefault(0.2F);
    maker.AddAttr<float>("offset", "The result at zero.").SetDefault(0.5F);
  }
};

// Keeps its own formula, since 1 / scale as a float would cost float64 digits.
class HardSwish : public Piecewise {
 public:
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("threshold", "The top of the clamp.").SetDefault(6);
    maker.AddAttr<float>("scale", "The divisor.").SetDefault(6).GreaterThan(0);
    maker.AddAttr<float>("offset", "The shift inside the clamp.").SetDefault(3);
  }

  explicit HardSwish(const OpContext& ctx)
      : Piecewise(ctx),
        threshold_(ctx.Attr<float>("threshold")),
        scale_(ctx.Attr<float>("scale")),
        offset_(ctx.Attr<float>("offset")) {}

  template <typename T>
  T operator()(T x) const {
    return x * (Clamp<T>(x + offset_, 0, threshold_) / scale_);
  }

 private:
  float threshold_;
  float scale_;
  float offset_;
};

// Returns CUDA source that computes what `Piecewise` does.
std::string PiecewiseSource(SourceContext& ctx) {
  const Activation a = Piecewise(ctx).activation();
  if (a.kind == Activation::Kind::kLeaky) {
    return "x < 0 ? " + ctx.Constant(a.slope) + " * x : x";
  }
  const std::string ramp =
      a.kind == Activation::Kind::kRamp
          ? ctx.Constant(a.slope) + " * x + " + ctx.Constant(a.offset)
          : "x";
  return "Clamp(" + ramp + ", " + ctx.Constant(a.low) + ", " +
         ctx.Constant(a.high) + ")";
}

std::string HardSwishSource(SourceContext& ctx) {
  const auto attr = [&](const char* name) {
    return ctx.Constant(ctx.Attr<float>(name));
  };
  return "x * (Clamp<T>(x + " + attr("offset") + ", 0, " + attr("threshold") +
         ") / " + attr("scale") + ")";
}

REGISTER_ELEMENTWISE_OP(relu, Piecewise, "max(X, 0). NaN stays NaN.",
                        kFloatTypes);
REGISTER_ELEMENTWISE_OP(relu6, Relu6, "clamp(X, 0, threshold).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(leaky_relu, LeakyRelu,
                        "X, times alpha where it is negative.", kFloatTypes);
REGISTER_OP_VERSION(leaky_relu)
    .AddCheckpoint(
        "Allowed any alpha.",
        OpVersionDesc().BugfixWithBehaviorChanged(
            "It was max(X, alpha * X), which differs for alpha above 1."));
REGISTER_ELEMENTWISE_OP(hard_sigmoid, HardSigmoid,
                        "clamp(slope * X + offset, 0, 1).", kFloatTypes);
REGISTER_ELEMENTWISE_OP(hard_swish, HardSwish,
                        "X * clamp(X + offset, 0, threshold) / scale.",
                        kFloatTypes);

REGISTER_OP_SOURCE(cuda, relu, PiecewiseSource);
REGISTER_OP_SOURCE(cuda, relu6, PiecewiseSource);
REGISTER_OP_SOURCE(cuda, leaky_relu, PiecewiseSource);
REGISTER_OP_SOURCE(cuda, hard_sigmoid, PiecewiseSource);
REGISTER_OP_SOURCE(cuda, hard_swish, HardSwishSource);

using PositivePart = decltype([](auto x, auto y) { return x > 0 ? y : 0; });

REGISTER_ELEMENTWISE_OP(
    where_positive, PositivePart,
    "Y where X is positive, and elsewhere 0. Paddle lacks it.", kFloatTypes);
REGISTER_OP_SOURCE(cuda, where_positive, "x > 0 ? y : T(0)");

Expr HardSwishSlope(const GradContext& ctx, const Expr& x) {
  const float top = ctx.Attr<float>("threshold");
  const Expr shifted = x + ctx.Attr<float>("offset");
  return (Apply("relu6", shifted, {{"threshold", top}}) +
          Within(shifted, 0, top, x)) /
         ctx.Attr<float>("scale");
}

// These read `out` where they can, since reading `x` would keep the activation
// from being fused into the layer before it.
REGISTER_ELEMENTWISE_GRADIENT(where_positive, Expr(), WherePositive(x, grad));
REGISTER_ELEMENTWISE_GRADIENT(relu, WherePositive(out, grad));
REGISTER_ELEMENTWISE_GRADIENT(relu6,
                              Within(out, 0, ctx.Attr<float>("threshold"),
                                     grad));
REGISTER_ELEMENTWISE_GRADIENT(leaky_relu,
                              IfPositive(x, grad,
                                         (grad * ctx.Attr<float>("alpha"))));
REGISTER_ELEMENTWISE_GRADIENT(hard_sigmoid,
                              Within(out, 0, 1,
                                     (grad * ctx.Attr<float>("slope"))));
REGISTER_ELEMENTWISE_GRADIENT(hard_swish, (grad * HardSwishSlope(ctx, x)));

}  // namespace

std::optional<Activation> AsActivation(
    std::string_view type, const std::function<float(const char*)>& attr) {
  using Kind = Activation::Kind;
  if (type == "relu") return Activation{.kind = Kind::kClamp, .low = 0};
  if (type == "relu6") {
    return Activation{
        .kind = Kind::kClamp, .low = 0, .high = attr("threshold")};
  }
  if (type == "leaky_relu") {
    return Activation{.kind = Kind::kLeaky, .slope = attr("alpha")};
  }
  if (type == "hard_sigmoid") {
    return Activation{Kind::kRamp, attr("slope"), attr("offset"), 0, 1};
  }
  if (type == "hard_swish") {
    return Activation{Kind::kGatedRamp, 1 / attr("scale"), attr("offset"), 0,
                      attr("threshold")};
  }
  return std::nullopt;
}

void AddActivationAttr(OpProtoAndCheckerMaker& maker, std::string_view name) {
  maker.AddAttr<std::vector<float>>(name, "[kind, slope, offset, low, high]")
      .SetDefault(ToAttribute({}).Get<std::vector<float>>())
      .AddCustomChecker([](const std::vector<float>& fields) {
        constexpr auto kLastKind = static_cast<float>(Activation::Kind::kLeaky);
        OARLOCK_ENFORCE(
            fields.size() == 5 && fields[0] >= 0 && fields[0] <= kLastKind,
            errors::InvalidArgument("describes no activation"));
      });
}

Attribute ToAttribute(const Activation& activation) {
  return std::vector<float>{static_cast<float>(activation.kind),
                            activation.slope, activation.offset, activation.low,
                            activation.high};
}

Activation ToActivation(const Attribute& attribute) {
  const auto& fields = attribute.Get<std::vector<float>>();
  return {static_cast<Activation::Kind>(static_cast<int>(fields[0])), fields[1],
          fields[2], fields[3], fields[4]};
}

}  // namespace oarlock
