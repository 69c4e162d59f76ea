// The losses that compare each prediction with a target of its own, and the
// smoothing of such targets.

#include <algorithm>
#include <cmath>
#include <string>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// Sets each element of output `slot` to `element(index)`.
template <typename T, typename Element>
void FillLosses(const ExecutionContext& ctx, std::string_view slot,
                const Element& element) {
  T* out = ctx.Output(slot)->data<T>();
  ctx.device_context<CPUDeviceContext>().ParallelFor(
      ctx.Output(slot)->numel(), /*cost=*/32, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          out[i] = static_cast<T>(element(i));
        }
      });
}

class PointwiseLossOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const char* first = ctx->HasInput("X") ? "X" : "Predicted";
    DDim dims = ctx->GetInputDim(first);
    for (const char* slot : {"Label", "Labels", "Y", "pos_weight"}) {
      if (ctx->HasInput(slot)) dims = MatchInputDim(*ctx, slot, dims);
    }
    for (const char* slot : {"Out", "Loss", "Residual"}) {
      if (!ctx->HasOutput(slot)) continue;
      ctx->SetOutputDim(slot, dims);
      ctx->ShareLoD(first, slot);
    }
  }
};

class SigmoidCrossEntropyMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Logits.").OfType("T");
    AddInput("Label", "Probabilities, like X.").OfType("T").NoGradient();
    AddInput("pos_weight", "Like X. It multiplies softplus(-X).")
        .OfType("T")
        .AsDispensable()
        .NoGradient();
    AddOutput("Out", "The losses.").OfType("T");
    AddAttr<bool>("normalize",
                  "Whether to divide by how many labels are not ignored.")
        .SetDefault(false);
    AddAttr<int>("ignore_index", "A label whose loss is 0.").SetDefault(-100);
    AddAttr<bool>("weighs_tail_only",
                  "Whether pos_weight multiplies only softplus(-abs(X)), as in "
                  "Paddle 2.")
        .SetDefault(false);
    AddComment(
        "The binary cross entropy of sigmoid(X): (1 - Label) * X + "
        "softplus(-X).");
  }
};

// How near to `ignore_index` a label is left out of the count, and the least
// that the count may be.
constexpr double kIgnoredWithin = 1e-6;
constexpr double kLeastLabelCount = 1e-5;

template <typename T>
class SigmoidCrossEntropyKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("X")->data<T>();
    const T* label = ctx.Input("Label")->data<T>();
    const T* weights = DataOrNull<T>(ctx.Input("pos_weight"));
    const double ignored = ctx.Attr<int>("ignore_index");
    const bool is_tail_only = ctx.Attr<bool>("weighs_tail_only");
    double divisor = 1;
    if (ctx.Attr<bool>("normalize")) {
      const auto count = std::count_if(
          label, label + ctx.Input("Label")->numel(),
          [&](T y) { return std::abs(y - ignored) > kIgnoredWithin; });
      divisor = std::max(static_cast<double>(count), kLeastLabelCount);
    }
    FillLosses<T>(ctx, "Out", [&](int64_t i) -> double {
      if (std::trunc(label[i]) == ignored) return 0;
      const double logit = x[i];
      const double weight = weights == nullptr ? 1 : weights[i];
      const double ramp = std::max(-logit, 0.0) * (is_tail_only ? 1 : weight);
      const double tail = std::log1p(std::exp(-std::abs(x[i])));
      return (((1.0 - label[i]) * logit) + ramp + (weight * tail)) / divisor;
    });
  }
};

void SigmoidCrossEntropyGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr label = ctx.Input("Label");
  const Expr ignored = NumberLike(label, ctx.Attr<int>("ignore_index"));
  Expr slope = Apply("sigmoid", x) - label;
  if (const Expr weight = ctx.Input("pos_weight")) {
    const Expr fall =
        ctx.Attr<bool>("weighs_tail_only")
            ? Apply("sign", x) * Apply("sigmoid", -Apply("abs", x))
            : Apply("sigmoid", -x);
    slope = slope - ((weight - 1) * fall);
  }
  if (ctx.Attr<bool>("normalize")) {
    const Expr counted = Holds("greater_than", Apply("abs", label - ignored),
                               NumberLike(label, kIgnoredWithin));
    const Expr least = NumberLike(label, kLeastLabelCount);
    slope = slope / Apply("elementwise_max", SumLike(counted, least), least);
  }
  ctx.SetInputGrad(
      "X", WherePositive(Holds("not_equal", Apply("trunc", label), ignored),
                         slope * ctx.OutputGrad("Out")));
}

REGISTER_OPERATOR(sigmoid_cross_entropy_with_logits, PointwiseLossOp,
                  SigmoidCrossEntropyMaker);
REGISTER_OP_KERNELS(sigmoid_cross_entropy_with_logits,
                    SigmoidCrossEntropyKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(sigmoid_cross_entropy_with_logits,
                     SigmoidCrossEntropyGradient);

class BceLossMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Probabilities, from 0 to 1.").OfType("T");
    AddInput("Label", "The true ones, like X.").OfType("T").NoGradient();
    AddOutput("Out", "The losses.").OfType("T");
    AddSample({{"X", {4, 5}, {0.25, 0.5, 0.875}}, {"Label", {4, 5}}});
    AddComment(
        "Binary cross entropy: -Label * log(X) - (1 - Label) * log(1 - X), "
        "where a logarithm is at least -100.");
  }
};

template <typename T>
class BceLossKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("X")->data<T>();
    const T* label = ctx.Input("Label")->data<T>();
    for (int64_t i = 0; i < ctx.Input("X")->numel(); ++i) {
      OARLOCK_ENFORCE(
          x[i] >= 0 && x[i] <= 1,
          errors::InvalidArgument("X must be from 0 to 1, but has %s", x[i]));
    }
    FillLosses<T>(ctx, "Out", [&](int64_t i) {
      constexpr T kLeast = -100;
      return ((label[i] - 1) * std::max(std::log1p(-x[i]), kLeast)) -
             (label[i] * std::max(std::log(x[i]), kLeast));
    });
  }
};

REGISTER_OPERATOR(bce_loss, PointwiseLossOp, BceLossMaker);
REGISTER_OP_KERNELS(bce_loss, BceLossKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(bce_loss, [](const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr variance =
      Apply("elementwise_max", (1 - x) * x, NumberLike(x, 1e-12));
  ctx.SetInputGrad("X",
                   ctx.OutputGrad("Out") * (x - ctx.Input("Label")) / variance);
});

class LogLossMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Predicted", "Probabilities.").OfType("T");
    AddInput("Labels", "The true ones, like those.").OfType("T").NoGradient();
    AddOutput("Loss", "The losses.").OfType("T");
    AddAttr<float>("epsilon", "Keeps the logarithms finite.");
    AddSample({{"Predicted", {4, 1}, {0.25, 0.5, 0.875}}, {"Labels", {4, 1}}},
              {{"epsilon", 0.0625}});
    AddComment(
        "-Labels * log(Predicted + epsilon) - (1 - Labels) * log(1 - Predicted "
        "+ epsilon).");
  }
};

template <typename T>
class LogLossKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("Predicted")->data<T>();
    const T* label = ctx.Input("Labels")->data<T>();
    const T epsilon = ctx.Attr<float>("epsilon");
    FillLosses<T>(ctx, "Loss", [&](int64_t i) {
      return ((label[i] - 1) * std::log(1 - x[i] + epsilon)) -
             (label[i] * std::log(x[i] + epsilon));
    });
  }
};

REGISTER_OPERATOR(log_loss, PointwiseLossOp, LogLossMaker);
REGISTER_OP_KERNELS(log_loss, LogLossKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(log_loss, [](const GradContext& ctx) {
  const Expr x = ctx.Input("Predicted");
  const Expr label = ctx.Input("Labels");
  const float epsilon = ctx.Attr<float>("epsilon");
  const Expr slope =
      ((1 - label) / (1 - x + epsilon)) - (label / (x + epsilon));
  ctx.SetInputGrad("Predicted", ctx.OutputGrad("Loss") * slope);
});

class HuberLossMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Predictions.").OfType("T");
    AddInput("Y", "Targets, like X.").OfType("T");
    AddOutput("Out", "The losses.").OfType("T");
    AddOutput("Residual", "Y - X.").OfType("T").AsIntermediate();
    AddAttr<float>("delta", "The steepest slope.").EqualGreaterThan(0);
    AddSample({{"X", {4, 5}}, {"Y", {4, 5}}}, {{"delta", 0.5}});
    AddComment(
        "Half the square of Y - X up to a distance of delta, and a straight "
        "line from there.");
  }
};

template <typename T>
class HuberLossKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("X")->data<T>();
    const T* y = ctx.Input("Y")->data<T>();
    T* residual = ctx.Output("Residual")->data<T>();
    const T delta = ctx.Attr<float>("delta");
    FillLosses<T>(ctx, "Out", [&](int64_t i) {
      residual[i] = y[i] - x[i];
      const T distance = std::abs(residual[i]);
      return distance <= delta ? distance * distance / 2
                               : delta * (distance - (delta / 2));
    });
  }
};

REGISTER_OPERATOR(huber_loss, PointwiseLossOp, HuberLossMaker);
REGISTER_OP_KERNELS(huber_loss, HuberLossKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(huber_loss, [](const GradContext& ctx) {
  const float delta = ctx.Attr<float>("delta");
  Expr grad = ctx.OutputGrad("Out") * Apply("clip", ctx.Output("Residual"),
                                            {{"min", -delta}, {"max", delta}});
  if (ctx.HasOutputGrad("Residual")) grad = grad + ctx.OutputGrad("Residual");
  ctx.SetInputGrad("X", -grad);
  ctx.SetInputGrad("Y", grad);
});

class KlDivLossMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Logarithms of probabilities.").OfType("T");
    AddInput("Target", "The true probabilities, like X.")
        .OfType("T")
        .NoGradient();
    AddOutput("Loss", "0-D, or like X without a reduction.").OfType("T");
    AddAttr<std::string>("reduction",
                         "batchmean divides the sum by the first size of X.")
        .SetDefault("mean")
        .InEnum({"none", "batchmean", "mean", "sum"});
    AddAttr<bool>("log_target", "Whether Target holds logarithms too.")
        .SetDefault(false);
    AddComment(
        "The Kullback-Leibler divergence: Target * (log(Target) - X), and 0 "
        "where Target is not positive.");
  }
};

class KlDivLossOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = MatchInputDim(*ctx, "Target", ctx->GetInputDim("X"));
    const bool reduces = ctx->Attr<std::string>("reduction") != "none";
    ctx->SetOutputDim("Loss", reduces ? DDim{} : dims);
  }
};

template <typename T>
class KlDivLossKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const DDim& dims = ctx.Input("X")->dims();
    const int64_t count = dims.numel();
    const auto term = [x = ctx.Input("X")->data<T>(),
                       target = ctx.Input("Target")->data<T>(),
                       is_log = ctx.Attr<bool>("log_target")](int64_t i) -> T {
      if (is_log) return std::exp(target[i]) * (target[i] - x[i]);
      return target[i] <= 0 ? 0 : target[i] * (std::log(target[i]) - x[i]);
    };
    const auto& reduction = ctx.Attr<std::string>("reduction");
    if (reduction == "none") {
      FillLosses<T>(ctx, "Loss", term);
      return;
    }
    double loss = 0;
    for (int64_t i = 0; i < count; ++i) loss += term(i);
    if (reduction == "mean") loss /= static_cast<double>(count);
    if (reduction == "batchmean" && !dims.empty() && dims[0] > 0) {
      loss /= static_cast<double>(dims[0]);
    }
    *ctx.Output("Loss")->data<T>() = static_cast<T>(loss);
  }
};

REGISTER_OPERATOR(kldiv_loss, KlDivLossOp, KlDivLossMaker);
REGISTER_OP_KERNELS(kldiv_loss, KlDivLossKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(kldiv_loss, [](const GradContext& ctx) {
  const Expr target = ctx.Input("Target");
  const auto& reduction = ctx.Attr<std::string>("reduction");
  Expr grad = ctx.OutputGrad("Loss");
  if (reduction == "mean") grad = grad / CountRatio(target, grad);
  if (reduction == "batchmean" && !target.dims().empty()) {
    grad = grad / SumAlong(FullLike(target, 1), 0);
  }
  ctx.SetInputGrad(
      "X",
      -grad * Apply(ctx.Attr<bool>("log_target") ? "exp" : "relu", target));
});

class LabelSmoothMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Probabilities, with the classes on the last axis.")
        .OfType("T");
    AddInput("PriorDist", "One for each class. Without it, all are equal.")
        .OfType("T")
        .AsDispensable()
        .NoGradient();
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<float>("epsilon", "The share of the prior.").SetDefault(0);
    AddSample({{"X", {4, 5}}, {"PriorDist", {1, 5}}}, {{"epsilon", 0.25}});
    AddComment("(1 - epsilon) * X + epsilon * PriorDist.");
  }
};

class LabelSmoothOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    OARLOCK_ENFORCE(!x.empty(), errors::InvalidArgument("X must have an axis"));
    if (ctx->HasInput("PriorDist")) {
      const Dim classes = x[x.size() - 1];
      const Dim count = ctx->GetInputDim("PriorDist").numel();
      OARLOCK_ENFORCE(
          !classes.is_known() || !count.is_known() || count == classes,
          errors::InvalidArgument("PriorDist has %s elements for %s classes",
                                  count, classes));
    }
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class LabelSmoothKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const DDim& dims = ctx.Input("X")->dims();
    const int64_t classes = dims[dims.size() - 1];
    const T* x = ctx.Input("X")->data<T>();
    const T* prior = DataOrNull<T>(ctx.Input("PriorDist"));
    const T epsilon = ctx.Attr<float>("epsilon");
    FillLosses<T>(ctx, "Out", [&](int64_t i) {
      const T share =
          prior == nullptr ? 1 / static_cast<T>(classes) : prior[i % classes];
      return ((1 - epsilon) * x[i]) + (epsilon * share);
    });
  }
};

REGISTER_OPERATOR(label_smooth, LabelSmoothOp, LabelSmoothMaker);
REGISTER_OP_KERNELS(label_smooth, LabelSmoothKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(label_smooth, [](const GradContext& ctx) {
  ctx.SetInputGrad("X",
                   ctx.OutputGrad("Out") * (1.0 - ctx.Attr<float>("epsilon")));
});

}  // namespace
}  // namespace oarlock
