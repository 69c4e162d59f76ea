#include <string>

#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class NllLossMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Logarithms of probabilities, with the classes on axis 1.")
        .OfType("T");
    AddInput("Label", "The true classes: like X, without that axis.")
        .OfType(kIndexTypes);
    AddInput("Weight", "One for each class. Without it, each is 1.")
        .OfType("T")
        .AsDispensable()
        .NoGradient();
    AddOutput("Out", "0-D, or like Label without a reduction.").OfType("T");
    AddOutput("Total_weight",
              "0-D: the sum of the labels' weights, or 0 without a reduction.")
        .OfType("T")
        .AsIntermediate()
        .NoGradient();
    AddAttr<int64_t>("ignore_index", "A label whose weight is 0.")
        .SetDefault(-100);
    AddAttr<std::string>(
        "reduction", "mean divides the sum by Total_weight, unless it is 0.")
        .SetDefault("mean")
        .InEnum({"none", "mean", "sum"});
    AddSample(
        {{"X", {4, 5}}, {"Label", {4}, {1, 0}}, {"Weight", {5}, {0.5, 1, 2}}});
    AddComment(
        "The negative log likelihood: minus X at the true class, times that "
        "class's weight.");
  }
};

class NllLossOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    OARLOCK_ENFORCE_GE(x.size(), 2,
                       errors::InvalidArgument("X must have two axes or more"));
    const DDim labels = MatchInputDim(*ctx, "Label", Spliced(x, 1, 2, {}));
    if (ctx->HasInput("Weight")) MatchInputDim(*ctx, "Weight", {x[1]});
    const bool reduces = ctx->Attr<std::string>("reduction") != "none";
    ctx->SetOutputDim("Out", reduces ? DDim{} : labels);
    ctx->SetOutputDim("Total_weight", {});
  }
};

template <typename T>
class NllLossKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const T* x = ctx.Input("X")->data<T>();
    const auto lanes = kernels::Lanes::Along(ctx.Input("X")->dims(), 1);
    const IndexReader labels(*ctx.Input("Label"));
    const T* weights = DataOrNull<T>(ctx.Input("Weight"));
    const int64_t ignored = ctx.Attr<int64_t>("ignore_index");
    const auto& reduction = ctx.Attr<std::string>("reduction");
    const bool reduces = reduction != "none";
    T* out = ctx.Output("Out")->data<T>();
    double sum = 0;
    double total = 0;
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      T loss = 0;
      if (const int64_t label = labels[lane]; label != ignored) {
        OARLOCK_ENFORCE(label >= 0 && label < lanes.size,
                        errors::OutOfRange("label %d is none of the %d classes",
                                           label, lanes.size));
        const T weight = weights == nullptr ? 1 : weights[label];
        loss = -weight * x[lanes.Start(lane) + (label * lanes.inner)];
        total += weight;
      }
      sum += loss;
      if (!reduces) out[lane] = loss;
    }
    if (reduction == "mean" && total != 0) sum /= total;
    if (reduces) *out = static_cast<T>(sum);
    *ctx.Output("Total_weight")->data<T>() =
        reduces ? static_cast<T>(total) : 0;
  }
};

void NllLossGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr label =
      Unsqueeze(CastTo(ctx.Input("Label"), DataType::kInt64), {1});
  const Expr classes = Apply("cumsum", CastTo(FullLike(x, 1), label.dtype()),
                             {{"axis", 1}, {"exclusive", true}});
  const Expr ignored = NumberLike(label, ctx.Attr<int64_t>("ignore_index"));
  const Expr is_true = Apply("logical_and", Apply("equal", classes, label),
                             Apply("not_equal", label, ignored));
  const auto& reduction = ctx.Attr<std::string>("reduction");
  Expr grad = -ctx.OutputGrad("Out");
  if (reduction == "none") grad = Unsqueeze(grad, {1});
  if (reduction == "mean") {
    const Expr total = ctx.Output("Total_weight");
    grad = grad / (total + Holds("equal", total, NumberLike(total, 0)));
  }
  if (const Expr weight = ctx.Input("Weight")) {
    grad = grad * StartingAt(weight, 1, x.dims().size());
  }
  ctx.SetInputGrad("X", CastTo(is_true, x.dtype()) * grad);
}

REGISTER_OPERATOR(nll_loss, NllLossOp, NllLossMaker);
REGISTER_OP_KERNELS(nll_loss, NllLossKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(nll_loss, NllLossGradient);

}  // namespace
}  // namespace oarlock
