// The operators that read or write x[start:end:step, ...].

#include <algorithm>
#include <array>
#include <vector>

#include "oarlock/kernels/cpu/movement/strided_rows.h"
#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/indexing/scatterer.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

constexpr IntListArgument kAxes = {"AxesTensor", "", "axes"};
constexpr IntListArgument kStarts = {"StartsTensor", "StartsTensorList",
                                     "starts"};
constexpr IntListArgument kEnds = {"EndsTensor", "EndsTensorList", "ends"};
constexpr IntListArgument kStrides = {"StridesTensor", "StridesTensorList",
                                      "strides"};
constexpr IntListArgument kSteps = {"StepsTensor", "StepsTensorList", "steps"};

void DeclareWindow(OpProtoAndCheckerMaker* maker, const IntListArgument& steps,
                   std::string_view removed) {
  kAxes.Declare(maker, "the axes to cut");
  kStarts.Declare(maker, "the first index on each of `axes`");
  kEnds.Declare(maker, "the index past the last on each of `axes`");
  steps.Declare(maker, "the step on each of `axes`, or none for 1");
  maker
      ->AddAttr<std::vector<int>>(
          removed, "Axes that one index picks from, and that go.")
      .SetDefault({});
  maker
      ->AddAttr<bool>("minus_one_is_open",
                      "Whether, going backward, an end of -1 lies before the "
                      "first element, not at the last.")
      .SetDefault(true);
  maker
      ->AddAttr<bool>("clamps_start",
                      "Whether, going backward, a start before the first "
                      "element moves to it. If not, nothing is taken.")
      .SetDefault(true);
}

// The indices that a window takes on an axis.
struct Progression {
  static Progression Of(int64_t start, int64_t end, int64_t step,
                        int64_t size) {
    if (size == 0) return {0, 0, 1};
    if (start < 0) start += size;
    if (end < 0) end += size;
    const int64_t last = step > 0 ? size : size - 1;
    start = std::clamp<int64_t>(start, 0, last);
    end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
    step = std::clamp(step, -size, size);
    const int64_t distance = step > 0 ? end - start : start - end;
    const int64_t count =
        distance > 0 ? ((distance - 1) / std::abs(step)) + 1 : 0;
    return {count > 0 ? start : 0, count, count > 1 ? step : 1};
  }

  int64_t first = 0;
  Dim count;
  int64_t step = 1;
};

class Window {
 public:
  template <typename Context>
  Window(const Context& ctx, const DDim& input) : input_(input) {
    const bool is_write = ctx.HasAttr("steps");
    removed_ =
        ReadAxisSet(ctx, is_write ? "decrease_axes" : "decrease_axis", input);
    Cut(kAxes.Read(ctx), kStarts.Read(ctx), kEnds.Read(ctx),
        (is_write ? kSteps : kStrides).Read(ctx),
        ctx.template Attr<bool>("minus_one_is_open"),
        ctx.template Attr<bool>("clamps_start"));
  }

  const Progression& on(int axis) const { return axes_[axis]; }
  bool removes(int axis) const { return removed_[axis]; }

  // Without the axes that it removes.
  DDim Dims() const {
    DDim dims;
    for (int axis = 0; axis < input_.size(); ++axis) {
      if (!removed_[axis]) dims.push_back(axes_[axis].count);
      OARLOCK_ENFORCE(
          !removed_[axis] || Compatible(axes_[axis].count, 1),
          errors::OutOfRange(
              "axis %d is left with size %s, so it cannot be removed", axis,
              axes_[axis].count));
    }
    return dims;
  }

  StridedView ViewOf(const Tensor* tensor) const {
    StridedView view = {tensor, {}, {}};
    const Strides strides = tensor->strides();
    for (int axis = 0; axis < input_.size(); ++axis) {
      view.offset += axes_[axis].first * strides[axis];
      if (removed_[axis]) continue;
      view.strides[view.dims.size()] = axes_[axis].step * strides[axis];
      view.dims.push_back(axes_[axis].count);
    }
    return view;
  }

 private:
  using List = std::optional<IntList>;

  void Cut(const List& axes, const List& starts, const List& ends,
           const List& steps, bool minus_one_is_open, bool clamps_start) {
    if (!AllKnown(axes)) return;
    const AxisSet cut = ToAxisSet(*axes, input_);
    for (int axis = 0; axis < input_.size(); ++axis) {
      if (!cut[axis]) axes_[axis].count = input_[axis];
    }
    if (!starts || !ends || !steps) return;
    const size_t count = axes->size();
    OARLOCK_ENFORCE(
        starts->size() == count && ends->size() == count &&
            (steps->empty() || steps->size() == count),
        errors::InvalidArgument(
            "there are %d axes, but %d starts, %d ends and %d steps", count,
            starts->size(), ends->size(), steps->size()));
    for (size_t i = 0; i < count; ++i) {
      const int axis = input_.Axis(*(*axes)[i].value());
      const std::optional<int64_t> start = (*starts)[i].value();
      std::optional<int64_t> end = (*ends)[i].value();
      const std::optional<int64_t> step =
          steps->empty() ? 1 : (*steps)[i].value();
      OARLOCK_ENFORCE(
          step != 0, errors::InvalidArgument("the step on axis %d is 0", axis));
      if (!start || !end || !step) continue;
      // Exporters write x[i] as i to i + 1, also where i turns out to be -1.
      if (removed_[axis] && start == -1 && end == 0 && *step > 0) {
        end = Dim::kUnbounded;
      }
      if (minus_one_is_open && end == -1 && *step < 0) end = -Dim::kUnbounded;
      if (input_[axis].is_known()) {
        if (!clamps_start && *step < 0 && *start < -input_[axis]) end = 0;
        axes_[axis] = Progression::Of(*start, *end, *step, input_[axis]);
      } else if (start == 0 && step == 1 && end >= input_[axis].max()) {
        axes_[axis].count = input_[axis];
      }
    }
  }

  DDim input_;
  AxisSet removed_;
  std::array<Progression, kMaxRank> axes_;
};

class StridedSliceOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "Any tensor.").OfType("T");
    AddOutput("Out", "The window.").OfType("T");
    DeclareWindow(this, kStrides, "decrease_axis");
    AddSample({{"Input", {4, 5}}},
              {{"axes", 1}, {"starts", 0}, {"ends", 9}, {"strides", 2}});
    AddComment(
        "Takes every n-th element of a window, forward or backward. A negative "
        "index counts from the end, and one beyond either end stops there.");
  }
};

class StridedSliceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim input = ctx->GetInputDim("Input");
    const Window window(*ctx, input);
    ctx->SetOutputDim("Out", window.Dims());
    if (ctx->IsRuntime() || input.size() != 1 ||
        !window.on(0).count.is_known()) {
      return;
    }
    const std::optional<IntList> ints = ctx->GetInputInts("Input");
    if (!ints) return;
    IntList taken;
    for (int64_t i = 0; i < window.on(0).count; ++i) {
      taken.push_back((*ints)[window.on(0).first + (i * window.on(0).step)]);
    }
    ctx->SetOutputInts("Out", taken);
  }
};

class StridedSliceKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    return PrepareCopy(ctx, Window(ctx, input->dims()).ViewOf(input),
                       ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(strided_slice, StridedSliceOp, StridedSliceOpMaker);
REGISTER_OP_KERNELS(strided_slice, StridedSliceKernel, kEveryType);

// Older programs have a list for each dtype.
constexpr std::array kValueLists = {
    "values",      "bool_values", "int32_values", "int64_values",
    "fp16_values", "fp32_values", "fp64_values"};

class SetValueOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "The tensor to start from.").OfType("T");
    AddInput("ValueTensor", "Overrides `values` and `shape`.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Out", "The updated copy.").OfType("T");
    DeclareWindow(this, kSteps, "decrease_axes");
    AddAttr<std::vector<int>>(
        "none_axes",
        "Axes of Input before which the window gains one of size 1.")
        .SetDefault({});
    for (const char* name : kValueLists) {
      AddAttr<std::vector<Scalar>>(
          name, "The values; the first list that has any counts.")
          .SetDefault({});
    }
    AddAttr<std::vector<int64_t>>("shape", "The shape of the values.")
        .SetDefault({})
        .EqualGreaterThan(0);
    AddSample(
        {{"Input", {4, 5}}},
        {{"axes", 1}, {"starts", 0}, {"ends", 9}, {"steps", 2}, {"values", 1}});
    AddComment(
        "Writes values, which broadcast, to the window that strided_slice "
        "reads.");
  }
};

const std::vector<Scalar>& ListedValues(const OpContext& ctx) {
  for (const char* name : kValueLists) {
    const auto& values = ctx.Attr<std::vector<Scalar>>(name);
    if (!values.empty()) return values;
  }
  return ctx.Attr<std::vector<Scalar>>("values");
}

// The strides of values of shape `value` along the window's Dims().
Strides ValueStrides(const OpContext& ctx, const Window& window, int rank,
                     const DDim& value) {
  const auto& added = ctx.Attr<std::vector<int>>("none_axes");
  DDim target;
  std::vector<int> places;
  auto next = added.begin();
  for (int axis = 0; axis <= rank; ++axis) {
    for (; next != added.end() && (*next <= axis || axis == rank); ++next) {
      target.push_back(1);
    }
    if (axis == rank || window.removes(axis)) continue;
    places.push_back(target.size());
    target.push_back(window.on(axis).count);
  }
  const Strides along_target = StridesAlong(value, target);
  Strides strides{};
  for (size_t i = 0; i < places.size(); ++i) {
    strides[i] = along_target[places[i]];
  }
  return strides;
}

class SetValueOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim input = ctx->GetInputDim("Input");
    const Window window(*ctx, input);
    DDim value(ctx->Attr<std::vector<int64_t>>("shape"));
    if (ctx->HasInput("ValueTensor")) {
      value = ctx->GetInputDim("ValueTensor");
    } else {
      OARLOCK_ENFORCE(
          value.numel() == std::ssize(ListedValues(*ctx)),
          errors::InvalidArgument("%d values do not fill shape %s",
                                  ListedValues(*ctx).size(), value));
    }
    if (window.Dims().numel() != 0) {
      ValueStrides(*ctx, window, input.size(), value);
    }
    ctx->SetOutputDim("Out", input);
    ctx->ShareLoD("Input", "Out");
  }
};

class SetValueKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Tensor* given = ctx.Input("ValueTensor");
    Tensor* out = ctx.Output("Out");
    const Window window(ctx, input->dims());
    const StridedView view = window.ViewOf(input);
    Tensor listed;
    if (given == nullptr) {
      listed = Tensor::FromValues(input->dtype(),
                                  DDim(ctx.Attr<std::vector<int64_t>>("shape")),
                                  ListedValues(ctx));
    }
    std::array<Strides, 2> strides = {view.strides, {}};
    if (view.dims.numel() != 0) {
      strides[1] = ValueStrides(ctx, window, input->dims().size(),
                                (given != nullptr ? *given : listed).dims());
    }
    return [=, space = kernels::StridedSpace::Make(
                   view.dims, RowMajorStrides(view.dims), strides)] {
      Scatterer scatterer(*input, given != nullptr ? *given : listed, out,
                          "assign");
      const int64_t to_step = kernels::RunStride(space, 0);
      const int64_t from_step = kernels::RunStride(space, 1);
      kernels::ForEachRun(
          space, 0, space.count,
          [&](int64_t /*first*/, int64_t count, const auto& at) {
            const int64_t piece = to_step == 1 && from_step == 1 ? count : 1;
            for (int64_t i = 0; i < count; i += piece) {
              scatterer.Put(at[1] + (i * from_step),
                            view.offset + at[0] + (i * to_step), piece);
            }
          });
    };
  }
};

REGISTER_OPERATOR(set_value, SetValueOp, SetValueOpMaker);
REGISTER_OP_KERNELS(set_value, SetValueKernel, kEveryType);
REGISTER_OP_VERSION(set_value)
    .AddCheckpoint("Added steps, and let tensors give the bounds.",
                   OpVersionDesc()
                       .NewInput("StartsTensorList", "The starts.")
                       .NewInput("EndsTensorList", "The ends.")
                       .NewInput("StepsTensorList", "The steps."))
    .AddCheckpoint("Let it drop axes.",
                   OpVersionDesc().NewAttr("decrease_axes", "Axes that go.",
                                           std::vector<int>()))
    .AddCheckpoint("Let it add axes.",
                   OpVersionDesc().NewAttr("none_axes", "Axes that come.",
                                           std::vector<int>()))
    .AddCheckpoint("One list serves all dtypes.",
                   OpVersionDesc().NewAttr("values", "The values.",
                                           std::vector<Scalar>()));

void SetValueGradient(const GradContext& ctx) {
  FollowElements(ctx, {"Input", "ValueTensor"}, "Out",
                 {{"values", 0}, {"shape", 1}});
}

REGISTER_OP_GRADIENT(strided_slice, [](const GradContext& ctx) {
  FollowElements(ctx, {"Input"}, "Out");
});
REGISTER_OP_GRADIENT(set_value, SetValueGradient);

}  // namespace
}  // namespace oarlock
