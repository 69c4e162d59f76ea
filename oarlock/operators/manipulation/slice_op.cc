#include <algorithm>

#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

constexpr IntListArgument kStarts = {"StartsTensor", "StartsTensorList",
                                     "starts"};
constexpr IntListArgument kEnds = {"EndsTensor", "EndsTensorList", "ends"};

class SliceOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "Any tensor.").OfType("T");
    AddOutput("Out", "The window.").OfType("T");
    AddAttr<std::vector<int>>("axes", "The axes to cut.");
    kStarts.Declare(this, "the first index on each of `axes`");
    kEnds.Declare(this, "the index past the last on each of `axes`");
    AddAttr<std::vector<int>>("decrease_axis",
                              "Axes to remove, which must be left with size 1.")
        .SetDefault({});
    AddSample({{"Input", {4, 5}}}, {{"axes", 1}, {"starts", 1}, {"ends", -1}});
    AddComment(
        "Cuts a window out of a tensor. A negative index counts from the end, "
        "and one beyond either end stops there. On an axis that is removed, "
        "-1 to 0 means the last element. Removing every axis leaves a 0-D "
        "tensor.");
  }
};

int64_t Position(int64_t index, int64_t size) {
  return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
}

Dim Length(const SymbolicInt& start, const SymbolicInt& end, Dim size) {
  if (start.value() == 0 &&
      (SameSize(end.dim(), size) || end.dim().min() >= size.max())) {
    return size;
  }
  if (!start.value() || !end.value()) return {};
  const auto length_in = [&](int64_t n) {
    return std::max<int64_t>(
        Position(*end.value(), n) - Position(*start.value(), n), 0);
  };
  // Counted from the same end, the length never falls as the size grows.
  const bool is_monotonic = (*start.value() < 0) == (*end.value() < 0);
  const int64_t least = length_in(size.min());
  return size.is_known() || (is_monotonic && least == length_in(size.max()))
             ? Dim(least)
             : Dim();
}

// The window before any axis is removed.
struct Window {
  Window(const OpContext& ctx, const DDim& input,
         const std::optional<IntList>& starts,
         const std::optional<IntList>& ends)
      : dims(input),
        cut(ReadAxisSet(ctx, "axes", input)),
        removed(ReadAxisSet(ctx, "decrease_axis", input)) {
    const auto& axes = ctx.Attr<std::vector<int>>("axes");
    const IntList from = starts.value_or(IntList(axes.size()));
    const IntList to = ends.value_or(IntList(axes.size()));
    OARLOCK_ENFORCE(
        from.size() == axes.size() && to.size() == axes.size(),
        errors::InvalidArgument("there are %d axes, but %d starts and %d ends",
                                axes.size(), from.size(), to.size()));
    for (size_t i = 0; i < axes.size(); ++i) {
      const int axis = input.Axis(axes[i]);
      // Exporters write x[i] as i to i + 1, also where i turns out to be -1.
      const bool is_last =
          removed[axis] && from[i].value() == -1 && to[i].value() == 0;
      dims[axis] = Length(
          from[i], is_last ? SymbolicInt(Dim::kUnbounded) : to[i], input[axis]);
      corner[axis] = from[i].value() && input[axis].is_known()
                         ? Position(*from[i].value(), input[axis])
                         : -1;
    }
  }

  DDim dims;
  // The index of its first element on each axis, or -1 if unknown.
  Strides corner{};
  AxisSet cut;
  AxisSet removed;
};

class SliceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim input = ctx->GetInputDim("Input");
    const Window window(*ctx, input, kStarts.Read(*ctx), kEnds.Read(*ctx));
    DDim out;
    for (int axis = 0; axis < input.size(); ++axis) {
      const Dim size = window.dims[axis];
      if (!window.removed[axis]) out.push_back(size);
      OARLOCK_ENFORCE(
          !window.removed[axis] || Compatible(size, 1),
          errors::InvalidArgument(
              "axis %d is left with size %s, so it cannot be removed", axis,
              size));
    }
    ctx->SetOutputDim("Out", out);
    if (!window.cut[0] && !window.removed[0]) ctx->ShareLoD("Input", "Out");

    if (ctx->IsRuntime() || input.size() != 1) return;
    const int64_t first = window.corner[0];
    const int64_t count = window.dims[0];
    const std::optional<IntList> ints = ctx->GetInputInts("Input");
    if (ints && first >= 0 && count >= 0) {
      const auto begin = ints->begin() + first;
      ctx->SetOutputInts("Out", {begin, begin + count});
    }
  }
};

class SliceKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Window window(ctx, input->dims(), kStarts.Read(ctx), kEnds.Read(ctx));
    StridedView view = {input, window.dims, input->strides()};
    for (int axis = 0; axis < view.dims.size(); ++axis) {
      view.offset += window.corner[axis] * view.strides[axis];
    }
    return PrepareCopy(ctx, view, ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(slice, SliceOp, SliceOpMaker);
REGISTER_OP_KERNELS(slice, AnyDevice<SliceKernel>::Kernel, kEveryType);

void SliceGradient(const GradContext& ctx) {
  ExprInputs inputs = ctx.Inputs();
  inputs.front().second = FullLike(ctx.Input("Input"), 0);
  inputs.emplace_back("ValueTensor", ctx.OutputGrad("Out"));
  AttributeMap attrs = ctx.Attrs();
  attrs["decrease_axes"] = attrs.extract("decrease_axis").mapped();
  ctx.SetInputGrad("Input", Apply("set_value", inputs, attrs));
}
REGISTER_OP_GRADIENT(slice, SliceGradient);

}  // namespace
}  // namespace oarlock
