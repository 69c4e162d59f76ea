// Pooling regions of feature maps to one size.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

constexpr float kMostSamples = 1 << 12;

class RoiMaker : public DetectionMaker {
 protected:
  void AddRegions() {
    AddInput("X", "[images, channels, height, width]").OfType("T");
    AddInput("ROIs", "[boxes, 4]").OfType("T");
    AddRoisNum();
    AddOutput("Out", "[boxes, channels, pooled_height, pooled_width]")
        .OfType("T");
    AddAttr<int>("pooled_height", "How many bins down.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<int>("pooled_width", "How many bins across.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<float>("spatial_scale", "Takes the boxes to the pixels of X.")
        .SetDefault(1);
    AddSample({{"X", {1, 2, 5, 6}}, {"ROIs", {2, 4}, {0, 1, 4, 3, 2, 0, 5, 4}}},
              {{"pooled_width", 2}});
  }
};

class RoiAlignMaker : public RoiMaker {
  void Declare() override {
    AddRegions();
    AddInput("BatchIndices", "The image of each box; overrides RoisNum.")
        .OfType(kTypes<int64_t>)
        .AsDispensable();
    AddAttr<int>("sampling_ratio",
                 "Samples along a bin's side; unless positive, one per pixel.")
        .SetDefault(-1);
    AddAttr<bool>(
        "aligned",
        "Whether pixel centres are at halves, and boxes may be below a pixel.")
        .SetDefault(false);
    AddAttr<std::string>(
        "mode",
        "max takes the greatest weighted term of any sample, as ONNX does.")
        .SetDefault("avg")
        .InEnum({"avg", "max"});
    AddComment("The mean of bilinear samples in each bin of each box.");
  }
};

class RoiPoolMaker : public RoiMaker {
  void Declare() override {
    AddRegions();
    AddOutput("Argmax", "Where in its plane each came from, or -1.")
        .OfType(kTypes<int64_t>)
        .AsIntermediate();
    AddComment(
        "The greatest pixel in each bin of each box, or 0 if there is none.");
  }
};

class RoiOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = MatchInputDim(*ctx, "X", DDim::Unknown(4));
    const Dim boxes = MatchInputDim(*ctx, "ROIs", {Dim(), 4})[0];
    if (ctx->HasInput("BatchIndices")) {
      MatchInputDim(*ctx, "BatchIndices", {boxes});
    }
    OARLOCK_ENFORCE(x[2] != 0 && x[3] != 0,
                    errors::InvalidArgument("the images are empty"));
    const DDim out = {boxes, x[1], ctx->Attr<int>("pooled_height"),
                      ctx->Attr<int>("pooled_width")};
    ctx->SetOutputDim("Out", out);
    if (ctx->HasOutput("Argmax")) ctx->SetOutputDim("Argmax", out);
  }
};

std::vector<int64_t> ImageOfEachBox(const ExecutionContext& ctx) {
  std::vector<int64_t> images;
  if (ctx.HasInput("BatchIndices")) {
    images = ctx.Input("BatchIndices")->ToVector<int64_t>();
  } else {
    const std::vector<size_t> offsets = ImageOffsets(ctx, *ctx.Input("ROIs"));
    for (int64_t i = 1; i < std::ssize(offsets); ++i) {
      images.resize(offsets[i], i - 1);
    }
    OARLOCK_ENFORCE(std::ssize(offsets) == ctx.Input("X")->dims()[0] + 1,
                    errors::InvalidArgument(
                        "the boxes are those of %d images, but X has %d",
                        offsets.size() - 1, ctx.Input("X")->dims()[0]));
  }
  for (const int64_t image : images) {
    OARLOCK_ENFORCE(image >= 0 && image < ctx.Input("X")->dims()[0],
                    errors::OutOfRange("X has no image %d", image));
  }
  return images;
}

// Cuts each box into the `Bins` of an axis, and calls `pool(plane, width, bin
// down, bin across, index in Out)`.
template <typename Cut, typename Pool>
void ForEachBin(const ExecutionContext& ctx, const Cut& cut, const Pool& pool) {
  const Tensor& x = *ctx.Input("X");
  const DDim& in = x.dims();
  const DDim& out = ctx.Output("Out")->dims();
  const std::vector<int64_t> images = ImageOfEachBox(ctx);
  const auto* boxes = ctx.Input("ROIs")->data<float>();
  const auto scale = ctx.Attr<float>("spatial_scale");
  const int64_t per_box = out.Slice(1, 4).numel();
  ctx.device_context<CPUDeviceContext>().ParallelFor(
      out[0], 16 * per_box, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const Box box = Box::At(boxes, i);
          const auto rows =
              cut(box.top * scale, box.bottom * scale, out[2], in[2]);
          const auto columns =
              cut(box.left * scale, box.right * scale, out[3], in[3]);
          int64_t index = i * per_box;
          for (int64_t c = 0; c < in[1]; ++c) {
            const float* plane =
                x.data<float>() + (((images[i] * in[1]) + c) * in[2] * in[3]);
            for (const auto& row : rows) {
              for (const auto& column : columns) {
                pool(plane, in[3], row, column, index++);
              }
            }
          }
        }
      });
}

struct Tap {
  int64_t pixel;
  float weight;
};

// Each sample has two taps. A sample that is off the image has no weight.
using Taps = std::vector<Tap>;

std::vector<Taps> SampleBins(float start, float length, int64_t count,
                             int64_t pixels, int ratio) {
  const float size = length / static_cast<float>(count);
  const float samples = ratio > 0 ? static_cast<float>(ratio) : std::ceil(size);
  OARLOCK_ENFORCE(
      samples <= kMostSamples,
      errors::OutOfRange("a bin would have %s samples along a side", samples));
  std::vector<Taps> bins(count);
  for (int64_t bin = 0; bin < count; ++bin) {
    for (int i = 0; static_cast<float>(i) < samples; ++i) {
      const float at = start + (static_cast<float>(bin) * size) +
                       ((static_cast<float>(i) + 0.5F) * size / samples);
      const bool is_on = at >= -1 && at <= static_cast<float>(pixels);
      const int64_t low = std::clamp<int64_t>(Cast<int64_t>(at), 0, pixels - 1);
      const float fraction =
          low == pixels - 1 ? 0 : std::max(at, 0.0F) - static_cast<float>(low);
      bins[bin].push_back({low, is_on ? 1 - fraction : 0});
      bins[bin].push_back(
          {std::min(low + 1, pixels - 1), is_on ? fraction : 0});
    }
  }
  return bins;
}

class RoiAlignKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const bool is_aligned = ctx.Attr<bool>("aligned");
    const bool is_max = ctx.Attr<std::string>("mode") == "max";
    const int ratio = ctx.Attr<int>("sampling_ratio");
    auto* out = ctx.Output("Out")->data<float>();
    ForEachBin(
        ctx,
        [&](float start, float end, int64_t count, int64_t pixels) {
          return is_aligned ? SampleBins(start - 0.5F, end - start, count,
                                         pixels, ratio)
                            : SampleBins(start, std::max(end - start, 1.0F),
                                         count, pixels, ratio);
        },
        [&](const float* plane, int64_t width, const Taps& down,
            const Taps& across, int64_t index) {
          const auto samples =
              static_cast<float>(down.size() * across.size()) / 4;
          float result = is_max ? -std::numeric_limits<float>::infinity() : 0;
          for (const Tap& y : down) {
            for (const Tap& x : across) {
              const float term =
                  y.weight * x.weight * plane[(y.pixel * width) + x.pixel];
              result = is_max ? std::max(result, term) : result + term;
            }
          }
          out[index] = samples == 0 ? 0 : result / (is_max ? 1 : samples);
        });
  }
};

using Range = std::array<int64_t, 2>;

std::vector<Range> WholeBins(float start, float end, int64_t count,
                             int64_t pixels) {
  start = std::round(start);
  const float size =
      std::max(std::round(end) - start + 1, 1.0F) / static_cast<float>(count);
  const auto pixel = [&](float at) {
    return std::clamp<int64_t>(Cast<int64_t>(start + at), 0, pixels);
  };
  std::vector<Range> bins;
  for (int64_t bin = 0; bin < count; ++bin) {
    bins.push_back({pixel(std::floor(static_cast<float>(bin) * size)),
                    pixel(std::ceil(static_cast<float>(bin + 1) * size))});
  }
  return bins;
}

class RoiPoolKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    auto* out = ctx.Output("Out")->data<float>();
    auto* sources = ctx.Output("Argmax")->data<int64_t>();
    ForEachBin(ctx, WholeBins,
               [&](const float* plane, int64_t width, Range down, Range across,
                   int64_t index) {
                 int64_t best = -1;
                 for (int64_t y = down[0]; y < down[1]; ++y) {
                   for (int64_t at = (y * width) + across[0];
                        at < (y * width) + across[1]; ++at) {
                     if (best < 0 || plane[at] > plane[best]) best = at;
                   }
                 }
                 out[index] = best < 0 ? 0 : plane[best];
                 sources[index] = best;
               });
  }
};

REGISTER_OPERATOR(roi_align, RoiOp, RoiAlignMaker);
REGISTER_OP_CPU_KERNEL(roi_align, RoiAlignKernel);
REGISTER_OP_VERSION(roi_align)
    .AddCheckpoint("Paddle removed the input RpnRoisLod.", OpVersionDesc())
    .AddCheckpoint("Added RoisNum.",
                   OpVersionDesc().NewInput("RoisNum", "The counts."))
    .AddCheckpoint("Added aligned.",
                   OpVersionDesc().NewAttr("aligned", "The half pixel.",
                                           false));
REGISTER_OPERATOR(roi_pool, RoiOp, RoiPoolMaker);
REGISTER_OP_CPU_KERNEL(roi_pool, RoiPoolKernel);
REGISTER_OP_VERSION(roi_pool)
    .AddCheckpoint("Paddle removed the input RpnRoisLod.", OpVersionDesc())
    .AddCheckpoint("Added RoisNum.",
                   OpVersionDesc().NewInput("RoisNum", "The counts."));

}  // namespace
}  // namespace oarlock
