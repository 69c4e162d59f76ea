// Sampling images at the points of a grid, and making such grids.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "oarlock/kernels/cpu/resize/resample.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

constexpr int kMostAxes = 3;
constexpr const char* kAlignCorners =
    "Whether -1 and 1 are the centres of the end pixels, and not their outer "
    "edges.";

class GridSamplerMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "[batch, channels, size...], with one to three sizes.")
        .OfType("T");
    AddInput("Grid", "[batch, size..., axes]: points from -1 to 1, as x, y, z.")
        .OfType("T");
    AddOutput("Output", "[batch, channels, the grid's size...]").OfType("T");
    AddAttr<std::string>(
        "mode",
        "How pixels are mixed. nearest breaks ties away from zero, as Paddle 2 "
        "does, and nearest_even toward the even pixel.")
        .SetDefault("bilinear")
        .InEnum({"bilinear", "nearest", "nearest_even", "bicubic"});
    AddAttr<std::string>("padding_mode", "What lies outside the images.")
        .SetDefault("zeros")
        .InEnum({"zeros", "border", "reflection"});
    AddAttr<bool>("align_corners", kAlignCorners).SetDefault(true);
    AddSample({{"X", {2, 3, 4, 5}}, {"Grid", {2, 6, 7, 2}}});
    AddComment("Samples each image at the points of its grid.");
  }
};

class GridSamplerOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const int axes = std::clamp(x.size() - 2, 1, kMostAxes);
    ImageDims image = ImageDims::From(x, false, axes);
    OARLOCK_ENFORCE(image.size.numel() != 0,
                    errors::InvalidArgument("the images are empty"));
    DDim grid = DDim::Unknown(x.size());
    grid[0] = image.images;
    grid[axes + 1] = axes;
    grid = MatchInputDim(*ctx, "Grid", grid);
    ctx->SetOutputDim(
        "Output",
        ImageDims{grid[0], image.channels, grid.Slice(1, axes + 1)}.ToDims(
            false));
  }
};

// The weighted pixels that make up one sample.
template <typename T>
struct Footprint {
  int count = 0;
  std::array<int64_t, 64> offsets;
  std::array<T, 64> weights;
};

template <typename T>
class Sampler {
 public:
  explicit Sampler(const OpContext& ctx)
      : aligns_(ctx.Attr<bool>("align_corners")),
        is_nearest_(ctx.Attr<std::string>("mode").starts_with("nearest")),
        ties_to_even_(ctx.Attr<std::string>("mode") == "nearest_even"),
        is_cubic_(ctx.Attr<std::string>("mode") == "bicubic"),
        pads_zeros_(ctx.Attr<std::string>("padding_mode") == "zeros"),
        reflects_(ctx.Attr<std::string>("padding_mode") == "reflection") {}

  // Interpolates along one more axis, for each pixel of `from`.
  void AddAxis(const Footprint<T>& from, T point, int64_t size, int64_t stride,
               Footprint<T>* to) const {
    const auto length = static_cast<double>(size);
    // Positions are rounded to T, so that ties fall as in other frameworks.
    double position =
        is_nearest_ ? InPixels<T>(point, size) : InPixels<double>(point, size);
    if (!is_cubic_) position = Padded(position, length);
    to->count = 0;
    const auto add = [&](double pixel, double weight) {
      if (is_cubic_) pixel = Padded(pixel, length);
      if (!(pixel >= 0 && pixel < length) || weight == 0) return;
      const int64_t offset =
          std::min(static_cast<int64_t>(pixel), size - 1) * stride;
      for (int i = 0; i < from.count; ++i, ++to->count) {
        to->offsets[to->count] = from.offsets[i] + offset;
        to->weights[to->count] = from.weights[i] * static_cast<T>(weight);
      }
    };
    const double low = std::floor(position);
    const double fraction = position - low;
    if (is_nearest_) {
      add(ties_to_even_ ? std::nearbyint(position) : std::round(position), 1);
    } else if (is_cubic_) {
      for (const int step : {-1, 0, 1, 2}) {
        add(low + step, kernels::CubicWeight(step - fraction, -0.75));
      }
    } else {
      add(low, 1 - fraction);
      add(low + 1, fraction);
    }
  }

 private:
  template <typename Real>
  Real InPixels(Real point, int64_t size) const {
    const auto length = static_cast<Real>(size);
    return aligns_ ? (point + 1) / 2 * (length - 1)
                   : (((point + 1) * length) - 1) / 2;
  }

  double Padded(double position, double length) const {
    if (pads_zeros_) return position;
    const double start = aligns_ ? 0 : -0.5;
    const double span = aligns_ ? length - 1 : length;
    if (reflects_ && span > 0 &&
        (position < start || position > start + span)) {
      const double phase = std::fmod(std::abs(position - start), 2 * span);
      position = start + std::min(phase, (2 * span) - phase);
    }
    return std::clamp(position, 0.0, length - 1);
  }

  bool aligns_;
  bool is_nearest_;
  bool ties_to_even_;
  bool is_cubic_;
  bool pads_zeros_;
  bool reflects_;
};

template <typename T>
class GridSamplerKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* output = ctx.Output("Output");
    const int axes = x->dims().size() - 2;
    const int64_t channels = x->dims()[1];
    const int64_t points = output->strides()[1];
    const auto sample = [=, grid = ctx.Input("Grid"), sampler = Sampler<T>(ctx),
                         strides = x->strides()](int64_t begin, int64_t end) {
      std::array<Footprint<T>, 2> prints;
      for (int64_t point = begin; point < end; ++point) {
        prints[0].count = 1;
        prints[0].offsets[0] = point / points * strides[0];
        prints[0].weights[0] = 1;
        for (int i = 0; i < axes; ++i) {
          const int axis = axes + 1 - i;
          sampler.AddAxis(prints[i % 2], grid->data<T>()[(point * axes) + i],
                          x->dims()[axis], strides[axis], &prints[(i + 1) % 2]);
        }
        const Footprint<T>& print = prints[axes % 2];
        const T* plane = x->data<T>();
        T* out = output->data<T>() + (point / points * channels * points) +
                 (point % points);
        for (int64_t c = 0; c < channels; ++c, plane += strides[1]) {
          T sum = 0;
          for (int i = 0; i < print.count; ++i) {
            sum += print.weights[i] * plane[print.offsets[i]];
          }
          out[c * points] = sum;
        }
      }
    };
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      cpu->ParallelFor(x->dims()[0] * points, 32 + (4 * channels), sample);
    };
  }
};

class AffineGridMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Theta", "[batch, 2, 3] or [batch, 3, 4].").OfType("T");
    AddShapeInput(this, "OutputShape",
                  "Stands in for an empty `output_shape`.");
    AddOutput("Output", "[batch, size..., 2 or 3]").OfType("T");
    AddAttr<std::vector<int>>("output_shape", "[batch, channels, size...]")
        .SetDefault({});
    AddAttr<bool>("align_corners", kAlignCorners).SetDefault(true);
    AddSample({{"Theta", {4, 2, 3}}}, {{"output_shape", {4, 1, 5, 6}}});
    AddComment(
        "A grid for grid_sampler: the affine map of each pixel's position.");
  }
};

class AffineGridOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim theta = MatchInputDim(*ctx, "Theta", DDim::Unknown(3));
    DDim shape(ctx->Attr<std::vector<int>>("output_shape"));
    if (shape.empty() && ctx->HasInput("OutputShape")) {
      // Only the sizes count: exporters leave -1 for the batch.
      auto ints = ctx->GetInputInts("OutputShape");
      if (!ints) {
        ctx->SetOutputDim("Output", DDim::UnknownRank());
        return;
      }
      for (const SymbolicInt& size : *ints) shape.push_back(size.dim());
    }
    const int axes = shape.size() - 2;
    OARLOCK_ENFORCE(
        (axes == 2 || axes == 3) &&
            (!ctx->IsRuntime() || shape.Slice(2, axes + 2).is_known()),
        errors::InvalidArgument("%s is no shape of images in 2-D or 3-D",
                                shape));
    MatchInputDim(*ctx, "Theta", {Dim(), axes, axes + 1});
    ctx->SetOutputDim(
        "Output",
        ImageDims{theta[0], axes, shape.Slice(2, axes + 2)}.ToDims(true));
  }
};

template <typename T>
class AffineGridKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Tensor& output = *ctx.Output("Output");
    const DDim& dims = output.dims();
    const int axes = dims.size() - 2;
    const int64_t inset = ctx.Attr<bool>("align_corners") ? 1 : 0;
    const T* thetas = ctx.Input("Theta")->data<T>();
    T* out = output.data<T>();
    for (int64_t point = 0, count = output.numel() / axes; point < count;
         ++point) {
      std::array<double, kMostAxes> position{};
      int64_t rest = point;
      for (int i = 0; i < axes; rest /= dims[axes - i++]) {
        const int64_t size = dims[axes - i];
        if (size == 1) continue;
        position[i] = static_cast<double>((2 * (rest % size)) + 1 - size) /
                      static_cast<double>(size - inset);
      }
      const T* row = thetas + (rest * axes * (axes + 1));
      for (int j = 0; j < axes; ++j, row += axes + 1) {
        double sum = row[axes];
        for (int i = 0; i < axes; ++i) sum += row[i] * position[i];
        *out++ = static_cast<T>(sum);
      }
    }
  }
};

REGISTER_OPERATOR(grid_sampler, GridSamplerOp, GridSamplerMaker);
REGISTER_OP_KERNELS(grid_sampler, GridSamplerKernel, kWideFloatTypes);
REGISTER_OP_VERSION(grid_sampler)
    .AddCheckpoint("Added mode.",
                   OpVersionDesc().NewAttr("mode", "How pixels are mixed.",
                                           "bilinear"));

REGISTER_OPERATOR(affine_grid, AffineGridOp, AffineGridMaker);
REGISTER_OP_KERNELS(affine_grid, AffineGridKernel, kWideFloatTypes);
REGISTER_OP_VERSION(affine_grid)
    .AddCheckpoint("Added align_corners.",
                   OpVersionDesc().NewAttr("align_corners",
                                           "Where -1 and 1 are.", true));

}  // namespace
}  // namespace oarlock
