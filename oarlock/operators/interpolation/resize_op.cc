#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/kernels/cuda/resample.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/interpolation/resampling.h"

namespace oarlock {
namespace {

template <bool kIsGradient>
class ResizeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    DeclareResampled(*this, kIsGradient, "The operand.");
    AddShapeInput(this, "Sizes", "The size along each of `axes`.");
    AddInput("Scales",
             "A factor for each of `axes`, if Sizes is left out or empty.")
        .OfType(kWideFloatTypes)
        .AsDispensable()
        .DecidesShape();
    AddInput("Roi",
             "For tf_crop_and_resize: the starts, then the ends, from 0 to 1.")
        .OfType(kFloatTypes)
        .AsDispensable()
        .DecidesShape();
    AddOutput("Out", kIsGradient ? "The gradient of X." : "X, resized.")
        .OfType("T");
    AddAttr<std::vector<int>>("axes",
                              "Those that are resized, or all if empty.")
        .SetDefault({});
    AddChoice("mode", "How inputs are mixed.", {"nearest", "linear", "cubic"});
    AddChoice("coordinate_transformation_mode", "Where in X an output lies.",
              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
               "align_corners", "asymmetric", "tf_half_pixel_for_nn",
               "tf_crop_and_resize"});
    AddChoice("nearest_mode",
              "How a position is rounded. by_scale rounds up on an axis that "
              "shrinks, and otherwise down.",
              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
               "by_scale"});
    AddChoice("keep_aspect_ratio_policy",
              "Whether Sizes is exact, or a bound on one factor for all axes.",
              {"stretch", "not_larger", "not_smaller"});
    AddAttr<float>("cubic_coeff_a", "The cubic filter's parameter.")
        .SetDefault(-0.75F);
    AddAttr<bool>("antialias",
                  "Whether the filter widens on an axis that shrinks.")
        .SetDefault(false);
    AddAttr<bool>(
        "exclude_outside",
        "Whether taps beyond the ends are dropped. If not, the ends repeat.")
        .SetDefault(false);
    AddAttr<bool>("whole_lengths",
                  "Whether corners are aligned on Out's size, and not on the "
                  "fraction that Scales gives.")
        .SetDefault(false);
    AddAttr<float>("extrapolation_value",
                   "For the part of Roi that is outside X.")
        .SetDefault(0);
    std::vector<SampleInput> sample = {{"X", {2, 3, 4, 5}},
                                       {"Sizes", {2}, {7, 3}}};
    if (kIsGradient) sample.push_back({"Grad", {2, 3, 7, 3}});
    AddSample(sample, {{"axes", {2, 3}}});
    AddComment(kIsGradient ? "The gradient of resize. Paddle lacks it."
                           : "Resamples along any axes, as ONNX's Resize does. "
                             "Paddle lacks it.");
  }

 private:
  void AddChoice(const char* name, const char* comment,
                 const std::vector<std::string>& choices) {
    AddAttr<std::string>(name, comment)
        .SetDefault(choices.front())
        .InEnum(choices);
  }
};

std::vector<int> ResizedAxes(const OpContext& ctx, const DDim& x) {
  const auto& given = ctx.Attr<std::vector<int>>("axes");
  std::vector<int> axes;
  for (int axis = 0; axis < x.size() && given.empty(); ++axis) {
    axes.push_back(axis);
  }
  for (const int axis : given) {
    OARLOCK_ENFORCE(std::ranges::count(axes, x.Axis(axis)) == 0,
                    errors::InvalidArgument("axis %d is given twice", axis));
    axes.push_back(x.Axis(axis));
  }
  return axes;
}

std::vector<double> NumbersOf(const Tensor& tensor, const char* slot,
                              size_t count) {
  OARLOCK_ENFORCE_EQ(
      tensor.numel(), count,
      errors::InvalidArgument("%s must hold %d numbers, but has shape %s", slot,
                              count, tensor.dims()));
  std::vector<double> numbers;
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    numbers.push_back(tensor.at(i).To<double>());
  }
  return numbers;
}

// How one axis changes. The factor is a fraction, so that it stays exact.
struct Stretch {
  double Undo(double position) const { return position * from / to; }

  Dim size;
  double to = 1;
  double from = 1;
  // `size` before it was rounded.
  double length = 0;
};

std::vector<Stretch> ByScales(const DDim& x, const std::vector<int>& axes,
                              const Tensor& scales) {
  std::vector<Stretch> stretches;
  for (const double scale : NumbersOf(scales, "Scales", axes.size())) {
    OARLOCK_ENFORCE(scale > 0, errors::InvalidArgument(
                                   "a scale must be positive, got %s", scale));
    const Dim input = x[axes[stretches.size()]];
    Stretch stretch = {scale == 1 ? input : Dim(), scale, 1,
                       static_cast<double>(input)};
    if (input.is_known() && scale != 1) {
      // In float, 10 * 0.7 is 7, as the program's author meant.
      stretch.length = static_cast<float>(input) * static_cast<float>(scale);
      stretch.size = Scalar(std::floor(stretch.length)).To<int64_t>();
    }
    stretches.push_back(stretch);
  }
  return stretches;
}

std::vector<Stretch> BySizes(const OpContext& ctx, const DDim& x,
                             const std::vector<int>& axes, const DDim& sizes) {
  OARLOCK_ENFORCE_EQ(
      sizes.size(), axes.size(),
      errors::InvalidArgument("Sizes must hold %d numbers, got %d", axes.size(),
                              sizes.size()));
  std::vector<Stretch> stretches;
  bool is_known = sizes.is_known();
  for (int i = 0; i < sizes.size(); ++i) {
    const auto size = static_cast<double>(sizes[i]);
    stretches.push_back(
        {sizes[i], size, static_cast<double>(x[axes[i]]), size});
    is_known = is_known && x[axes[i]].is_known();
  }
  const auto& policy = ctx.Attr<std::string>("keep_aspect_ratio_policy");
  if (policy == "stretch" || axes.empty()) return stretches;
  if (!is_known) return std::vector<Stretch>(axes.size());
  const auto [least, most] = std::ranges::minmax(
      stretches, {}, [](const Stretch& one) { return one.to / one.from; });
  const Stretch common = policy == "not_larger" ? least : most;
  for (Stretch& stretch : stretches) {
    const double length = stretch.from * common.to / common.from;
    stretch = {Scalar(std::round(length)).To<int64_t>(), common.to, common.from,
               length};
  }
  return stretches;
}

class ResizeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    const std::vector<int> axes = ResizedAxes(*ctx, dims);
    const auto count = [&](const char* slot) {
      return ctx->HasInput(slot) ? ctx->GetInputDim(slot).numel() : Dim(0);
    };
    OARLOCK_ENFORCE(
        (count("Sizes") != 0 || count("Scales") != 0) &&
            (count("Sizes") <= 0 || count("Scales") <= 0),
        errors::InvalidArgument("one of Sizes and Scales must be given"));
    std::vector<Stretch> stretches(axes.size());
    if (count("Sizes") != 0) {
      if (const auto sizes = ctx->GetInputInts("Sizes")) {
        stretches = BySizes(*ctx, dims, axes, ShapeOf(sizes));
      }
    } else if (const Tensor* scales = ctx->GetInputValue("Scales")) {
      stretches = ByScales(dims, axes, *scales);
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      OARLOCK_ENFORCE(dims[axes[i]] != 0 || stretches[i].size <= 0,
                      errors::InvalidArgument("an empty axis cannot grow"));
      dims[axes[i]] = stretches[i].size;
    }
    SetResampledDims(ctx, dims);
  }
};

struct Crop {
  double start = 0;
  double end = 1;
};

// Nullopt outside a cropped input.
std::optional<double> PositionOf(const std::string& mode, int64_t output,
                                 double input, const Stretch& stretch,
                                 Crop crop) {
  const auto x = static_cast<double>(output);
  const bool is_single = stretch.length <= 1;
  if (mode == "asymmetric") return stretch.Undo(x);
  if (mode == "tf_half_pixel_for_nn") return stretch.Undo(x + 0.5);
  if (mode == "align_corners") {
    return is_single ? 0 : x * (input - 1) / (stretch.length - 1);
  }
  if (mode == "tf_crop_and_resize") {
    const double share = is_single ? 0.5 : x / (stretch.length - 1);
    // In float, an end that is meant to be on the edge does not fall off it.
    const double position = static_cast<float>(
        std::lerp(crop.start, crop.end, share) * (input - 1));
    if (position < 0 || position > input - 1) return std::nullopt;
    return position;
  }
  if (mode == "pytorch_half_pixel" && stretch.size == 1) return 0;
  const double centred = stretch.Undo(x + 0.5) - 0.5;
  if (mode != "half_pixel_symmetric") return centred;
  return centred +
         ((input - stretch.Undo(static_cast<double>(stretch.size))) / 2);
}

// A float scale such as 1.6 is a little off, which must not tip the rounding.
double Nearest(const std::string& mode, double exact, bool shrinks) {
  const double half_steps = std::round(2 * exact) / 2;
  const double position =
      std::abs(exact - half_steps) <= 6e-8 * (std::abs(exact) + 1) ? half_steps
                                                                   : exact;
  if (mode == "round_prefer_floor") return std::ceil(position - 0.5);
  if (mode == "round_prefer_ceil") return std::floor(position + 0.5);
  return mode == "ceil" || (mode == "by_scale" && shrinks)
             ? std::ceil(position)
             : std::floor(position);
}

kernels::AxisTaps ResizeTaps(const OpContext& ctx, int axis, int64_t input,
                             const Stretch& stretch, Crop crop) {
  const auto& mode = ctx.Attr<std::string>("mode");
  const auto& mapping = ctx.Attr<std::string>("coordinate_transformation_mode");
  const auto& rounding = ctx.Attr<std::string>("nearest_mode");
  const double shrinkage = stretch.Undo(1);
  const kernels::ResamplingFilter filter = {
      .is_cubic = mode == "cubic",
      .cubic_a = ctx.Attr<float>("cubic_coeff_a"),
      .width = ctx.Attr<bool>("antialias") ? std::max(shrinkage, 1.0) : 1,
      .excludes_outside = ctx.Attr<bool>("exclude_outside")};
  kernels::AxisTaps taps(axis, input);
  for (int64_t i = 0; i < stretch.size; ++i) {
    const auto position =
        PositionOf(mapping, i, static_cast<double>(input), stretch, crop);
    if (!position) {
      taps.AddOutside();
    } else if (mode == "nearest") {
      taps.AddCopy(Nearest(rounding, *position, shrinkage > 1));
    } else {
      taps.AddFiltered(*position, filter);
    }
  }
  return taps;
}

class ResizeKernel : public ResamplingKernel {
 public:
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    const DDim& x = ctx.Input("X")->dims();
    return x.has_rank() && x.size() <= cuda::Resampling::kMostAxes
               ? ""
               : "a fifth axis";
  }

  Launch PrepareStrided(const ExecutionContext& ctx,
                        int64_t pitch) const override {
    const DDim& x = ctx.Input("X")->dims();
    const std::vector<int> axes = ResizedAxes(ctx, x);
    const auto given = [&](const char* slot) {
      const Tensor* tensor = ctx.Input(slot);
      return tensor != nullptr && tensor->numel() > 0 ? tensor : nullptr;
    };
    DDim sizes;
    for (int64_t i = 0;
         given("Sizes") != nullptr && i < given("Sizes")->numel(); ++i) {
      sizes.push_back(given("Sizes")->at(i).To<int64_t>());
    }
    std::vector<Stretch> stretches =
        sizes.empty() ? ByScales(x, axes, *ctx.Input("Scales"))
                      : BySizes(ctx, x, axes, sizes);
    if (ctx.Attr<bool>("whole_lengths")) {
      for (Stretch& stretch : stretches) {
        stretch.length = static_cast<double>(stretch.size);
      }
    }
    const bool crops =
        ctx.Attr<std::string>("coordinate_transformation_mode") ==
        "tf_crop_and_resize";
    std::vector<double> roi;
    if (crops && given("Roi") != nullptr) {
      roi = NumbersOf(*given("Roi"), "Roi", 2 * axes.size());
    }

    std::vector<kernels::AxisTaps> taps;
    for (int axis = 0; axis < x.size(); ++axis) {
      const size_t i = std::ranges::find(axes, axis) - axes.begin();
      if (i == axes.size() ||
          (!crops && stretches[i].to == stretches[i].from)) {
        continue;
      }
      const Crop crop =
          roi.empty() ? Crop() : Crop{roi[i], roi[axes.size() + i]};
      taps.push_back(ResizeTaps(ctx, axis, x[axis], stretches[i], crop));
    }
    return PrepareResampling(ctx, taps, ctx.Attr<float>("extrapolation_value"),
                             pitch);
  }
};

REGISTER_OPERATOR(resize, ResizeOp, ResizeMaker<false>);
REGISTER_OP_KERNELS(resize, ResizeKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(resize, ResizeKernel, cuda::kGpuFloatTypes);

REGISTER_OP_GRADIENT(resize, [](const GradContext& ctx) {
  SetResamplingGradient(ctx, "resize_grad");
});

REGISTER_OPERATOR(resize_grad, ResizeOp, ResizeMaker<true>);
REGISTER_OP_KERNELS(resize_grad, ResizeKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(resize_grad, [](const GradContext& ctx) {
  SetResamplingGradient(ctx, "resize");
});

}  // namespace
}  // namespace oarlock
