// Resizing images: nearest, linear and cubic, in Paddle's first and second
// forms.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/interpolation/resampling.h"

namespace oarlock {
namespace {

enum class Method : uint8_t {
  kNearest,
  kLinear,
  kBilinear,
  kTrilinear,
  kBicubic
};

constexpr std::array kMethodNames = {"nearest", "linear", "bilinear",
                                     "trilinear", "bicubic"};
constexpr std::array kSizeAttrs = {"out_d", "out_h", "out_w"};

// The number of image axes. The nearest method takes one to three.
constexpr int AxesOf(Method method, int rank) {
  if (method == Method::kNearest) return std::clamp(rank - 2, 1, 3);
  if (method == Method::kLinear) return 1;
  return method == Method::kTrilinear ? 3 : 2;
}

// The gradient operator has one maker for all methods.
template <Method kMethod, bool kIsV2, bool kIsGradient = false>
class InterpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    const std::string method = kMethodNames[static_cast<int>(kMethod)];
    DeclareResampled(*this, kIsGradient, "A batch of images.");
    AddShapeInput(this, "SizeTensor",
                  "The size along each axis, one element each.")
        .AsDuplicable();
    AddShapeInput(this, "OutSize", "The size along each axis.");
    AddInput("Scale", "One factor, or one for each axis.")
        .OfType(kWideFloatTypes)
        .AsDispensable()
        .DecidesShape();
    AddOutput("Out", "A batch of images.").OfType("T");
    if (kIsV2) {
      AddAttr<std::vector<float>>("scale", "As Scale, if it is not empty.")
          .SetDefault({});
      AddAttr<std::vector<double>>(
          "double_scale",
          "Overrides `scale`, and is applied in double, as from Paddle 3.3 on.")
          .SetDefault({});
    } else {
      AddAttr<float>("scale", "As Scale, if it is positive.").SetDefault(0);
    }
    AddAttr<int>("out_d", "The depth.").SetDefault(0);
    AddAttr<int>("out_h", "The height.").SetDefault(0);
    AddAttr<int>("out_w", "The width.").SetDefault(0);
    AddAttr<std::string>("interp_method", kIsGradient
                                              ? "How X was resized."
                                              : "Repeats the operator's name.")
        .SetDefault(method)
        .InEnum(kIsGradient ? std::vector<std::string>(kMethodNames.begin(),
                                                       kMethodNames.end())
                            : std::vector{method});
    AddAttr<bool>("align_corners",
                  "Whether the corner pixels map onto each other.")
        .SetDefault(true);
    AddAttr<int>("align_mode",
                 "For linear methods without align_corners: 0 maps pixel "
                 "centres, and 1 their top left corners.")
        .SetDefault(1)
        .InEnum({0, 1});
    AddAnyRankFormatAttr(*this, "data_layout");
    if (kIsGradient) {
      AddSample({{"X", {2, 3, 4, 5}}, {"Grad", {2, 3, 7, 3}}},
                {{"out_h", 7}, {"out_w", 3}});
      AddComment(std::string("The gradient of the operators *_interp") +
                 (kIsV2 ? "_v2" : "") + ". Paddle lacks it.");
      return;
    }
    AddSample({{"X", DDim{2, 3, 4, 5, 2}.Slice(0, AxesOf(kMethod, 4) + 2)}},
              {{"out_d", 5}, {"out_h", 7}, {"out_w", 3}});
    AddComment(
        "Resizes by " + method +
        " interpolation, to the size that the first of "
        "SizeTensor, OutSize, Scale, `scale`, and `out_d` to `out_w` gives. " +
        (kIsV2 ? "A factor, if given, also sets where it samples."
               : "Where it samples depends only on the sizes."));
  }
};

// Multiplying in float truncates differently from double, so each scale factor
// keeps the precision in which Paddle applies it.
struct Factor {
  int64_t Apply(int64_t size) const {
    const double product =
        is_double ? static_cast<double>(size) * value
                  : static_cast<float>(size) * static_cast<float>(value);
    return Scalar(product).To<int64_t>();
  }

  // 0 where the program gives none.
  double value = 0;
  bool is_double = false;
};

std::vector<Factor> Factors(const OpContext& ctx, const Tensor* tensor,
                            int axes) {
  std::vector<double> given;
  if (tensor == nullptr && ctx.HasAttr("double_scale")) {
    given = ctx.Attr<std::vector<double>>("double_scale");
  }
  const bool is_double = !given.empty();
  if (tensor != nullptr) {
    for (int64_t i = 0; i < std::min<int64_t>(tensor->numel(), 4); ++i) {
      given.push_back(tensor->at(i).To<float>());
    }
  } else {
    if (!is_double) {
      given =
          ctx.GetAttr("scale").ConvertedLike(given).Get<std::vector<double>>();
    }
    if (given.empty() || given.front() <= 0) return std::vector<Factor>(axes);
  }
  if (given.size() == 1) given = std::vector(axes, given.front());
  OARLOCK_ENFORCE(
      std::ssize(given) == axes &&
          std::ranges::all_of(given, [](double x) { return x > 0; }),
      errors::InvalidArgument(
          "the scale must be one or %d positive numbers, got %s", axes,
          Attribute(given)));
  std::vector<Factor> factors;
  for (const double value : given) factors.push_back({value, is_double});
  return factors;
}

std::vector<SymbolicInt> OutputSize(const InferShapeContext& ctx,
                                    const DDim& image) {
  const int axes = image.size();
  std::vector<SymbolicInt> size(axes);
  for (const char* slot : {"SizeTensor", "OutSize"}) {
    if (!ctx.HasInput(slot)) continue;
    size = ctx.GetInputInts(slot).value_or(size);
    OARLOCK_ENFORCE_EQ(
        size.size(), axes,
        errors::InvalidArgument("%s must hold %d numbers, got %d", slot, axes,
                                size.size()));
    return size;
  }
  const Tensor* scale = ctx.GetInputValue("Scale");
  if (scale == nullptr && ctx.HasInput("Scale")) return size;
  const std::vector<Factor> factors = Factors(ctx, scale, axes);
  for (int axis = 0; axis < axes; ++axis) {
    if (factors[axis].value == 0) {
      size[axis] = int64_t{ctx.Attr<int>(kSizeAttrs[3 - axes + axis])};
    } else if (image[axis].is_known()) {
      size[axis] = factors[axis].Apply(image[axis]);
    }
  }
  return size;
}

Method MethodOf(const OpContext& ctx) {
  const auto* name =
      std::ranges::find(kMethodNames, ctx.Attr<std::string>("interp_method"));
  return static_cast<Method>(name - kMethodNames.begin());
}

class InterpOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_layout");
    const DDim x = ctx->GetInputDim("X");
    ImageDims image =
        ImageDims::From(x, channels_last, AxesOf(MethodOf(*ctx), x.size()));
    const std::vector<SymbolicInt> size = OutputSize(*ctx, image.size);
    for (int axis = 0; axis < image.size.size(); ++axis) {
      OARLOCK_ENFORCE(image.size[axis] != 0,
                      errors::InvalidArgument("the images are empty"));
      OARLOCK_ENFORCE_GT(
          size[axis].value().value_or(1), 0,
          errors::InvalidArgument("the output's size must be positive, got %d",
                                  *size[axis].value()));
      image.size[axis] = size[axis].dim();
    }
    SetResampledDims(ctx, image.ToDims(channels_last));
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
kernels::AxisTaps TapsOf(const OpContext& ctx, int axis, int64_t input,
                         int64_t output, double factor) {
  const Method method = MethodOf(ctx);
  const bool is_cubic = method == Method::kBicubic;
  const bool align_corners = ctx.Attr<bool>("align_corners");
  const bool maps_centres = method != Method::kNearest && !align_corners &&
                            (is_cubic || ctx.Attr<int>("align_mode") == 0);
  const int64_t inset = align_corners ? 1 : 0;
  float ratio = 0;
  if (output > 1) {
    ratio = factor > 0 && !align_corners
                ? static_cast<float>(1 / factor)
                : static_cast<float>(input - inset) /
                      static_cast<float>(output - inset);
  }
  kernels::AxisTaps taps(axis, input);
  for (int64_t i = 0; i < output; ++i) {
    const auto index = static_cast<float>(i);
    const double position =
        maps_centres ? (ratio * (index + 0.5)) - 0.5 : ratio * index;
    if (method == Method::kNearest) {
      taps.AddCopy(position + (align_corners ? 0.5 : 0));
    } else {
      taps.AddFiltered(position, {.is_cubic = is_cubic});
    }
  }
  return taps;
}

template <bool kIsV2>
class InterpKernel : public ResamplingKernel {
 public:
  Launch PrepareStrided(const ExecutionContext& ctx,
                        int64_t pitch) const override {
    const DDim& x = ctx.Input("X")->dims();
    const DDim& out = ctx.HasInput("Grad") ? ctx.Input("Grad")->dims()
                                           : ctx.Output("Out")->dims();
    const int axes = x.size() - 2;
    const int first = HasChannelsLast(ctx, "data_layout") ? 1 : 2;
    std::vector<Factor> factors(axes);
    if (kIsV2 && !ctx.HasInput("SizeTensor") && x != out) {
      factors = Factors(ctx, ctx.Input("Scale"), axes);
    }
    std::vector<kernels::AxisTaps> taps;
    for (int axis = first; axis < first + axes; ++axis) {
      taps.push_back(
          TapsOf(ctx, axis, x[axis], out[axis], factors[axis - first].value));
    }
    return PrepareResampling(ctx, taps, 0, pitch);
  }
};

void InterpGradient(const GradContext& ctx) {
  const std::string version = ctx.HasAttr("double_scale") ? "_v2" : "";
  SetResamplingGradient(
      ctx, ctx.HasInput("Grad")
               ? ctx.Attr<std::string>("interp_method") + "_interp" + version
               : "interp" + version + "_grad");
}

// Registers `op_type` and its _v2 form, with their kernels and gradients.
#define OARLOCK_INTERP_OPS(op_type, method)                                 \
  REGISTER_OPERATOR(op_type, InterpOp, InterpMaker<method, false>);         \
  REGISTER_OP_KERNELS(op_type, InterpKernel<false>, kWideFloatTypes);       \
  REGISTER_GPU_KERNELS(op_type, InterpKernel<false>, cuda::kGpuFloatTypes); \
  REGISTER_OP_GRADIENT(op_type, InterpGradient);                            \
  REGISTER_OP_GRADIENT(op_type##_v2, InterpGradient);                       \
  REGISTER_OPERATOR(op_type##_v2, InterpOp, InterpMaker<method, true>);     \
  REGISTER_OP_KERNELS(op_type##_v2, InterpKernel<true>, kWideFloatTypes);   \
  REGISTER_GPU_KERNELS(op_type##_v2, InterpKernel<true>, cuda::kGpuFloatTypes)

OARLOCK_INTERP_OPS(nearest_interp, Method::kNearest);
OARLOCK_INTERP_OPS(linear_interp, Method::kLinear);
OARLOCK_INTERP_OPS(bilinear_interp, Method::kBilinear);
OARLOCK_INTERP_OPS(trilinear_interp, Method::kTrilinear);
OARLOCK_INTERP_OPS(bicubic_interp, Method::kBicubic);

REGISTER_OPERATOR(interp_grad, InterpOp,
                  InterpMaker<Method::kBilinear, false, true>);
REGISTER_OP_KERNELS(interp_grad, InterpKernel<false>, kWideFloatTypes);
REGISTER_OP_GRADIENT(interp_grad, InterpGradient);
REGISTER_OPERATOR(interp_v2_grad, InterpOp,
                  InterpMaker<Method::kBilinear, true, true>);
REGISTER_OP_KERNELS(interp_v2_grad, InterpKernel<true>, kWideFloatTypes);
REGISTER_OP_GRADIENT(interp_v2_grad, InterpGradient);

}  // namespace
}  // namespace oarlock
