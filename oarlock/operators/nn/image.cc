#include "oarlock/operators/nn/image.h"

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

bool HasChannelsLast(const OpContext& ctx, std::string_view attr) {
  return ctx.Attr<std::string>(attr) == "NHWC";
}

ImageDims ImageDims::From(const DDim& dims, bool channels_last) {
  OARLOCK_ENFORCE_EQ(
      dims.size(), 4,
      errors::InvalidArgument("a batch of images has 4 dims, but got shape %s",
                              dims));
  if (channels_last) return {dims[0], dims[3], {dims[1], dims[2]}};
  return {dims[0], dims[1], {dims[2], dims[3]}};
}

DDim ImageDims::ToDims(bool channels_last) const {
  if (channels_last) return {images, size[0], size[1], channels};
  return {images, channels, size[0], size[1]};
}

OpKernelType ChannelsLastOp::GetExpectedKernelType(
    const ExecutionContext& ctx) const {
  OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
  // Dims that end in the channels have them innermost when they are row-major.
  type.data_layout_ = HasChannelsLast(ctx, "data_format") ? DataLayout::kNCHW
                                                          : DataLayout::kNHWC;
  return type;
}

void AddPairAttr(OpProtoAndCheckerMaker& maker, std::string_view name,
                 std::string_view comment) {
  maker.AddAttr<std::vector<int>>(name, comment)
      .SetDefault({1, 1})
      .GreaterThan(0)
      .AddCustomChecker([](const std::vector<int>& pair) {
        OARLOCK_ENFORCE_EQ(pair.size(), 2,
                           errors::InvalidArgument(
                               "must hold 2 numbers, got %d", pair.size()));
      });
}

void AddWindowAttrs(OpProtoAndCheckerMaker& maker) {
  AddPairAttr(maker, "strides", "The window's step down and across.");
  maker
      .AddAttr<std::vector<int>>(
          "paddings", "[vertical, horizontal], or [top, bottom, left, right].")
      .SetDefault({0, 0})
      .EqualGreaterThan(0)
      .AddCustomChecker([](const std::vector<int>& paddings) {
        OARLOCK_ENFORCE(
            paddings.size() == 2 || paddings.size() == 4,
            errors::InvalidArgument("must hold 2 or 4 numbers, got %d",
                                    paddings.size()));
      });
  maker
      .AddAttr<std::string>(
          "padding_algorithm",
          "EXPLICIT uses `paddings`, and VALID none. SAME pads, "
          "more at the end, to give ceil(size / stride) positions.")
      .SetDefault("EXPLICIT")
      .InEnum({"EXPLICIT", "SAME", "VALID"});
  AddDataFormatAttr(maker, "data_format");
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
  kernels::Window window = {
      .input = input,
      .size = size,
      .stride = ctx.Attr<std::vector<int>>("strides")[axis],
      .dilation = dilation};
  const auto& algorithm = ctx.Attr<std::string>("padding_algorithm");
  if (algorithm == "EXPLICIT") {
    const auto& paddings = ctx.Attr<std::vector<int>>("paddings");
    window.pad_before = paddings[paddings.size() == 2 ? axis : 2 * axis];
    window.pad_after = paddings[paddings.size() == 2 ? axis : (2 * axis) + 1];
  } else if (algorithm == "SAME") {
    const int64_t positions = (input + window.stride - 1) / window.stride;
    const int64_t total =
        std::max<int64_t>(((positions - 1) * window.stride) + size - input, 0);
    window.dilation = 1;
    window.pad_before = total / 2;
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
