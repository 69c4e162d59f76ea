#include "oarlock/operators/common/image.h"

#include <algorithm>
#include <string>

namespace oarlock {

void AddDataFormatAttr(OpProtoAndCheckerMaker& maker, std::string_view name) {
  maker
      .AddAttr<std::string>(name,
                            "NHWC has the channels in the last dim; the others "
                            "have them in dim 1.")
      .SetDefault("NCHW")
      .InEnum({"NCHW", "NHWC", "AnyLayout"});
}

void AddAnyRankFormatAttr(OpProtoAndCheckerMaker& maker,
                          std::string_view name) {
  maker
      .AddAttr<std::string>(name,
                            "Names that end in C have the channels in the last "
                            "dim; the others have them in dim 1.")
      .SetDefault("NCHW")
      .InEnum({"NCHW", "NHWC", "AnyLayout", "NCW", "NWC", "NCDHW", "NDHWC"});
}

int ChannelAxis(const OpContext& ctx, std::string_view attr, const DDim& x) {
  OARLOCK_ENFORCE_GE(
      x.size(), 2, errors::InvalidArgument("X of shape %s has no channels", x));
  return HasChannelsLast(ctx, attr) ? x.size() - 1 : 1;
}

bool HasChannelsLast(const OpContext& ctx, std::string_view attr) {
  return ctx.HasAttr(attr) && ctx.Attr<std::string>(attr).ends_with('C');
}

ImageDims ImageDims::From(const DDim& dims, bool channels_last, int axes) {
  OARLOCK_ENFORCE_EQ(
      dims.size(), axes + 2,
      errors::InvalidArgument("a batch of images has %d dims, but got shape %s",
                              axes + 2, dims));
  if (channels_last) return {dims[0], dims[axes + 1], dims.Slice(1, axes + 1)};
  return {dims[0], dims[1], dims.Slice(2, axes + 2)};
}

DDim ImageDims::ToDims(bool channels_last) const {
  DDim dims = {images};
  if (!channels_last) dims.push_back(channels);
  for (const Dim dim : size) dims.push_back(dim);
  if (channels_last) dims.push_back(channels);
  return dims;
}

std::array<int64_t, 5> StepsOf(const Strides& strides, int axes,
                               bool channels_last) {
  std::array<int64_t, 5> steps = {strides[0],
                                  strides[channels_last ? axes + 1 : 1]};
  std::copy_n(strides.begin() + (channels_last ? 1 : 2), axes,
              steps.end() - axes);
  return steps;
}

OpKernelType ChannelsLastOp::GetExpectedKernelType(
    const ExecutionContext& ctx) const {
  OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
  // If the dims already end in the channels, row-major is channels-last.
  type.data_layout_ = HasChannelsLast(ctx, "data_format") ? DataLayout::kNCHW
                                                          : DataLayout::kNHWC;
  return type;
}

void AddPerAxisAttr(OpProtoAndCheckerMaker& maker, std::string_view name,
                    std::string_view comment, int axes) {
  maker.AddAttr<std::vector<int>>(name, comment)
      .SetDefault(std::vector<int>(axes, 1))
      .GreaterThan(0)
      .AddCustomChecker([axes](const std::vector<int>& numbers) {
        OARLOCK_ENFORCE_EQ(
            numbers.size(), axes,
            errors::InvalidArgument("must hold %d numbers, got %d", axes,
                                    numbers.size()));
      });
}

void AddSlidingAttrs(OpProtoAndCheckerMaker& maker, int axes) {
  AddPerAxisAttr(maker, "strides", "The window's step along each axis.", axes);
  maker
      .AddAttr<std::vector<int>>(
          "paddings",
          "For each axis, one number for both ends, or two: before and after.")
      .SetDefault(std::vector<int>(axes, 0))
      .EqualGreaterThan(0)
      .AddCustomChecker([axes](const std::vector<int>& paddings) {
        OARLOCK_ENFORCE(
            std::ssize(paddings) == axes || std::ssize(paddings) == 2 * axes,
            errors::InvalidArgument("must hold %d or %d numbers, got %d", axes,
                                    2 * axes, paddings.size()));
      });
  maker
      .AddAttr<std::string>(
          "padding_algorithm",
          "EXPLICIT uses `paddings`, and VALID none. SAME pads, "
          "more at the end, to give ceil(size / stride) positions. SAME_UPPER "
          "and SAME_LOWER, which Paddle lacks, are ONNX's.")
      .SetDefault("EXPLICIT")
      .InEnum({"EXPLICIT", "SAME", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void AddWindowAttrs(OpProtoAndCheckerMaker& maker, int axes) {
  AddSlidingAttrs(maker, axes);
  (axes == 2 ? AddDataFormatAttr : AddAnyRankFormatAttr)(maker, "data_format");
}

kernels::Window WindowOf(const OpContext& ctx, int axis, int64_t input,
                         int64_t size, int64_t dilation) {
  // Attributes are ints too, so no product of two of these can overflow.
  OARLOCK_ENFORCE(
      input <= INT32_MAX && size >= 1 && size <= INT32_MAX,
      errors::InvalidArgument(
          "image and window sizes must be below 2^31, and windows at "
          "least 1, but they are %d and %d",
          input, size));
  const auto& strides = ctx.Attr<std::vector<int>>("strides");
  kernels::Window window = {.input = input,
                            .size = size,
                            .stride = strides[axis],
                            .dilation = dilation};
  const auto& algorithm = ctx.Attr<std::string>("padding_algorithm");
  if (algorithm == "EXPLICIT") {
    const auto& paddings = ctx.Attr<std::vector<int>>("paddings");
    const bool is_even = paddings.size() == strides.size();
    window.pad_before = paddings[is_even ? axis : 2 * axis];
    window.pad_after = paddings[is_even ? axis : (2 * axis) + 1];
  } else if (algorithm != "VALID") {
    if (algorithm == "SAME") window.dilation = 1;
    const int64_t positions = (input + window.stride - 1) / window.stride;
    const int64_t total = std::max<int64_t>(
        ((positions - 1) * window.stride) + window.extent() - input, 0);
    window.pad_before = (total + (algorithm == "SAME_LOWER" ? 1 : 0)) / 2;
    window.pad_after = total - window.pad_before;
  }
  return window;
}

int64_t CountPositions(const kernels::Window& window, bool ceil) {
  const int64_t padded = window.input + window.pad_before + window.pad_after;
  const int64_t room =
      padded - window.extent() + (ceil ? window.stride - 1 : 0);
  OARLOCK_ENFORCE_GE(
      room, 0,
      errors::InvalidArgument(
          "the input is too small: a window of %d does not fit in "
          "a padded size of %d",
          window.extent(), padded));
  return (room / window.stride) + 1;
}

}  // namespace oarlock
