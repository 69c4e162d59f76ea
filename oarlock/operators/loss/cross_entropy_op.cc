#include <algorithm>
#include <cmath>

#include "oarlock/kernels/cpu/reduce/softmax.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr double kLeastLogarithm = -1e20;

class CrossEntropyMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Logits", "A score for each class, along the axis.").OfType("T");
    AddInput("Label",
             "The true classes, with the axis left out or of size 1. If "
             "`soft_label`, probabilities like Logits.")
        .OfType(kWideFloatTypes | kIndexTypes);
    AddOutput("Loss", "Like Logits, with size 1 on the axis.").OfType("T");
    AddOutput("Softmax", "The probabilities.").OfType("T").AsIntermediate();
    AddAttr<int>("axis", "Where the classes are.").SetDefault(-1);
    AddAttr<bool>("soft_label", "Whether Label holds probabilities.")
        .SetDefault(false);
    AddAttr<int>("ignore_index", "A label whose loss is 0.").SetDefault(-100);
    AddAttr<bool>("use_softmax",
                  "If not, Logits holds the probabilities, and the logarithm "
                  "of 0 counts as -1e20.")
        .SetDefault(true);
    AddSample({{"Logits", {4, 5}}, {"Label", {4, 1}, {1, 0}}});
    AddComment(
        "Minus the logarithm of the probability that softmax gives the true "
        "class.");
  }
};

class CrossEntropyOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim logits = ctx->GetInputDim("Logits");
    const int axis = logits.Axis(ctx->Attr<int>("axis"));
    const DDim loss = Spliced(logits, axis, axis + 1, {1});
    OARLOCK_ENFORCE(logits[axis] != 0,
                    errors::InvalidArgument("there are no classes"));
    if (ctx->Attr<bool>("soft_label")) {
      MatchInputDim(*ctx, "Label", logits);
    } else {
      const bool has_axis = ctx->GetInputDim("Label").size() == logits.size();
      MatchInputDim(*ctx, "Label",
                    has_axis ? loss : Spliced(logits, axis, axis + 1, {}));
    }
    ctx->SetOutputDim("Loss", loss);
    ctx->SetOutputDim("Softmax", logits);
  }
};

template <typename T>
class CrossEntropyKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* logits = ctx.Input("Logits");
    return
        [logits, label = ctx.Input("Label"), loss = ctx.Output("Loss"),
         softmax = ctx.Output("Softmax"),
         lanes = kernels::Lanes::Along(logits->dims(), ctx.Attr<int>("axis")),
         is_soft = ctx.Attr<bool>("soft_label"),
         uses_softmax = ctx.Attr<bool>("use_softmax"),
         ignored = ctx.Attr<int>("ignore_index"),
         cpu = &ctx.device_context<CPUDeviceContext>()] {
          T* logs = softmax->data<T>();
          const T* scores = logits->data<T>();
          if (uses_softmax) {
            kernels::LogSoftmax(*cpu, lanes.outer, lanes.size, lanes.inner,
                                scores, logs);
          } else {
            std::transform(scores, scores + logits->numel(), logs, [](T p) {
              return std::max(std::log(p), static_cast<T>(kLeastLogarithm));
            });
          }
          for (int64_t lane = 0; lane < lanes.count(); ++lane) {
            loss->data<T>()[lane] =
                is_soft ? SoftLoss(*label, logs, lanes, lane)
                        : HardLoss(label->at(lane), ignored, logs, lanes, lane);
          }
          if (uses_softmax) {
            kernels::Softmax(*cpu, lanes.outer, lanes.size, lanes.inner, scores,
                             logs);
          } else {
            std::copy_n(scores, logits->numel(), logs);
          }
        };
  }

 private:
  static T SoftLoss(const Tensor& label, const T* logs,
                    const kernels::Lanes& lanes, int64_t lane) {
    double sum = 0;
    for (int64_t i = 0, at = lanes.Start(lane); i < lanes.size;
         ++i, at += lanes.inner) {
      // Skips classes of probability 0, whose logit may be -inf.
      if (const auto share = label.at(at).To<double>(); share != 0) {
        sum -= share * logs[at];
      }
    }
    return static_cast<T>(sum);
  }

  static T HardLoss(const Scalar& label, int ignored, const T* logs,
                    const kernels::Lanes& lanes, int64_t lane) {
    const auto number = label.To<double>();
    if (number == ignored) return 0;
    OARLOCK_ENFORCE(number >= 0 && number < static_cast<double>(lanes.size) &&
                        number == std::trunc(number),
                    errors::OutOfRange("label %s is none of the %d classes",
                                       label, lanes.size));
    return -logs[lanes.Start(lane) + (label.To<int64_t>() * lanes.inner)];
  }
};

class CrossEntropyGrad : public GradOpMaker {
 public:
  void Make(const GradContext& ctx) const override {
    const int axis = ctx.Attr<int>("axis");
    const Expr softmax = ctx.Output("Softmax");
    const Expr grad = ctx.OutputGrad("Loss");
    const bool is_soft = ctx.Attr<bool>("soft_label");
    const Expr shares =
        is_soft ? CastTo(ctx.Input("Label"), grad.dtype()) : OneHot(ctx, axis);
    if (!ctx.Attr<bool>("use_softmax")) {
      MakeForProbabilities(ctx, shares);
      return;
    }
    Expr logits_grad = ((softmax * SumAlong(shares, axis)) - shares) * grad;
    if (ctx.HasOutputGrad("Softmax")) {
      const Expr weighted = ctx.OutputGrad("Softmax") * softmax;
      logits_grad =
          logits_grad + weighted - (softmax * SumAlong(weighted, axis));
    }
    ctx.SetInputGrad("Logits", logits_grad);
    ctx.SetInputGrad("Label", [&] {
      return is_soft ? -grad * Apply("log_softmax", ctx.Input("Logits"),
                                     {{"axis", axis}})
                     : Expr();
    });
  }

 private:
  static void MakeForProbabilities(const GradContext& ctx, const Expr& shares) {
    const Expr given = ctx.Input("Logits");
    const Expr grad = ctx.OutputGrad("Loss");
    // A class that has neither a share nor a probability adds nothing.
    const Expr zero = NumberLike(given, 0);
    const Expr is_absent =
        Holds("equal", shares, zero) * Holds("equal", given, zero);
    Expr given_grad = -grad * shares / (given + is_absent);
    if (ctx.HasOutputGrad("Softmax")) {
      given_grad = given_grad + ctx.OutputGrad("Softmax");
    }
    ctx.SetInputGrad("Logits", given_grad);
    ctx.SetInputGrad("Label", [&] {
      return ctx.Attr<bool>("soft_label")
                 ? -grad * Apply("elementwise_max", Apply("log", given),
                                 NumberLike(given, kLeastLogarithm))
                 : Expr();
    });
  }

  // All zeros for a label that is ignored.
  static Expr OneHot(const GradContext& ctx, int axis) {
    const Expr logits = ctx.Input("Logits");
    Expr label = CastTo(ctx.Input("Label"), logits.dtype());
    if (label.dims().size() < logits.dims().size()) {
      label = Unsqueeze(label, {axis});
    }
    const Expr classes = Apply("cumsum", FullLike(logits, 1),
                               {{"axis", axis}, {"exclusive", true}});
    return Holds("equal", classes, label) *
           Holds("not_equal", label,
                 NumberLike(label, ctx.Attr<int>("ignore_index")));
  }
};

REGISTER_OPERATOR(softmax_with_cross_entropy, CrossEntropyOp, CrossEntropyMaker,
                  CrossEntropyGrad);
REGISTER_OP_KERNELS(softmax_with_cross_entropy, CrossEntropyKernel,
                    kWideFloatTypes);

}  // namespace
}  // namespace oarlock
