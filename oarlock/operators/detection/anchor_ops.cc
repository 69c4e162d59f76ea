// The operators that lay the same boxes over each cell of a feature map.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;
constexpr int kMostPerCell = 1 << 16;

// A box around a cell's centre, moved by x and y steps of `density` to a cell.
struct Pattern {
  float width;
  float height;
  int x = 0;
  int y = 0;
  int density = 0;
};

const Floats& FloatsAttr(const OpContext& ctx, const char* name) {
  const Floats& values = ctx.Attr<Floats>(name);
  OARLOCK_ENFORCE_LE(values.size(), 255,
                     errors::OutOfRange("%s has more than 255 numbers", name));
  return values;
}

// Each of these makers also gives its operator's patterns.
class AnchorMaker : public DetectionMaker {
 protected:
  void AddGrid(const char* output) {
    AddInput("Input", "A feature map: [images, channels, height, width].")
        .OfType("T")
        .ShapeOnly();
    AddOutput(output, "[height, width, boxes, 4]").OfType("T");
    AddOutput("Variances", "`variances` for each box.").OfType("T");
    AddAttr<Floats>("variances", "Four numbers.")
        .SetDefault({0.1F, 0.1F, 0.2F, 0.2F});
    AddAttr<float>("offset", "Where in its cell a centre is.").SetDefault(0.5F);
  }
  void AddImage() {
    AddGrid("Boxes");
    AddInput("Image", "Gives the size of which Boxes are fractions.")
        .ShapeOnly();
    AddAttr<bool>("clip", "Whether to keep them inside the image.")
        .SetDefault(true);
    AddAttr<float>("step_w",
                   "A cell's width; with 0, the cells fill the image.")
        .SetDefault(0);
    AddAttr<float>("step_h", "Likewise, its height.").SetDefault(0);
  }
  void AddSizes(const char* name, const char* comment) {
    AddAttr<Floats>(name, comment).SetDefault({}).GreaterThan(0);
  }
};

struct PriorBox : AnchorMaker {
  static constexpr const char* kOutput = "Boxes";

  void Declare() override {
    AddImage();
    AddSizes("min_sizes", "The sides of the squares, in pixels.");
    AddSizes("max_sizes",
             "None, or for each another, whose geometric mean with it gives a "
             "square too.");
    AddSizes("aspect_ratios", "Widths over heights, besides 1.");
    AddAttr<bool>("flip", "Whether to add their reciprocals.").SetDefault(true);
    AddAttr<bool>("min_max_aspect_ratios_order",
                  "Whether the larger square comes second, not last.")
        .SetDefault(false);
    AddSample({{"Input", {1, 2, 3, 4}}, {"Image", {1, 3, 9, 8}}},
              {{"min_sizes", {2}}, {"aspect_ratios", {2}}});
    AddComment("SSD's prior boxes.");
  }

  static std::vector<Pattern> Patterns(const OpContext& ctx) {
    Floats ratios = {1};
    for (const float ratio : FloatsAttr(ctx, "aspect_ratios")) {
      if (std::ranges::any_of(
              ratios, [&](float r) { return std::abs(r - ratio) < 1e-6F; })) {
        continue;
      }
      ratios.push_back(ratio);
      if (ctx.Attr<bool>("flip")) ratios.push_back(1 / ratio);
    }
    const Floats& least = FloatsAttr(ctx, "min_sizes");
    const Floats& most = FloatsAttr(ctx, "max_sizes");
    OARLOCK_ENFORCE(most.empty() || most.size() == least.size(),
                    errors::InvalidArgument(
                        "max_sizes must be none, or as many as min_sizes"));
    std::vector<Pattern> patterns;
    for (size_t i = 0; i < least.size(); ++i) {
      const auto second = std::ssize(patterns) + 1;
      for (const float ratio : ratios) {
        patterns.push_back(
            {least[i] * std::sqrt(ratio), least[i] / std::sqrt(ratio)});
      }
      if (most.empty()) continue;
      const float side = std::sqrt(least[i] * most[i]);
      patterns.insert(ctx.Attr<bool>("min_max_aspect_ratios_order")
                          ? patterns.begin() + second
                          : patterns.end(),
                      {side, side});
    }
    return patterns;
  }
};

struct DensityPriorBox : AnchorMaker {
  static constexpr const char* kOutput = "Boxes";

  void Declare() override {
    AddImage();
    AddSizes("fixed_sizes", "The sides of the squares, in pixels.");
    AddSizes("fixed_ratios", "Widths over heights.");
    AddAttr<std::vector<int>>("densities",
                              "For each size, how many fit across a cell.")
        .SetDefault({})
        .GreaterThan(0);
    AddAttr<bool>("flatten_to_2d", "Whether the outputs are [boxes, 4].")
        .SetDefault(false);
    AddSample(
        {{"Input", {1, 2, 3, 4}}, {"Image", {1, 3, 9, 8}}},
        {{"fixed_sizes", {2}}, {"fixed_ratios", {2}}, {"densities", {2}}});
    AddComment(
        "Prior boxes that repeat across each cell, and never leave the image.");
  }

  static std::vector<Pattern> Patterns(const OpContext& ctx) {
    const Floats& sizes = FloatsAttr(ctx, "fixed_sizes");
    const auto& densities = ctx.Attr<std::vector<int>>("densities");
    OARLOCK_ENFORCE_EQ(
        sizes.size(), densities.size(),
        errors::InvalidArgument("densities must be as many as fixed_sizes"));
    std::vector<Pattern> patterns;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const int density = densities[i];
      for (const float ratio : FloatsAttr(ctx, "fixed_ratios")) {
        OARLOCK_ENFORCE_LE(
            int64_t{density} * density, kMostPerCell - std::ssize(patterns),
            errors::OutOfRange("a cell has at most %d boxes", kMostPerCell));
        for (int at = 0; at < density * density; ++at) {
          patterns.push_back({sizes[i] * std::sqrt(ratio),
                              sizes[i] / std::sqrt(ratio), at % density,
                              at / density, density});
        }
      }
    }
    return patterns;
  }
};

struct AnchorGenerator : AnchorMaker {
  static constexpr const char* kOutput = "Anchors";

  void Declare() override {
    AddGrid(kOutput);
    AddSizes("anchor_sizes", "The square roots of the areas, in pixels.");
    AddSizes("aspect_ratios", "Heights over widths.");
    AddAttr<Floats>("stride", "A cell's width and height.")
        .SetDefault({16, 16})
        .GreaterThan(0);
    AddSample({{"Input", {1, 2, 3, 4}}},
              {{"anchor_sizes", {32}}, {"aspect_ratios", {2}}});
    AddComment("Faster R-CNN's anchors, in pixels.");
  }

  static std::vector<Pattern> Patterns(const OpContext& ctx) {
    const Floats& stride = FloatsAttr(ctx, "stride");
    OARLOCK_ENFORCE_EQ(stride.size(), 2,
                       errors::InvalidArgument("stride must hold 2 numbers"));
    std::vector<Pattern> patterns;
    for (const float ratio : FloatsAttr(ctx, "aspect_ratios")) {
      const float width = std::round(std::sqrt(stride[0] * stride[1] / ratio));
      const float height = std::round(width * ratio);
      for (const float size : FloatsAttr(ctx, "anchor_sizes")) {
        patterns.push_back(
            {(size / stride[0] * width) - 1, (size / stride[1] * height) - 1});
      }
    }
    return patterns;
  }
};

template <typename Form>
class AnchorOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim map = MatchInputDim(*ctx, "Input", DDim::Unknown(4));
    if (ctx->HasInput("Image")) MatchInputDim(*ctx, "Image", DDim::Unknown(4));
    OARLOCK_ENFORCE_EQ(
        FloatsAttr(*ctx, "variances").size(), 4,
        errors::InvalidArgument("variances must hold 4 numbers"));
    DDim dims = {map[2], map[3], Form::Patterns(*ctx).size(), 4};
    if (ctx->HasAttr("flatten_to_2d") && ctx->Attr<bool>("flatten_to_2d")) {
      dims = {dims.Slice(0, 3).numel(), 4};
    }
    ctx->SetOutputDim(Form::kOutput, dims);
    ctx->SetOutputDim("Variances", dims);
  }
};

// Where the cells are, along x and then y.
struct Grid {
  explicit Grid(const ExecutionContext& ctx) {
    const auto offset = ctx.Attr<float>("offset");
    if (!ctx.HasInput("Image")) {
      const Floats& stride = FloatsAttr(ctx, "stride");
      step = {stride[0], stride[1]};
      first = {offset * (step[0] - 1), offset * (step[1] - 1)};
      return;
    }
    const DDim& image = ctx.Input("Image")->dims();
    const DDim& map = ctx.Input("Input")->dims();
    unit = {static_cast<float>(image[3]), static_cast<float>(image[2])};
    step = {ctx.Attr<float>("step_w"), ctx.Attr<float>("step_h")};
    if (step[0] == 0 || step[1] == 0) {
      step = {unit[0] / static_cast<float>(map[3]),
              unit[1] / static_cast<float>(map[2])};
    }
    first = {offset * step[0], offset * step[1]};
    clips = ctx.Attr<bool>("clip");
  }

  Box BoxOf(const Pattern& pattern, int64_t column, int64_t row) const {
    float x = first[0] + (static_cast<float>(column) * step[0]);
    float y = first[1] + (static_cast<float>(row) * step[1]);
    if (pattern.density > 0) {
      // In whole pixels, as Paddle has them.
      const float cell = std::trunc((step[0] + step[1]) / 2);
      const float shift =
          std::trunc(cell / static_cast<float>(pattern.density));
      x += ((shift - cell) / 2) + (static_cast<float>(pattern.x) * shift);
      y += ((shift - cell) / 2) + (static_cast<float>(pattern.y) * shift);
    }
    Box box = Box::Around(x / unit[0], y / unit[1], pattern.width / unit[0],
                          pattern.height / unit[1]);
    if (pattern.density > 0) {
      box = {std::max(box.left, 0.0F), std::max(box.top, 0.0F),
             std::min(box.right, 1.0F), std::min(box.bottom, 1.0F)};
    }
    return clips ? box.Clipped(1, 1) : box;
  }

  std::array<float, 2> first = {};
  std::array<float, 2> step = {};
  std::array<float, 2> unit = {1, 1};
  bool clips = false;
};

template <typename Form>
class AnchorKernel : public OpKernel<float> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const DDim& map = ctx.Input("Input")->dims();
    const Grid grid(ctx);
    const std::vector<Pattern> patterns = Form::Patterns(ctx);
    const Box variance = Box::At(FloatsAttr(ctx, "variances").data(), 0);
    float* boxes = ctx.Output(Form::kOutput)->template data<float>();
    auto* variances = ctx.Output("Variances")->data<float>();
    for (int64_t cell = 0; cell < map[2] * map[3]; ++cell) {
      for (const Pattern& pattern : patterns) {
        boxes =
            grid.BoxOf(pattern, cell % map[3], cell / map[3]).WriteTo(boxes);
        variances = variance.WriteTo(variances);
      }
    }
  }
};

REGISTER_OPERATOR(prior_box, AnchorOp<PriorBox>, PriorBox);
REGISTER_OP_CPU_KERNEL(prior_box, AnchorKernel<PriorBox>);
REGISTER_OPERATOR(density_prior_box, AnchorOp<DensityPriorBox>,
                  DensityPriorBox);
REGISTER_OP_CPU_KERNEL(density_prior_box, AnchorKernel<DensityPriorBox>);
REGISTER_OPERATOR(anchor_generator, AnchorOp<AnchorGenerator>, AnchorGenerator);
REGISTER_OP_CPU_KERNEL(anchor_generator, AnchorKernel<AnchorGenerator>);

}  // namespace
}  // namespace oarlock
