// Unary operators with scalar parameters, which tensors may give at run time.

#include <limits>
#include <memory>
#include <string>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

using kernels::Activation;

constexpr DataTypeSet kScaledTypes = kNumberTypes | kTypes<uint64_t>;
// Through a wider integer, a bound outside the dtype's range would wrap.
constexpr DataTypeSet kClippedTypes = kEveryNumberType;
constexpr DataTypeSet kRaisedTypes =
    kFloatTypes | kIndexTypes | kTypes<uint64_t>;

// A float attribute, or the one-element input that overrides it.
class Parameter {
 public:
  Parameter(const ExecutionContext& ctx, const char* attr, const char* slot)
      : value_(ctx.Attr<float>(attr)), tensor_(ctx.Input(slot)) {
    OARLOCK_ENFORCE(
        tensor_ == nullptr || tensor_->numel() == 1,
        errors::InvalidArgument("%s must have one element, but has shape %s",
                                slot, tensor_->dims()));
  }

  Scalar Get() const { return tensor_ == nullptr ? value_ : tensor_->at(0); }

 private:
  Scalar value_;
  const Tensor* tensor_;
};

// Maps X to Out. `Form::Maker(ctx)` returns a factory of each run's functor.
template <typename T, typename Form>
class UnaryKernel : public internal::MapKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto make = Form::Maker(ctx);
    using Functor = decltype(make());
    const auto functor = std::make_shared<Functor>();
    const internal::MapOperand x = internal::LinedUp(*ctx.Input("X"), 0);
    return [functor, make,
            launch = internal::MapOf<Functor, T>::Prepare(
                ctx.device_context<CPUDeviceContext>(), *functor, {&x, 1},
                ctx.Output("Out"))] {
      *functor = make();
      launch();
    };
  }

  internal::MapHints::BoundLoop Loop(
      const ExecutionContext& ctx) const override {
    auto functor = Form::Maker(ctx)();
    using Functor = decltype(functor);
    return {internal::MapOf<Functor, T>::Loop().run,
            std::make_shared<Functor>(functor)};
  }
};

// (x + before) * scale + after
template <typename C>
struct Affine {
  C operator()(C x) const {
    return kernels::Plus(kernels::Times(kernels::Plus(x, before), scale),
                         after);
  }
  std::string Source(SourceContext& ctx) const {
    return "Plus(Times(Plus(x, " + ctx.Constant(before) + "), " +
           ctx.Constant(scale) + "), " + ctx.Constant(after) + ")";
  }

  C before;
  C scale;
  C after;
};

void AddOverridingInput(OpProtoAndCheckerMaker* maker, const char* slot,
                        const std::string& attribute) {
  maker->AddInput(slot, "One element, which overrides `" + attribute + "`.")
      .OfType(kEveryNumberType)
      .OnHost()
      .AsDispensable();
}

class ScaleMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kScaledTypes);
    AddInput("X", "The operand.").OfType("T");
    AddOverridingInput(this, "ScaleTensor", "scale");
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<float>("scale", "The factor.").SetDefault(1);
    AddAttr<float>("bias", "The addend.").SetDefault(0);
    AddAttr<bool>("bias_after_scale", "Whether to multiply first.")
        .SetDefault(true);
    AddComment(
        "scale * X + bias, or scale * (X + bias). For integers, both "
        "parameters are truncated first, and the result wraps.");
  }
};

template <typename T>
class ScaleKernel : public UnaryKernel<T, ScaleKernel<T>> {
 public:
  static auto Maker(const ExecutionContext& ctx) {
    using C = ComputeType<T>;
    const C bias = Scalar(ctx.Attr<float>("bias")).To<C>();
    const bool is_after = ctx.Attr<bool>("bias_after_scale");
    // Adding -0 changes nothing, not even the sign of a zero.
    const auto nothing = static_cast<C>(-0.0F);
    return [=, scale = Parameter(ctx, "scale", "ScaleTensor")] {
      return Affine<C>{is_after ? nothing : bias, scale.Get().template To<C>(),
                       is_after ? bias : nothing};
    };
  }
};

template <typename C>
struct Clip {
  C operator()(C x) const { return kernels::Clamp(x, low, high); }
  std::string Source(SourceContext& ctx) const {
    return "Clamp(x, " + ctx.Constant(low) + ", " + ctx.Constant(high) + ")";
  }
  void Loop(const float* x, float* out, int64_t count) const
    requires std::is_same_v<C, float>
  {
    kernels::VectorActivate(
        {.kind = Activation::Kind::kClamp, .low = low, .high = high}, x, out,
        count);
  }

  C low;
  C high;
};

class ClipMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    AddTypeVar("T", kClippedTypes);
    AddInput("X", "The operand.").OfType("T");
    AddOverridingInput(this, "Min", "min");
    AddOverridingInput(this, "Max", "max");
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<float>("min", "The least result.").SetDefault(-kInfinity);
    AddAttr<float>("max", "The greatest result.").SetDefault(kInfinity);
    AddComment("clamp(X, min, max). NaN stays NaN.");
  }
};

template <typename T>
class ClipKernel : public UnaryKernel<T, ClipKernel<T>> {
 public:
  static auto Maker(const ExecutionContext& ctx) {
    return [min = Parameter(ctx, "min", "Min"),
            max = Parameter(ctx, "max", "Max")] {
      const Clip<C> clip = {Bound(min.Get()), Bound(max.Get())};
      OARLOCK_ENFORCE_LE(clip.low, clip.high,
                         errors::InvalidArgument("min %s is above max %s",
                                                 min.Get(), max.Get()));
      return clip;
    };
  }

 private:
  using C = ComputeType<T>;

  // A bound outside the dtype's range clips nothing.
  static C Bound(const Scalar& bound) {
    return bound.FitsIn(kDataTypeOf<C>) ? bound.To<C>()
                                        : Cast<C>(bound.To<double>());
  }
};

template <typename C>
struct SecondPower {
  C operator()(C x) const { return x * x; }
};

template <typename C>
struct Cube {
  C operator()(C x) const { return x * x * x; }
};

template <typename C>
struct Power {
  C operator()(C x) const { return kernels::Raised(x, exponent); }
  std::string Source(SourceContext& ctx) const {
    return exponent == 2 ? "Times(x, x)"
                         : "Raised(x, " + ctx.Constant(exponent) + ")";
  }
  // Squares and cubes get fast loops, as exported layer norms and GELUs use
  // them.
  void Loop(const float* x, float* out, int64_t count) const
    requires std::is_same_v<C, float>
  {
    if (exponent == 2) {
      kernels::MapDense(SecondPower<C>(), out, count, x);
    } else if (exponent == 3) {
      kernels::MapDense(Cube<C>(), out, count, x);
    } else {
      kernels::MapDense(*this, out, count, x);
    }
  }

  C exponent;
};

class PowMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kRaisedTypes);
    AddInput("X", "The base.").OfType("T");
    AddOverridingInput(this, "FactorTensor", "factor");
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<float>("factor", "The exponent.").SetDefault(1);
    AddComment(
        "X to one power. For integers, the exponent is truncated first.");
  }
};

template <typename T>
class PowKernel : public UnaryKernel<T, PowKernel<T>> {
 public:
  static auto Maker(const ExecutionContext& ctx) {
    using C = ComputeType<T>;
    return [factor = Parameter(ctx, "factor", "FactorTensor")] {
      return Power<C>{factor.Get().template To<C>()};
    };
  }
};

// Returns the CUDA source of the functor that the CPU's kernel would make.
template <template <typename> typename Kernel, DataTypeSet kDtypes>
std::string SourceOf(SourceContext& ctx) {
  std::string source;
  ForEachDataType<kDtypes.bits>([&]<typename T>() {
    if (ctx.dtype() == kDataTypeOf<T>) {
      source = Kernel<T>::Maker(ctx)().Source(ctx);
    }
  });
  return source;
}

REGISTER_OPERATOR(scale, UnchangedShapeOp, ScaleMaker);
REGISTER_OP_KERNELS(scale, ScaleKernel, kScaledTypes);
REGISTER_OP_SOURCE(cuda, scale, SourceOf<ScaleKernel, kScaledTypes>);

REGISTER_OPERATOR(clip, UnchangedShapeOp, ClipMaker);
REGISTER_OP_KERNELS(clip, ClipKernel, kClippedTypes);
REGISTER_OP_SOURCE(cuda, clip, SourceOf<ClipKernel, kClippedTypes>);
REGISTER_OP_VERSION(clip).AddCheckpoint("Let tensors give the bounds.",
                                        OpVersionDesc()
                                            .NewInput("Min", "Overrides min.")
                                            .NewInput("Max", "Overrides max."));

REGISTER_OPERATOR(pow, UnchangedShapeOp, PowMaker);
REGISTER_OP_KERNELS(pow, PowKernel, kRaisedTypes);
REGISTER_OP_SOURCE(cuda, pow, SourceOf<PowKernel, kRaisedTypes>);

// The attribute, or the input that overrides it, as a number in the dtype of X.
Expr ParameterOf(const GradContext& ctx, const char* attr, const char* slot) {
  const Expr x = ctx.Input("X");
  const Expr number = NumberLike(x, ctx.Attr<float>(attr));
  return ctx.HasInput(slot)
             ? ReshapeLike(CastTo(ctx.Input(slot), x.dtype()), number)
             : number;
}

Expr PowSlope(const GradContext& ctx, const Expr& x) {
  const Expr factor = ParameterOf(ctx, "factor", "FactorTensor");
  const Expr lower = factor - Holds("not_equal", factor, NumberLike(x, 0));
  return factor * Apply("pow", {{"X", x}, {"FactorTensor", lower}});
}

void ScaleGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad(
      "X", [&] { return ApplyAgain(ctx, {{"X", grad}}, {{"bias", 0}}); });
  SetSummedGrad(ctx, "ScaleTensor", [&] {
    return grad * (ctx.Attr<bool>("bias_after_scale")
                       ? x
                       : x + ctx.Attr<float>("bias"));
  });
}

// An element that lies on a bound counts as clipped.
void ClipGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr out = ctx.Output("Out");
  const Expr grad = ctx.OutputGrad("Out");
  const Expr min = ParameterOf(ctx, "min", "Min");
  const Expr max = ParameterOf(ctx, "max", "Max");
  ctx.SetInputGrad("X", [&] {
    return WherePositive(out - min, WherePositive(max - out, grad));
  });
  SetSummedGrad(ctx, "Min", [&] {
    return WherePositive(Holds("less_equal", x, min), grad);
  });
  SetSummedGrad(ctx, "Max", [&] {
    return WherePositive(
        Holds("greater_equal", x, max) * Holds("greater_than", x, min), grad);
  });
}

void PowGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad("X", [&] { return grad * PowSlope(ctx, x); });
  SetSummedGrad(ctx, "FactorTensor", [&] {
    // At x = 0 the exponent's gradient is 0, so avoid log(0).
    const Expr base = x + Holds("equal", x, NumberLike(x, 0));
    return grad * ApplyAgain(ctx, {{"X", base}}) * Apply("log", base);
  });
}

REGISTER_OP_GRADIENT(scale, ScaleGradient);
REGISTER_OP_GRADIENT(clip, ClipGradient);
REGISTER_OP_GRADIENT(pow, PowGradient);

}  // namespace
}  // namespace oarlock
