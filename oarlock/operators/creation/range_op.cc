#include <algorithm>
#include <cmath>
#include <optional>

#include "oarlock/kernels/progressions.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

class RangeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kNumberTypes);
    RefuseTypes(kTypes<uint64_t>,
                "The bounds decide a shape, and shapes are computed in int64.");
    AddInput("Start", "One element: the first value.")
        .OfType("T")
        .DecidesShape();
    AddInput("End", "One element: the limit, which is left out.")
        .OfType("T")
        .DecidesShape();
    AddInput("Step", "One element: the delta from each value to the next.")
        .OfType("T")
        .DecidesShape();
    AddOutput("Out", "The values.").OfType("T");
    AddComment(
        "Counts from Start toward End. The result is empty if Step leads away "
        "from End.");
  }
};

Error ZeroStep() {
  return errors::InvalidArgument("Step, the delta between values, is 0");
}

Error TooLong(Scalar start, Scalar end, Scalar step) {
  return errors::OutOfRange(
      "the number of values from %s to %s by %s overflows 64 bits", start, end,
      step);
}

Dim IntegerCount(const InferShapeContext& ctx) {
  const std::optional<int64_t> start = ReadInt(ctx, "Start").value();
  const SymbolicInt limit = ReadInt(ctx, "End");
  const std::optional<int64_t> end = limit.value();
  const std::optional<int64_t> step = ReadInt(ctx, "Step").value();
  OARLOCK_ENFORCE(step != 0, ZeroStep());
  if (!end && start == 0 && step == 1) return limit.dim();
  if (!start || !end || !step) return {};
  if (*step > 0 ? *start >= *end : *start <= *end) return 0;
  const __int128_t count =
      ((__int128_t{*end} - *start - (*step > 0 ? 1 : -1)) / *step) + 1;
  OARLOCK_ENFORCE(count <= INT64_MAX, TooLong(*start, *end, *step));
  return static_cast<int64_t>(count);
}

std::optional<double> ReadFloat(const InferShapeContext& ctx,
                                std::string_view slot) {
  CheckOneElement(ctx, slot);
  const Tensor* tensor = ctx.GetInputValue(slot);
  if (tensor == nullptr) return std::nullopt;
  const auto value = tensor->at(0).To<double>();
  OARLOCK_ENFORCE(
      std::isfinite(value),
      errors::InvalidArgument("%s must be finite, but is %s", slot, value));
  return value;
}

Dim FloatCount(const InferShapeContext& ctx) {
  const std::optional<double> start = ReadFloat(ctx, "Start");
  const std::optional<double> end = ReadFloat(ctx, "End");
  const std::optional<double> step = ReadFloat(ctx, "Step");
  OARLOCK_ENFORCE(step != 0.0, ZeroStep());
  if (!start || !end || !step) return {};
  if (*step > 0 ? *start >= *end : *start <= *end) return 0;
  double steps = std::isfinite(*end - *start)
                     ? (*end - *start) / *step
                     : (*end / *step) - (*start / *step);
  OARLOCK_ENFORCE(steps < 0x1p63, TooLong(*start, *end, *step));
  // Counts in the inputs' precision, or 0 to 0.3f by 0.1f would include End.
  // Past 2^24, a float would lose whole steps.
  if (ctx.GetInputDataType("Step") != DataType::kFloat64 && steps < 0x1p24) {
    steps = static_cast<float>(steps);
  }
  return std::max<int64_t>(static_cast<int64_t>(std::ceil(steps)), 1);
}

class RangeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool is_float = kFloatTypes.contains(ctx->GetInputDataType("Step"));
    ctx->SetOutputDim("Out",
                      {is_float ? FloatCount(*ctx) : IntegerCount(*ctx)});
  }
};

template <typename Device, typename T>
class RangeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* start = ctx.Input("Start");
    const Tensor* step = ctx.Input("Step");
    Tensor* out = ctx.Output("Out");
    return [=, count = out->numel(), device = &ctx.device_context<Device>()] {
      kernels::ForEachIndex(
          *device, count,
          kernels::RangeElement<T>{*start->data<T>(), *step->data<T>(),
                                   out->data<T>()});
    };
  }
};

void RangeGradient(const GradContext& ctx) {
  Expr grad = ctx.OutputGrad("Out");
  SetSummedGrad(ctx, "Start", [&] { return grad; });
  SetSummedGrad(ctx, "Step", [&] { return grad * PositionsLike(grad); });
  ctx.SetInputGrad("End", Expr());
}

REGISTER_OPERATOR(range, RangeOp, RangeOpMaker);
REGISTER_OP_GRADIENT(range, RangeGradient);
REGISTER_OP_KERNELS(range, RangeKernel, kNumberTypes);

}  // namespace
}  // namespace oarlock
