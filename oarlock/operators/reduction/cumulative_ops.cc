// Running sums and products.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kAccumulatedTypes =
    kWideFloatTypes | kIndexTypes | kTypes<uint64_t>;

class CumulativeOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void Declare(DataTypeSet dtypes, const char* axis, const char* comment) {
    AddTypeVar("T", dtypes);
    AddInput("X", "The operands.").OfType("T");
    DeclareIntInput(this, "AxisTensor", axis);
    AddOutput("Out", "The result up to each element.").OfType("T");
    AddAttr<int>(axis, "The axis to run along.").SetDefault(-1);
    AddAttr<bool>("flatten", "Whether X is made 1-D first.").SetDefault(false);
    AddAttr<bool>("exclusive",
                  "Whether each result leaves its own element out.")
        .SetDefault(false);
    AddAttr<bool>("reverse", "Whether to run from the end.").SetDefault(false);
    AddComment(comment);
  }
};

struct CumsumMaker : CumulativeOpMaker {
  void Make() override {
    Declare(kAccumulatedTypes, "axis",
            "Running sums along an axis. Integers wrap.");
  }
};

struct CumprodMaker : CumulativeOpMaker {
  void Make() override {
    Declare(kAccumulatedTypes, "dim",
            "Running products along an axis. Integers wrap.");
  }
};

struct LogCumSumExpMaker : CumulativeOpMaker {
  void Make() override {
    Declare(kWideFloatTypes, "axis",
            "log(cumsum(exp(X))) along an axis, without overflow.");
  }
};

const char* AxisAttr(const OpContext& ctx) {
  return ctx.HasAttr("dim") ? "dim" : "axis";
}

class CumulativeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const auto axis = IntArgument(*ctx, "AxisTensor", AxisAttr(*ctx)).value();
    if (ctx->Attr<bool>("flatten")) {
      ctx->SetOutputDim("Out", {x.numel()});
      return;
    }
    if (axis) kernels::Lanes::Along(x, *axis);
    ctx->SetOutputDim("Out", x);
    ctx->ShareLoD("X", "Out");
  }
};

struct RunningSum : std::plus<> {
  static constexpr int kIdentity = 0;
};

struct RunningProduct : std::multiplies<> {
  static constexpr int kIdentity = 1;
};

struct RunningLogSumExp {
  static constexpr double kIdentity = -std::numeric_limits<double>::infinity();

  double operator()(double a, double b) const {
    // Subtracting equal infinities would give NaN.
    if (a == b && std::isinf(a)) return a;
    return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }
};

template <typename T, typename Operation>
class CumulativeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const kernels::Lanes lanes =
        ctx.Attr<bool>("flatten")
            ? kernels::Lanes::Flat(x->dims())
            : kernels::Lanes::Along(
                  x->dims(), IntArgument(ctx, "AxisTensor", AxisAttr(ctx)));
    const bool is_exclusive = ctx.Attr<bool>("exclusive");
    const bool is_reversed = ctx.Attr<bool>("reverse");
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      const T* from = x->data<T>();
      T* to = out->data<T>();
      cpu->ParallelFor(
          lanes.count(), lanes.size, [&](int64_t begin, int64_t end) {
            for (int64_t lane = begin; lane < end; ++lane) {
              const int64_t start = lanes.Start(lane);
              kernels::Accumulator<T> total = Operation::kIdentity;
              for (int64_t i = 0; i < lanes.size; ++i) {
                const int64_t at =
                    start +
                    ((is_reversed ? lanes.size - 1 - i : i) * lanes.inner);
                const auto next =
                    Operation()(total, static_cast<decltype(total)>(from[at]));
                to[at] = static_cast<T>(is_exclusive ? total : next);
                total = next;
              }
            }
          });
    };
  }
};

template <typename T>
using CumsumKernel = CumulativeKernel<T, RunningSum>;
template <typename T>
using CumprodKernel = CumulativeKernel<T, RunningProduct>;
template <typename T>
using LogCumSumExpKernel = CumulativeKernel<T, RunningLogSumExp>;

REGISTER_OPERATOR(cumsum, CumulativeOp, CumsumMaker);
REGISTER_OP_KERNELS(cumsum, CumsumKernel, kAccumulatedTypes);
REGISTER_OP_VERSION(cumsum).AddCheckpoint(
    "Let it run over all elements.",
    OpVersionDesc().NewAttr("flatten", "Makes X 1-D first.", false));
REGISTER_OPERATOR(cumprod, CumulativeOp, CumprodMaker);
REGISTER_OP_KERNELS(cumprod, CumprodKernel, kAccumulatedTypes);
REGISTER_OPERATOR(logcumsumexp, CumulativeOp, LogCumSumExpMaker);
REGISTER_OP_KERNELS(logcumsumexp, LogCumSumExpKernel, kWideFloatTypes);

void CumsumGradient(const GradContext& ctx) {
  const Expr sums = ApplyAgain(ctx, {{"X", ctx.OutputGrad("Out")}},
                               {{"reverse", !ctx.Attr<bool>("reverse")}});
  ctx.SetInputGrad("X", ctx.Attr<bool>("flatten")
                            ? ReshapeLike(sums, ctx.Input("X"))
                            : sums);
}
REGISTER_OP_GRADIENT(cumsum, CumsumGradient);

// A factor's gradient sums the later products, divided by that factor. The
// first zero instead gets what those products would be without it.
void CumprodGradient(const GradContext& ctx) {
  const Expr x =
      ctx.Attr<bool>("flatten") ? AsVector(ctx.Input("X")) : ctx.Input("X");
  const bool reverse = ctx.Attr<bool>("reverse");
  const auto sums = [&](const Expr& terms, bool from_end, bool exclusive) {
    return Apply(
        "cumsum", {{"X", terms}, {"AxisTensor", ctx.Input("AxisTensor")}},
        {{"axis", ctx.Attr<bool>("flatten") ? 0 : ctx.Attr<int>("dim")},
         {"reverse", from_end},
         {"exclusive", exclusive}});
  };
  const auto later = [&](const Expr& products) {
    return sums(ctx.OutputGrad("Out") * products, !reverse,
                ctx.Attr<bool>("exclusive"));
  };
  const Expr zeros = Holds("equal", x, NumberLike(x, 0));
  const Expr first =
      zeros * Holds("equal", sums(zeros, reverse, false), NumberLike(x, 1));
  const Expr grad = (later(ctx.Output("Out")) / (x + zeros)) +
                    (first * later(ApplyAgain(ctx, {{"X", x + first}})));
  ctx.SetInputGrad("X", ReshapeLike(grad, ctx.Input("X")));
}
REGISTER_OP_GRADIENT(cumprod, CumprodGradient);

}  // namespace
}  // namespace oarlock
