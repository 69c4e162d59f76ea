#include <algorithm>
#include <array>
#include <string>

#include "oarlock/kernels/cpu/movement/remap.h"
#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

constexpr IntListArgument kPaddings = {"Paddings", "", "paddings"};
constexpr IntListArgument kAxes = {"AxesTensor", "", "axes"};

class PaddingOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void Declare(std::string_view order, std::string_view value) {
    AddTypeVar("T", kEveryType);
    AddInput("X", "The tensor to pad.").OfType("T");
    AddInput("PadValue", "One element; overrides `" + std::string(value) + "`.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Out", "The padded tensor.").OfType("T");
    kPaddings.Declare(this, order);
    AddAttr<Scalar>(value, "The constant to pad with.").SetDefault(0);
    AddAttr<std::string>("mode",
                         "reflect mirrors about the end element, edge and "
                         "replicate repeat it, and circular wraps around.")
        .SetDefault("constant")
        .InEnum({"constant", "reflect", "edge", "replicate", "circular"});
  }
};

class PadOpMaker : public PaddingOpMaker {
 public:
  void Make() override {
    Declare("how much to add before and after each axis in turn", "pad_value");
    kAxes.Declare(this, "the axes that are padded, or none for all");
    AddAttr<bool>("befores_first",
                  "Whether paddings holds all befores, and then all afters.")
        .SetDefault(false);
    AddSample({{"X", {4, 5}}}, {{"paddings", {1, 0, 2, 3}}});
    AddComment("Lengthens axes at both ends. A negative amount cuts, first.");
  }
};

class Pad2dOpMaker : public PaddingOpMaker {
 public:
  void Make() override {
    Declare("top, bottom, left and right", "pad_value");
    AddAttr<std::string>("data_format", "The order of the axes.")
        .SetDefault("NCHW")
        .InEnum({"NCHW", "NHWC"});
    AddSample({{"X", {2, 3, 4, 5}}}, {{"paddings", {1, 0, 2, 1}}});
    AddComment("Pads images.");
  }
};

class Pad3dOpMaker : public PaddingOpMaker {
 public:
  void Make() override {
    Declare("left, right, top, bottom, front and back", "value");
    AddAttr<std::string>("data_format", "The order of the axes.")
        .SetDefault("NCDHW")
        .InEnum({"NCDHW", "NDHWC"});
    AddSample({{"X", {1, 2, 3, 4, 4}}}, {{"paddings", {1, 0, 2, 1, 0, 1}}});
    AddComment("Pads volumes.");
  }
};

// The axes that the pairs of paddings are for, in their order.
template <typename Context>
std::optional<IntList> PaddedAxes(const Context& ctx, const DDim& x) {
  if (ctx.Type() == "pad") {
    std::optional<IntList> axes = kAxes.Read(ctx);
    if (axes && axes->empty() && !ctx.HasInput("AxesTensor")) {
      for (int64_t axis = 0; axis < x.size(); ++axis) axes->emplace_back(axis);
    }
    return axes;
  }
  const auto& format = ctx.template Attr<std::string>("data_format");
  OARLOCK_ENFORCE_EQ(
      x.size(), format.size(),
      errors::InvalidArgument("X must be %s, but has shape %s", format, x));
  IntList axes;
  for (const char letter :
       std::string_view(ctx.Type() == "pad2d" ? "HW" : "WHD")) {
    axes.emplace_back(static_cast<int64_t>(format.find(letter)));
  }
  return axes;
}

struct Margins {
  // How many elements of an axis of `size` negative margins leave.
  Dim Kept(Dim size) const {
    for (const int64_t margin : {*before, *after}) {
      if (margin < 0) size -= -std::max(margin, -Dim::kUnbounded);
    }
    return size;
  }

  std::optional<int64_t> before = 0;
  std::optional<int64_t> after = 0;
};

template <typename Context>
std::array<Margins, kMaxRank> ReadMargins(const Context& ctx, const DDim& x) {
  std::array<Margins, kMaxRank> margins;
  const std::optional<IntList> axes = PaddedAxes(ctx, x);
  if (!AllKnown(axes)) {
    margins.fill({std::nullopt, std::nullopt});
    return margins;
  }
  const size_t count = ToAxisSet(*axes, x).count();
  const IntList paddings =
      std::optional(kPaddings.Read(ctx)).value_or(IntList(2 * count));
  OARLOCK_ENFORCE_EQ(
      paddings.size(), 2 * count,
      errors::InvalidArgument("%d axes take %d paddings, but there are %d",
                              count, 2 * count, paddings.size()));
  const bool befores_first =
      ctx.HasAttr("befores_first") && ctx.template Attr<bool>("befores_first");
  for (size_t i = 0; i < count; ++i) {
    margins[x.Axis(*(*axes)[i].value())] = {
        paddings[befores_first ? i : 2 * i].value(),
        paddings[befores_first ? count + i : (2 * i) + 1].value()};
  }
  return margins;
}

class PadOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    CheckOneElement(*ctx, "PadValue");
    const auto margins = ReadMargins(*ctx, out);
    for (int axis = 0; axis < out.size(); ++axis) {
      const Margins& margin = margins[axis];
      if (!margin.before || !margin.after) {
        out[axis] = Dim();
        continue;
      }
      const Dim size = out[axis];
      out[axis] += std::max<int64_t>(*margin.before, 0);
      out[axis] += std::max<int64_t>(*margin.after, 0);
      // A cut may reach into the constants that the other end adds.
      out[axis] = margin.Kept(out[axis]);
      OARLOCK_ENFORCE(
          ctx->Attr<std::string>("mode") == "constant" ||
              margin.Kept(size) != 0 || out[axis] == 0,
          errors::InvalidArgument("axis %d has no elements to pad with", axis));
    }
    ctx->SetOutputDim("Out", out);
    if (!out.empty() && margins[0].before == 0 && margins[0].after == 0) {
      ctx->ShareLoD("X", "Out");
    }
  }
};

// Where an index outside [0, size) takes its element from.
int64_t Folded(int64_t index, int64_t size, const std::string& mode) {
  if (mode == "edge" || mode == "replicate" || size == 1) {
    return std::clamp<int64_t>(index, 0, size - 1);
  }
  const int64_t period = mode == "reflect" ? 2 * (size - 1) : size;
  const int64_t phase = ((index % period) + period) % period;
  return phase < size ? phase : period - phase;
}

class PadKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Tensor* given = ctx.Input("PadValue");
    Tensor* out = ctx.Output("Out");
    const auto margins = ReadMargins(ctx, x->dims());
    const auto& mode = ctx.Attr<std::string>("mode");
    const auto source = [&](int axis, int64_t i) -> int64_t {
      const int64_t before = *margins[axis].before;
      if (mode == "constant") {
        const bool is_inside = i >= before && i - before < x->dims()[axis];
        return is_inside ? i - before : kernels::Remap::kFilled;
      }
      const int64_t kept = margins[axis].Kept(x->dims()[axis]);
      int64_t index = i - std::max<int64_t>(before, 0);
      if (index < 0 || index >= kept) index = Folded(index, kept, mode);
      return index - std::min<int64_t>(before, 0);
    };
    const Scalar value =
        ctx.Attr<Scalar>(ctx.HasAttr("value") ? "value" : "pad_value");
    return [=, remap = kernels::Remap(x->dims(), out->dims(), source),
            constant = Tensor::FromValues(x->dtype(), {}, {value}),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      remap.Run(*cpu, SizeOf(x->dtype()), x->raw_data(),
                (given != nullptr ? *given : constant).raw_data(),
                out->raw_data());
    };
  }
};

REGISTER_OPERATOR(pad, PadOp, PadOpMaker);
REGISTER_OP_KERNELS(pad, PadKernel, kEveryType);
REGISTER_OPERATOR(pad2d, PadOp, Pad2dOpMaker);
REGISTER_OP_KERNELS(pad2d, PadKernel, kEveryType);
REGISTER_OPERATOR(pad3d, PadOp, Pad3dOpMaker);
REGISTER_OP_KERNELS(pad3d, PadKernel, kEveryType);

void PadGradient(const GradContext& ctx) {
  FollowElements(ctx, {"X", "PadValue"}, "Out",
                 {{ctx.HasAttr("value") ? "value" : "pad_value", 0}});
}
REGISTER_OP_GRADIENT(pad, PadGradient);
REGISTER_OP_GRADIENT(pad2d, PadGradient);
REGISTER_OP_GRADIENT(pad3d, PadGradient);

}  // namespace
}  // namespace oarlock
