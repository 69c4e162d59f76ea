// The gradients of convolutions. The sum of Output times OutputGrad is linear
// in Input, in Filter and in OutputGrad, so the convolution and the two
// operators here are each other's gradients too.

#include <algorithm>
#include <string>
#include <type_traits>
#include <utility>

#include "oarlock/kernels/cpu/conv/fast_convolution.h"
#include "oarlock/kernels/cpu/conv/filter_gradient.h"
#include "oarlock/kernels/cpu/conv/volume_convolution.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

enum class GradOf : uint8_t { kInput, kFilter };

constexpr const char* SlotOf(GradOf which) {
  return which == GradOf::kInput ? "Input" : "Filter";
}

template <GradOf kOf, int kAxes>
class ConvGradMaker : public ConvMaker {
 public:
  ConvGradMaker() : ConvMaker(/*is_transposed=*/true, kAxes) {}

  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    for (const GradOf which : {GradOf::kInput, GradOf::kFilter}) {
      SlotBuilder slot =
          AddInput(SlotOf(which), "The convolution's.").OfType("T");
      if (which == kOf) slot.ShapeOnly();
    }
    AddInput("OutputGrad", "The gradient of its Output.").OfType("T");
    AddOutput("Out", "Has the shape of " + std::string(SlotOf(kOf)) + ".")
        .OfType("T");
    DeclareAttrs();
    AddAttr<bool>("transposed", "Whether the convolution is.")
        .SetDefault(false);
    const auto dims = [](const DDim& volume) {
      return volume.Slice(0, kAxes + 2);
    };
    AddSample({{"Input", dims({2, 4, 7, 6, 3})},
               {"Filter", dims({5, 4, 3, 3, 2})},
               {"OutputGrad", dims({2, 5, 5, 4, 2})}});
    AddComment("The gradient of a " + std::to_string(kAxes) +
               "-D convolution's " + SlotOf(kOf) + ". Paddle lacks it.");
  }
};

template <GradOf kOf, int kAxes>
class ConvGradOp : public ConvOp {
 public:
  ConvGradOp() : ConvOp(/*is_transposed=*/false, kAxes) {}

  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(
        *ctx, "OutputGrad",
        ConvOp(ctx->Attr<bool>("transposed"), kAxes).OutputDims(*ctx));
    ctx->ShareDim(SlotOf(kOf), "Out");
  }
};

// The convolution's windows. Images are volumes of depth 1.
std::array<kernels::Window, 3> ForwardWindows(const ExecutionContext& ctx) {
  const DDim& filter = ctx.Input("Filter")->dims();
  const int axes = filter.size() - 2;
  const auto image = ImageDims::From(ctx.Input("Input")->dims(),
                                     HasChannelsLast(ctx, "data_format"), axes);
  std::array<kernels::Window, 3> windows = {
      kernels::Window{.input = 1, .output = 1}};
  for (int axis = 0; axis < axes; ++axis) {
    windows[3 - axes + axis] =
        ConvWindow(ctx, ctx.Attr<bool>("transposed"), axis, image.size[axis],
                   filter[2 + axis]);
  }
  return windows;
}

std::array<kernels::Window, 3> BackwardWindows(const ExecutionContext& ctx) {
  std::array<kernels::Window, 3> windows = ForwardWindows(ctx);
  for (kernels::Window& window : windows) {
    std::swap(window.input, window.output);
  }
  return windows;
}

// At stride 1, a transposed convolution is a plain one with the filter turned
// round, for which there are faster methods.
bool CanTurnFilter(const ExecutionContext& ctx) {
  const DDim& filter = ctx.Input("Filter")->dims();
  const int groups = ctx.Attr<int>("groups");
  return !ctx.Attr<bool>("transposed") &&
         (groups == 1 || (filter[0] == groups && filter[1] == 1)) &&
         std::ranges::all_of(
             ForwardWindows(ctx), [](const kernels::Window& window) {
               return window.stride == 1 &&
                      std::max(window.pad_before, window.pad_after) <
                          window.extent();
             });
}

Launch PrepareWithTurnedFilter(const ExecutionContext& ctx) {
  const Tensor* filter = ctx.Input("Filter");
  const int groups = ctx.Attr<int>("groups");
  DDim dims = filter->dims();
  Strides strides = filter->strides();
  if (groups == 1) {
    std::swap(dims[0], dims[1]);
    std::swap(strides[0], strides[1]);
  }
  int64_t last_tap = 0;
  kernels::Windows windows;
  for (int axis = 0; axis < 2; ++axis) {
    last_tap += (dims[2 + axis] - 1) * strides[2 + axis];
    strides[2 + axis] = -strides[2 + axis];
    kernels::Window& window = windows[axis] = BackwardWindows(ctx)[1 + axis];
    window.pad_before = window.extent() - 1 - window.pad_before;
    window.pad_after = window.extent() - 1 - window.pad_after;
  }
  const kernels::Convolution<float> turned(dims, groups,
                                           /*is_transposed=*/false);
  const kernels::FastConvolution method(ctx.device_context<CPUDeviceContext>(),
                                        turned, ctx.Input("Input")->dims()[0],
                                        windows, {});
  ScratchPlan plan;
  const int64_t packed_at = plan.Take(turned.packed_size());
  const int64_t scratch_at = plan.Take(method.scratch_size());
  return [=, grad = ctx.Input("OutputGrad"), out = ctx.Output("Out"),
          workspace = plan.Workspace(ctx)] {
    float* packed = ScratchPlan::At(workspace, packed_at);
    turned.Pack(filter->data<float>() + last_tap, strides, nullptr, packed);
    method.Run(grad->data<float>(), packed, {},
               ScratchPlan::At(workspace, scratch_at), out->data<float>());
  };
}

template <typename T>
class ImageGradKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    if (std::is_same_v<T, float> && CanTurnFilter(ctx)) {
      return PrepareWithTurnedFilter(ctx);
    }
    const Tensor* filter = ctx.Input("Filter");
    const auto windows = BackwardWindows(ctx);
    const kernels::Convolution<T> back(filter->dims(), ctx.Attr<int>("groups"),
                                       !ctx.Attr<bool>("transposed"));
    return [=,
            gemm = back.Plan(ctx.Input("Input")->dims()[0],
                             {windows[1], windows[2]}),
            grad = ctx.Input("OutputGrad"), out = ctx.Output("Out"),
            scratch = ctx.Workspace(back.packed_size() * sizeof(T)),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      auto* packed = static_cast<T*>(scratch->raw_data());
      back.Pack(filter->data<T>(), filter->strides(), nullptr, packed);
      gemm.Run(*cpu, grad->data<T>(), packed, out->data<T>());
    };
  }
};

template <typename T>
class VolumeGradKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* filter = ctx.Input("Filter");
    const kernels::VolumeConvolution<T> back(
        filter->dims(), ctx.Attr<int>("groups"), !ctx.Attr<bool>("transposed"),
        HasChannelsLast(ctx, "data_format"), BackwardWindows(ctx));
    return [=, grad = ctx.Input("OutputGrad"), out = ctx.Output("Out"),
            scratch = ctx.Workspace(back.scratch_size() * sizeof(T)),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      back.Run(*cpu, out->dims()[0], grad->data<T>(), filter->data<T>(),
               nullptr, static_cast<T*>(scratch->raw_data()), out->data<T>());
    };
  }
};

template <typename T>
class FilterGradKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    // A transposed convolution slides its filter over its output.
    const bool is_transposed = ctx.Attr<bool>("transposed");
    const Tensor* covered = ctx.Input(is_transposed ? "OutputGrad" : "Input");
    const Tensor* positions = ctx.Input(is_transposed ? "Input" : "OutputGrad");
    Tensor* out = ctx.Output("Out");
    const int axes = out->dims().size() - 2;
    const int groups = ctx.Attr<int>("groups");
    const bool channels_last = HasChannelsLast(ctx, "data_format");
    const kernels::FilterGradient<T> gradient(
        {.images = covered->dims()[0],
         .groups = groups,
         .inputs = out->dims()[1],
         .outputs = out->dims()[0] / groups,
         .windows = is_transposed ? BackwardWindows(ctx) : ForwardWindows(ctx),
         .input_steps = StepsOf(covered->strides(), axes, channels_last),
         .grad_steps = StepsOf(positions->strides(), axes, channels_last),
         .filter_steps =
             StepsOf(out->strides(), axes, /*channels_last=*/false)});
    return [=, scratch = ctx.Workspace(gradient.scratch_size() * sizeof(T)),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      gradient.Run(*cpu, covered->data<T>(), positions->data<T>(),
                   static_cast<T*>(scratch->raw_data()), out->data<T>());
    };
  }
};

REGISTER_OPERATOR(conv2d_input_grad, ConvGradOp<GradOf::kInput, 2>,
                  ConvGradMaker<GradOf::kInput, 2>);
REGISTER_OP_KERNELS(conv2d_input_grad, ImageGradKernel, kWideFloatTypes);
REGISTER_OPERATOR(conv3d_input_grad, ConvGradOp<GradOf::kInput, 3>,
                  ConvGradMaker<GradOf::kInput, 3>);
REGISTER_OP_KERNELS(conv3d_input_grad, VolumeGradKernel, kWideFloatTypes);
REGISTER_OPERATOR(conv2d_filter_grad, ConvGradOp<GradOf::kFilter, 2>,
                  ConvGradMaker<GradOf::kFilter, 2>);
REGISTER_OP_KERNELS(conv2d_filter_grad, FilterGradKernel, kWideFloatTypes);
REGISTER_OPERATOR(conv3d_filter_grad, ConvGradOp<GradOf::kFilter, 3>,
                  ConvGradMaker<GradOf::kFilter, 3>);
REGISTER_OP_KERNELS(conv3d_filter_grad, FilterGradKernel, kWideFloatTypes);

// Sets whichever of the gradients of Input, Filter and OutputGrad are needed.
void SetConvGradients(const GradContext& ctx, const Expr& input,
                      const Expr& filter, const Expr& grad) {
  const std::string family = filter.dims().size() == 4 ? "conv2d" : "conv3d";
  AttributeMap attrs = ctx.Attrs();
  const bool is_transposed =
      attrs.try_emplace("transposed", IsTransposed(ctx)).first->second == true;
  const ExprInputs all = {
      {"Input", input}, {"Filter", filter}, {"OutputGrad", grad}};
  ctx.SetInputGrad("Input",
                   [&] { return Apply(family + "_input_grad", all, attrs); });
  ctx.SetInputGrad("Filter",
                   [&] { return Apply(family + "_filter_grad", all, attrs); });
  if (!ctx.HasInput("OutputGrad")) return;
  attrs.erase("transposed");
  if (!is_transposed) {
    attrs.erase("output_padding");
    attrs.erase("output_size");
  }
  ctx.SetInputGrad("OutputGrad", [&] {
    return Apply(is_transposed ? family + "_transpose" : family,
                 {{"Input", input}, {"Filter", filter}}, attrs);
  });
}

void ConvGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Output");
  SetConvGradients(ctx, ctx.Input("Input"), ctx.Input("Filter"), grad);
  ctx.SetInputGrad("Bias", [&] {
    const int rank = grad.dims().size();
    const int channels = HasChannelsLast(ctx, "data_format") ? rank - 1 : 1;
    return AsVector(
        SumLike(grad, StartingAt(ctx.Input("Bias"), channels, rank)));
  });
}

void InputGradGradient(const GradContext& ctx) {
  SetConvGradients(ctx, ctx.OutputGrad("Out"), ctx.Input("Filter"),
                   ctx.Input("OutputGrad"));
}

void FilterGradGradient(const GradContext& ctx) {
  SetConvGradients(ctx, ctx.Input("Input"), ctx.OutputGrad("Out"),
                   ctx.Input("OutputGrad"));
}

REGISTER_OP_GRADIENT(conv2d, ConvGradient);
REGISTER_OP_GRADIENT(conv3d, ConvGradient);
REGISTER_OP_GRADIENT(depthwise_conv2d, ConvGradient);
REGISTER_OP_GRADIENT(conv2d_transpose, ConvGradient);
REGISTER_OP_GRADIENT(conv3d_transpose, ConvGradient);
REGISTER_OP_GRADIENT(depthwise_conv2d_transpose, ConvGradient);
REGISTER_OP_GRADIENT(conv2d_input_grad, InputGradGradient);
REGISTER_OP_GRADIENT(conv3d_input_grad, InputGradGradient);
REGISTER_OP_GRADIENT(conv2d_filter_grad, FilterGradGradient);
REGISTER_OP_GRADIENT(conv3d_filter_grad, FilterGradGradient);

}  // namespace
}  // namespace oarlock
