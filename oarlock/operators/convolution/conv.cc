#include "oarlock/operators/convolution/conv.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace oarlock {
namespace {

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

// ONNX derives a transposed convolution's padding from its output size.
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
  // A stride above the filter's extent makes the padding negative. If a size is
  // given, any excess goes at the end.
  const int64_t total = size.empty() ? excess : std::max<int64_t>(excess, 0);
  window->pad_before = (total + (more_before ? 1 : 0)) >> 1;
  window->pad_after = total - window->pad_before;
}

}  // namespace

void ConvMaker::Make() {
  Declare(axes_ == 2 ? kFloatTypes : kWideFloatTypes);
  if (axes_ == 2) {
    AddSamples({});
  } else {
    AddSample({{"Input", {2, 4, 3, 5, 4}}, {"Filter", {4, 4, 2, 3, 2}}});
  }
  const std::string kind = std::to_string(axes_) + "-D convolution, ";
  AddComment(is_transposed_ ? "The transpose of a " + kind +
                                  "which enlarges an image by the stride."
                            : "A " + kind + "without flipping the filter.");
}

void ConvMaker::Declare(DataTypeSet dtypes) {
  AddTypeVar("T", dtypes);
  AddInput("Input", "A batch of images.").OfType("T");
  AddInput("Filter", is_transposed_ ? "[in, out / groups, window...]"
                                    : "[out, in / groups, window...]")
      .OfType("T");
  AddInput("Bias", "One value per output channel.").OfType("T").AsDispensable();
  AddOutput("Output", "A batch of images.").OfType("T");
  DeclareAttrs();
}

void ConvMaker::DeclareAttrs() {
  AddWindowAttrs(*this, axes_);
  AddPerAxisAttr(*this, "dilations", "The distance between the filter's taps.",
                 axes_);
  AddAttr<int>("groups", "Into how many independent parts the channels split.")
      .SetDefault(1)
      .GreaterThan(0);
  if (is_transposed_) {
    AddOptionalSizes("output_padding", "Extra lines and columns at the end.");
    AddOptionalSizes(
        "output_size",
        "The output's size, among those that the stride leaves open. "
        "SAME_UPPER and SAME_LOWER pad to give it, or else size * stride.");
  }
}

void ConvMaker::AddSamples(AttributeMap attrs) {
  attrs["paddings"] = {1, 0};
  const DDim image = {2, 4, 7, 6};
  AddSample({{"Input", image},
             {"Filter", is_transposed_ ? DDim{4, 5, 3, 3} : DDim{5, 4, 3, 3}}},
            attrs);
  attrs["strides"] = {2, 1};
  attrs["groups"] = 4;
  AddSample({{"Input", image}, {"Filter", {4, 1, 3, 3}}}, attrs);
}

void ConvMaker::AddOptionalSizes(std::string_view name,
                                 std::string_view comment) {
  AddAttr<std::vector<int>>(name, comment)
      .SetDefault({})
      .EqualGreaterThan(0)
      .AddCustomChecker([axes = axes_](const std::vector<int>& sizes) {
        OARLOCK_ENFORCE(
            sizes.empty() || std::ssize(sizes) == axes,
            errors::InvalidArgument("must hold %d numbers or none", axes));
      });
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

Channels CheckWeights(const DDim& filter, const DDim& bias, int groups,
                      bool is_transposed, int axes) {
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

bool IsTransposed(const OpContext& ctx) {
  return ctx.HasAttr("output_padding");
}

double CountConvOperations(const ExecutionContext& ctx) {
  const Tensor& filter = *ctx.Input("Filter");
  const Tensor& image =
      IsTransposed(ctx) ? *ctx.Input("Input") : *ctx.Output("Output");
  const int64_t taps = filter.numel() / filter.dims()[0];
  return 2 * static_cast<double>(image.numel()) * static_cast<double>(taps);
}

ConvGeometry::ConvGeometry(const ExecutionContext& ctx, bool is_transposed)
    : channels_last(HasChannelsLast(ctx, "data_format")) {
  const auto image = ImageDims::From(ctx.Input("Input")->dims(), channels_last);
  images = image.images;
  for (int axis = 0; axis < 2; ++axis) {
    windows[axis] = ConvWindow(ctx, is_transposed, axis, image.size[axis],
                               ctx.Input("Filter")->dims()[2 + axis]);
  }
}

ImageDims ConvOp::Convolved(const InferShapeContext& ctx,
                            ImageDims image) const {
  const DDim filter = ctx.GetInputDim("Filter");
  const int groups = ctx.Attr<int>("groups");
  const Channels channels = CheckWeights(
      filter,
      ctx.HasInput("Bias") ? ctx.GetInputDim("Bias") : DDim::UnknownRank(),
      groups, is_transposed_, axes_);
  OARLOCK_ENFORCE(
      Compatible(image.channels, channels.in),
      errors::InvalidArgument(
          "Input has %s channels, but Filter %s with groups = %d takes %s",
          image.channels, filter, groups, channels.in));

  image.channels = channels.out;
  for (int axis = 0; axis < axes_; ++axis) {
    Dim& size = image.size[axis];
    if (size.is_known() && filter[2 + axis].is_known()) {
      size =
          ConvWindow(ctx, is_transposed_, axis, size, filter[2 + axis]).output;
    } else if (!KeepsSize(ctx, axis, filter[2 + axis])) {
      size = Dim();
    }
  }
  return image;
}

DDim ConvOp::OutputDims(const InferShapeContext& ctx) const {
  const bool channels_last = HasChannelsLast(ctx, "data_format");
  return Convolved(ctx, ImageDims::From(ctx.GetInputDim("Input"), channels_last,
                                        axes_))
      .ToDims(channels_last);
}

void ConvOp::InferShape(InferShapeContext* ctx) const {
  ctx->SetOutputDim("Output", OutputDims(*ctx));
  ctx->ShareLoD("Input", "Output");
}

OpKernelType ConvOp::GetKernelTypeForVar(const std::string& var_name,
                                         const Tensor& tensor,
                                         const OpKernelType& expected) const {
  return {
      expected.data_type_, tensor.place(),
      var_name.ends_with("Filter") ? expected.data_layout_ : tensor.layout()};
}

// Whether the output size always equals the input's, and so keeps its name.
bool ConvOp::KeepsSize(const OpContext& ctx, int axis, Dim filter) const {
  if (is_transposed_ || !filter.is_known()) return false;
  const kernels::Window window = WindowOf(
      ctx, axis, 1, filter, ctx.Attr<std::vector<int>>("dilations")[axis]);
  return window.stride == 1 &&
         window.pad_before + window.pad_after + 1 == window.extent();
}

}  // namespace oarlock
