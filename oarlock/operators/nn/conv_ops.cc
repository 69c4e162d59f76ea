// Convolutions in 2-D and 3-D: plain, depthwise and transposed, and fused with
// an activation.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/convolution.h"
#include "oarlock/kernels/cpu/volume_convolution.h"
#include "oarlock/operators/elementwise/piecewise.h"
#include "oarlock/operators/nn/image.h"

namespace oarlock {
namespace {

template <bool kTransposed, int kAxes = 2>
class ConvMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    Declare(kWideFloatTypes);
    if (kAxes == 2) {
      AddSamples({});
    } else {
      AddSample({{"Input", {2, 4, 3, 5, 4}}, {"Filter", {4, 4, 2, 3, 2}}});
    }
    const std::string kind = std::to_string(kAxes) + "-D convolution, ";
    AddComment(kTransposed ? "The transpose of a " + kind +
                                 "which enlarges an image by the stride."
                           : "A " + kind + "without flipping the filter.");
  }

 protected:
  void Declare(DataTypeSet dtypes) {
    AddTypeVar("T", dtypes);
    AddInput("Input", "A batch of images.").OfType("T");
    AddInput("Filter", kTransposed ? "[in, out / groups, window...]"
                                   : "[out, in / groups, window...]")
        .OfType("T");
    AddInput("Bias", "One value per output channel.")
        .OfType("T")
        .AsDispensable();
    AddOutput("Output", "A batch of images.").OfType("T");
    AddWindowAttrs(*this, kAxes);
    AddPerAxisAttr(*this, "dilations",
                   "The distance between the filter's taps.", kAxes);
    AddAttr<int>("groups",
                 "Into how many independent parts the channels split.")
        .SetDefault(1)
        .GreaterThan(0);
    if (kTransposed) {
      AddOptionalSizes("output_padding", "Extra lines and columns at the end.");
      AddOptionalSizes(
          "output_size",
          "The output's size, among those that the stride leaves open. "
          "SAME_UPPER and SAME_LOWER pad to give it, or else size * stride.");
    }
  }

  // A dense filter and a depthwise one.
  void AddSamples(AttributeMap attrs) {
    attrs["paddings"] = {1, 0};
    const DDim image = {2, 4, 7, 6};
    AddSample({{"Input", image},
               {"Filter", kTransposed ? DDim{4, 5, 3, 3} : DDim{5, 4, 3, 3}}},
              attrs);
    attrs["strides"] = {2, 1};
    attrs["groups"] = 4;
    AddSample({{"Input", image}, {"Filter", {4, 1, 3, 3}}}, attrs);
  }

 private:
  void AddOptionalSizes(std::string_view name, std::string_view comment) {
    AddAttr<std::vector<int>>(name, comment)
        .SetDefault({})
        .EqualGreaterThan(0)
        .AddCustomChecker([](const std::vector<int>& sizes) {
          OARLOCK_ENFORCE(
              sizes.empty() || sizes.size() == kAxes,
              errors::InvalidArgument("must hold %d numbers or none", kAxes));
        });
  }
};

template <bool kTransposed>
class FusedConvMaker : public ConvMaker<kTransposed> {
 public:
  void Make() override {
    this->Declare(kTypes<float>);
    AddActivationAttr(*this);
    this->AddSamples(
        {{"activation", ToAttribute({.kind = kernels::Activation::Kind::kLeaky,
                                     .slope = 0.1F})}});
    this->AddComment(
        "A convolution and the activation after it. The compiler "
        "makes it, and may change it: programs should not use it.");
  }
};

int64_t TransposedSize(const OpContext& ctx, int axis,
                       const kernels::Window& window) {
  const int64_t least = ((window.input - 1) * window.stride) + window.extent() -
                        window.pad_before - window.pad_after;
  const auto& extra = ctx.Attr<std::vector<int>>("output_padding");
  const auto& size = ctx.Attr<std::vector<int>>("output_size");
  int64_t output = least;
  int64_t leeway = window.stride;
  if (!size.empty()) {
    output = size[axis];
  } else if (!extra.empty()) {
    output += extra[axis];
    leeway = std::max(leeway, window.dilation);
  }
  OARLOCK_ENFORCE(output >= least && output < least + leeway,
                  errors::InvalidArgument(
                      "%s asks for a size of %d, but it must be from %d to %d",
                      size.empty() ? "output_padding" : "output_size", output,
                      least, least + leeway - 1));
  OARLOCK_ENFORCE_GT(
      output, 0,
      errors::InvalidArgument(
          "the input is too small: padding leaves a size of %d", output));
  return output;
}

// ONNX goes from the size of a transposed convolution's output to its padding.
void PadToSize(const OpContext& ctx, int axis, bool more_before,
               kernels::Window* window) {
  const auto& extra = ctx.Attr<std::vector<int>>("output_padding");
  const auto& size = ctx.Attr<std::vector<int>>("output_size");
  window->output = size.empty() ? window->input * window->stride : size[axis];
  OARLOCK_ENFORCE(window->input > 0 && window->output > 0,
                  errors::InvalidArgument("the images are empty"));
  const int64_t excess = ((window->input - 1) * window->stride) -
                         window->output + window->extent() +
                         (extra.empty() ? 0 : extra[axis]);
  const int64_t total = std::max<int64_t>(excess, 0);
  window->pad_before = (total + (more_before ? 1 : 0)) / 2;
  window->pad_after = total - window->pad_before;
}

kernels::Window ConvWindow(const OpContext& ctx, bool is_transposed, int axis,
                           int64_t input, int64_t filter) {
  kernels::Window window = WindowOf(
      ctx, axis, input, filter, ctx.Attr<std::vector<int>>("dilations")[axis]);
  const auto& algorithm = ctx.Attr<std::string>("padding_algorithm");
  if (is_transposed && algorithm.starts_with("SAME_")) {
    PadToSize(ctx, axis, algorithm == "SAME_LOWER", &window);
    return window;
  }
  window.output = is_transposed ? TransposedSize(ctx, axis, window)
                                : CountPositions(window);
  return window;
}

struct Channels {
  Dim in;
  Dim out;
};

Channels CheckWeights(const DDim& filter, const DDim& bias, int groups,
                      bool is_transposed, int axes = 2) {
  OARLOCK_ENFORCE(
      filter.size() == axes + 2 && filter.numel() != 0,
      errors::InvalidArgument(
          "Filter must have %d dims, none of them 0, but has shape %s",
          axes + 2, filter));
  OARLOCK_ENFORCE(
      !filter[0].is_known() || filter[0] % groups == 0,
      errors::InvalidArgument(
          "Filter of shape %s does not split into %d groups", filter, groups));
  Channels channels = {.in = filter[1], .out = filter[0]};
  channels.in *= groups;
  if (is_transposed) std::swap(channels.in, channels.out);
  OARLOCK_ENFORCE(
      Compatible(bias, {channels.out}),
      errors::InvalidArgument("Bias must have shape [%s], but has %s",
                              channels.out, bias));
  return channels;
}

template <bool kTransposed, int kAxes = 2>
class ConvOp : public ChannelsLastOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_format");
    ImageDims image =
        ImageDims::From(ctx->GetInputDim("Input"), channels_last, kAxes);
    const DDim filter = ctx->GetInputDim("Filter");
    const int groups = ctx->Attr<int>("groups");
    const Channels channels = CheckWeights(
        filter,
        ctx->HasInput("Bias") ? ctx->GetInputDim("Bias") : DDim::UnknownRank(),
        groups, kTransposed, kAxes);
    OARLOCK_ENFORCE(
        Compatible(image.channels, channels.in),
        errors::InvalidArgument(
            "Input has %s channels, but Filter %s with groups = %d takes %s",
            image.channels, filter, groups, channels.in));

    image.channels = channels.out;
    for (int axis = 0; axis < kAxes; ++axis) {
      Dim& size = image.size[axis];
      if (size.is_known() && filter[2 + axis].is_known()) {
        size =
            ConvWindow(*ctx, kTransposed, axis, size, filter[2 + axis]).output;
      } else if (!KeepsSize(*ctx, axis, filter[2 + axis])) {
        size = Dim();
      }
    }
    ctx->SetOutputDim("Output", image.ToDims(channels_last));
    ctx->ShareLoD("Input", "Output");
  }

  // Packing reads the filter in whatever layout it has.
  OpKernelType GetKernelTypeForVar(
      const std::string& var_name, const Tensor& tensor,
      const OpKernelType& expected) const override {
    return {expected.data_type_, tensor.place(),
            var_name == "Filter" ? expected.data_layout_ : tensor.layout()};
  }

 private:
  // Whether every input size is also the output's, so that its name carries.
  static bool KeepsSize(const OpContext& ctx, int axis, Dim filter) {
    if (kTransposed || !filter.is_known()) return false;
    const kernels::Window window = WindowOf(
        ctx, axis, 1, filter, ctx.Attr<std::vector<int>>("dilations")[axis]);
    return window.stride == 1 &&
           window.pad_before + window.pad_after + 1 == window.extent();
  }
};

template <bool kTransposed, typename T>
class AnyConvKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit AnyConvKernel(const ExecutionContext& ctx) {
    if (ctx.HasAttr("activation")) activation_ = ActivationAttr(ctx);
    const Tensor* filter = ctx.Input("Filter");
    const Tensor* bias = ctx.Input("Bias");
    if (filter->IsInitialized() && (bias == nullptr || bias->IsInitialized())) {
      // Without a rank for the input, the shape rule has not run yet.
      CheckWeights(filter->dims(),
                   bias == nullptr ? DDim::UnknownRank() : bias->dims(),
                   ctx.Attr<int>("groups"), kTransposed);
      const kernels::Convolution<T> convolution = ConvolutionOf(ctx);
      Pack(convolution, *filter, bias,
           packed_.mutable_data<T>({convolution.packed_size()}, CPUPlace()));
    }
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Tensor* filter = ctx.Input("Filter");
    const Tensor* bias = ctx.Input("Bias");
    Tensor* output = ctx.Output("Output");
    const auto image =
        ImageDims::From(input->dims(), HasChannelsLast(ctx, "data_format"));
    const auto window = [&](int axis) {
      return ConvWindow(ctx, kTransposed, axis, image.size[axis],
                        filter->dims()[2 + axis]);
    };
    const kernels::Convolution<T> convolution = ConvolutionOf(ctx);
    Tensor* scratch =
        packed_.IsInitialized()
            ? nullptr
            : ctx.Workspace(convolution.packed_size() * sizeof(T));
    return [=, this, cpu = &ctx.device_context<CPUDeviceContext>(),
            products = convolution.Plan(image.images, {window(0), window(1)},
                                        activation_)] {
      if (scratch != nullptr) {
        Pack(convolution, *filter, bias, static_cast<T*>(scratch->raw_data()));
      }
      const void* weights =
          (scratch != nullptr ? *scratch : packed_).raw_data();
      products.Run(*cpu, input->data<T>(), static_cast<const T*>(weights),
                   output->data<T>());
    };
  }

 private:
  static kernels::Convolution<T> ConvolutionOf(const ExecutionContext& ctx) {
    return {ctx.Input("Filter")->dims(), ctx.Attr<int>("groups"), kTransposed};
  }

  static void Pack(const kernels::Convolution<T>& convolution,
                   const Tensor& filter, const Tensor* bias, T* packed) {
    convolution.Pack(filter.data<T>(), filter.strides(),
                     bias == nullptr ? nullptr : bias->data<T>(), packed);
  }

  kernels::Activation activation_;
  // Empty unless the weights are constants.
  Tensor packed_;
};

template <bool kTransposed, typename T>
class VolumeConvKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Tensor* filter = ctx.Input("Filter");
    const Tensor* bias = ctx.Input("Bias");
    Tensor* output = ctx.Output("Output");
    const bool channels_last = HasChannelsLast(ctx, "data_format");
    const auto volume = ImageDims::From(input->dims(), channels_last, 3);
    const auto window = [&](int axis) {
      return ConvWindow(ctx, kTransposed, axis, volume.size[axis],
                        filter->dims()[2 + axis]);
    };
    const kernels::VolumeConvolution<T> convolution(
        filter->dims(), ctx.Attr<int>("groups"), kTransposed, channels_last,
        {window(0), window(1), window(2)});
    Tensor* scratch = ctx.Workspace(convolution.scratch_size() * sizeof(T));
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      convolution.Run(*cpu, volume.images, input->data<T>(), filter->data<T>(),
                      bias == nullptr ? nullptr : bias->data<T>(),
                      static_cast<T*>(scratch->raw_data()), output->data<T>());
    };
  }
};

template <typename T>
using ConvKernel = AnyConvKernel<false, T>;
template <typename T>
using ConvTransposeKernel = AnyConvKernel<true, T>;

REGISTER_OPERATOR(conv2d, ConvOp<false>, ConvMaker<false>);
REGISTER_OP_KERNELS(conv2d, ConvKernel, kWideFloatTypes);
REGISTER_OP_VERSION(conv2d).AddCheckpoint(
    "Paddle added use_addto, a back-end switch.", OpVersionDesc());

// Paddle's names for convolutions with as many groups as input channels.
REGISTER_OPERATOR(depthwise_conv2d, ConvOp<false>, ConvMaker<false>);
REGISTER_OP_KERNELS(depthwise_conv2d, ConvKernel, kWideFloatTypes);
REGISTER_OP_VERSION(depthwise_conv2d)
    .AddCheckpoint("Paddle added use_addto, a back-end switch.",
                   OpVersionDesc());

OpVersionDesc OutputPaddingAdded() {
  return OpVersionDesc().NewAttr("output_padding", "Extra lines and columns.",
                                 std::vector<int>());
}

REGISTER_OPERATOR(depthwise_conv2d_transpose, ConvOp<true>, ConvMaker<true>);
REGISTER_OP_KERNELS(depthwise_conv2d_transpose, ConvTransposeKernel,
                    kWideFloatTypes);
REGISTER_OP_VERSION(depthwise_conv2d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded());

REGISTER_OPERATOR(conv2d_transpose, ConvOp<true>, ConvMaker<true>);
REGISTER_OP_KERNELS(conv2d_transpose, ConvTransposeKernel, kWideFloatTypes);
REGISTER_OP_VERSION(conv2d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded())
    .AddCheckpoint("Paddle added two back-end switches.", OpVersionDesc());

REGISTER_OPERATOR(conv3d, ConvOp<false, 3>, ConvMaker<false, 3>);
REGISTER_OP_CPU_KERNEL(conv3d, VolumeConvKernel<false, float>,
                       VolumeConvKernel<false, double>);
REGISTER_OP_VERSION(conv3d).AddCheckpoint(
    "Paddle added use_addto, a back-end switch.", OpVersionDesc());

REGISTER_OPERATOR(conv3d_transpose, ConvOp<true, 3>, ConvMaker<true, 3>);
REGISTER_OP_CPU_KERNEL(conv3d_transpose, VolumeConvKernel<true, float>,
                       VolumeConvKernel<true, double>);
REGISTER_OP_VERSION(conv3d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded());

REGISTER_OPERATOR(activated_conv2d, ConvOp<false>, FusedConvMaker<false>);
REGISTER_OP_KERNELS(activated_conv2d, ConvKernel, kTypes<float>);
REGISTER_OPERATOR(activated_conv2d_transpose, ConvOp<true>,
                  FusedConvMaker<true>);
REGISTER_OP_KERNELS(activated_conv2d_transpose, ConvTransposeKernel,
                    kTypes<float>);

}  // namespace
}  // namespace oarlock
