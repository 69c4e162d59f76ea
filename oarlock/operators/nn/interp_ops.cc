// Resizing images: nearest and bilinear, in Paddle's first and second forms.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/resize.h"
#include "oarlock/operators/nn/image.h"

namespace oarlock {
namespace {

enum class Method : uint8_t { kNearest, kBilinear };

template <Method kMethod, bool kIsV2>
class InterpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    const std::string method =
        kMethod == Method::kNearest ? "nearest" : "bilinear";
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "A batch of images.").OfType("T");
    AddInput("SizeTensor", "The height and the width, one element each.")
        .OfType(kIndexTypes)
        .AsDuplicable()
        .AsDispensable()
        .DecidesShape();
    AddInput("OutSize", "The height and the width.")
        .OfType(kIndexTypes)
        .AsDispensable()
        .DecidesShape();
    AddInput("Scale", "One factor, or one each for height and width.")
        .OfType(kWideFloatTypes)
        .AsDispensable()
        .DecidesShape();
    AddOutput("Out", "A batch of images.").OfType("T");
    if (kIsV2) {
      AddAttr<std::vector<float>>("scale", "As Scale, if it is not empty.")
          .SetDefault({});
    } else {
      AddAttr<float>("scale", "As Scale, if it is positive.").SetDefault(0);
    }
    AddAttr<int>("out_h", "The height.").SetDefault(0);
    AddAttr<int>("out_w", "The width.").SetDefault(0);
    AddAttr<std::string>("interp_method", "Repeats the operator's name.")
        .SetDefault(method)
        .InEnum({method});
    AddAttr<bool>("align_corners",
                  "Whether the corner pixels map onto each other.")
        .SetDefault(true);
    AddAttr<int>("align_mode",
                 "For bilinear without align_corners: 0 maps pixel "
                 "centres, and 1 their top left corners.")
        .SetDefault(1)
        .InEnum({0, 1});
    AddDataFormatAttr(*this, "data_layout");
    AddSample({{"X", {2, 3, 4, 5}}}, {{"out_h", 7}, {"out_w", 3}});
    AddComment(
        "Resizes by " + method +
        " interpolation, to the size that the first of "
        "SizeTensor, OutSize, Scale, `scale`, and `out_h` and `out_w` gives. " +
        (kIsV2 ? "A factor, if given, also sets where it samples."
               : "Where it samples depends only on the sizes."));
  }
};

// For height and width, or 0 where the program gives no factor.
std::array<float, 2> Factors(const OpContext& ctx, const Tensor* tensor) {
  std::vector<float> given;
  if (tensor != nullptr) {
    for (int64_t i = 0; i < std::min<int64_t>(tensor->numel(), 3); ++i) {
      given.push_back(tensor->at(i).To<float>());
    }
  } else {
    given = ctx.GetAttr("scale").ConvertedLike(given).Get<std::vector<float>>();
    if (given.empty() || given.front() <= 0) return {};
  }
  OARLOCK_ENFORCE((given.size() == 1 || given.size() == 2) &&
                      given.front() > 0 && given.back() > 0,
                  errors::InvalidArgument(
                      "the scale must be one or two positive numbers, got %s",
                      Attribute(given)));
  return {given.front(), given.back()};
}

std::array<SymbolicInt, 2> OutputSize(const InferShapeContext& ctx,
                                      const ImageDims& image) {
  for (const char* slot : {"SizeTensor", "OutSize"}) {
    if (!ctx.HasInput(slot)) continue;
    const auto size = ctx.GetInputInts(slot);
    if (!size) return {};
    OARLOCK_ENFORCE_EQ(size->size(), 2,
                       errors::InvalidArgument("%s must hold 2 numbers, got %d",
                                               slot, size->size()));
    return {(*size)[0], (*size)[1]};
  }
  const Tensor* scale = ctx.GetInputValue("Scale");
  if (scale == nullptr && ctx.HasInput("Scale")) return {};
  const std::array<float, 2> factors = Factors(ctx, scale);
  if (factors[0] == 0) {
    return {int64_t{ctx.Attr<int>("out_h")}, int64_t{ctx.Attr<int>("out_w")}};
  }
  std::array<SymbolicInt, 2> size;
  for (int axis = 0; axis < 2; ++axis) {
    if (!image.size[axis].is_known()) continue;
    // In float, as Paddle has it: a double would truncate differently.
    size[axis] = Scalar(static_cast<float>(image.size[axis]) * factors[axis])
                     .To<int64_t>();
  }
  return size;
}

class InterpOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_layout");
    ImageDims image = ImageDims::From(ctx->GetInputDim("X"), channels_last);
    const std::array<SymbolicInt, 2> size = OutputSize(*ctx, image);
    for (int axis = 0; axis < 2; ++axis) {
      OARLOCK_ENFORCE(image.size[axis] != 0,
                      errors::InvalidArgument("the images are empty"));
      OARLOCK_ENFORCE_GT(
          size[axis].value().value_or(1), 0,
          errors::InvalidArgument("the output's size must be positive, got %d",
                                  *size[axis].value()));
      image.size[axis] = size[axis].dim();
    }
    ctx->SetOutputDim("Out", image.ToDims(channels_last));
  }

  // The kernels need the width next to the height in memory.
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    if (HasChannelsLast(ctx, "data_layout")) {
      type.data_layout_ = DataLayout::kNCHW;
    }
    return type;
  }
};

// Positions are worked out in float, so that they round as Paddle's do.
std::vector<kernels::Sample> Samples(const OpContext& ctx, Method method,
                                     int64_t input, int64_t output,
                                     float factor) {
  const bool align_corners = ctx.Attr<bool>("align_corners");
  const bool maps_centres = method == Method::kBilinear && !align_corners &&
                            ctx.Attr<int>("align_mode") == 0;
  const int64_t inset = align_corners ? 1 : 0;
  float ratio = 0;
  if (output > 1) {
    ratio = factor > 0 && !align_corners
                ? 1 / factor
                : static_cast<float>(input - inset) /
                      static_cast<float>(output - inset);
  }
  std::vector<kernels::Sample> samples(output);
  for (int64_t i = 0; i < output; ++i) {
    const auto index = static_cast<float>(i);
    double position = maps_centres
                          ? std::max(0.0, (ratio * (index + 0.5)) - 0.5)
                          : ratio * index;
    if (method == Method::kNearest && align_corners) position += 0.5;
    const int64_t low = std::min(Cast<int64_t>(position), input - 1);
    const int64_t high = std::min(low + 1, input - 1);
    samples[i] = {low, high,
                  low == high ? 0 : position - static_cast<double>(low)};
  }
  return samples;
}

template <Method kMethod, bool kIsV2, typename T>
class InterpKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const bool channels_last = HasChannelsLast(ctx, "data_layout");
    const auto [height, width] = ImageDims::From(x->dims(), channels_last).size;
    const auto size = ImageDims::From(out->dims(), channels_last).size;
    std::array<float, 2> factors = {};
    if (kIsV2 && !ctx.HasInput("SizeTensor") && x->dims() != out->dims()) {
      factors = Factors(ctx, ctx.Input("Scale"));
    }
    const int64_t depth = x->strides()[channels_last ? 2 : 3];
    kernels::Resizing resizing = {
        x->numel() / height / width / depth,
        height,
        width,
        depth,
        Samples(ctx, kMethod, height, size[0], factors[0]),
        Samples(ctx, kMethod, width, size[1], factors[1])};
    return [x, out, cpu = &ctx.device_context<CPUDeviceContext>(),
            resizing = std::move(resizing)] {
      const auto resize = kMethod == Method::kNearest
                              ? kernels::ResizeNearest<T>
                              : kernels::ResizeBilinear<T>;
      resize(*cpu, resizing, x->data<T>(), out->data<T>());
    };
  }
};

#define REGISTER_INTERP_OP(op_type, ...)                            \
  REGISTER_OPERATOR(op_type, InterpOp, InterpMaker<__VA_ARGS__>);   \
  REGISTER_OP_CPU_KERNEL(op_type, InterpKernel<__VA_ARGS__, float>, \
                         InterpKernel<__VA_ARGS__, double>)

REGISTER_INTERP_OP(nearest_interp, Method::kNearest, false);
REGISTER_INTERP_OP(nearest_interp_v2, Method::kNearest, true);
REGISTER_INTERP_OP(bilinear_interp, Method::kBilinear, false);
REGISTER_INTERP_OP(bilinear_interp_v2, Method::kBilinear, true);

}  // namespace
}  // namespace oarlock
