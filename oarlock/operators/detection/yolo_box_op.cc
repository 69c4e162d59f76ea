#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/operators/detection/detection.h"

namespace oarlock {
namespace {

class YoloBoxMaker : public DetectionMaker {
  void Declare() override {
    AddInput("X", "[images, anchors * (5 + classes), height, width]")
        .OfType("T");
    AddInput("ImgSize", "[images, 2]: each one's height and width.")
        .OfType(kTypes<int32_t>);
    AddOutput("Boxes", "[images, anchors * height * width, 4], in pixels.")
        .OfType("T");
    AddOutput("Scores", "[images, anchors * height * width, classes]")
        .OfType("T");
    AddAttr<std::vector<int>>("anchors", "A width and a height for each.")
        .SetDefault({});
    AddAttr<int>("class_num", "How many classes.").SetDefault(1).GreaterThan(0);
    AddAttr<float>("conf_thresh", "Boxes that are less certain become zeros.")
        .SetDefault(0.01F);
    AddAttr<int>("downsample_ratio", "How many input pixels span a cell.")
        .SetDefault(32);
    AddAttr<bool>("clip_bbox", "Whether to keep boxes inside the image.")
        .SetDefault(true);
    AddAttr<float>("scale_x_y", "How many cells a centre can range over.")
        .SetDefault(1);
    AddAttr<bool>("iou_aware",
                  "Whether X starts with a channel of overlap per anchor.")
        .SetDefault(false);
    AddAttr<float>("iou_aware_factor", "Its share in the certainty.")
        .SetDefault(0.5F);
    AddSample({{"X", {2, 6, 3, 2}}, {"ImgSize", {2, 2}, {90, 60, 50, 70}}},
              {{"anchors", {9, 7}}});
    AddComment("Decodes the head of a YOLOv3 network.");
  }
};

class YoloBoxOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const int64_t sides = std::ssize(ctx->Attr<std::vector<int>>("anchors"));
    OARLOCK_ENFORCE(sides % 2 == 0,
                    errors::InvalidArgument("anchors must hold pairs"));
    const int64_t classes = ctx->Attr<int>("class_num");
    const int64_t channels =
        sides / 2 * (classes + (ctx->Attr<bool>("iou_aware") ? 6 : 5));
    const DDim x = MatchInputDim(*ctx, "X", {Dim(), channels, Dim(), Dim()});
    const Dim images = MatchInputDim(*ctx, "ImgSize", {x[0], 2})[0];
    const Dim boxes = DDim{sides / 2, x[2], x[3]}.numel();
    ctx->SetOutputDim("Boxes", {images, boxes, 4});
    ctx->SetOutputDim("Scores", {images, boxes, classes});
  }
};

float Sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

class YoloBoxKernel : public OpKernel<float> {
 public:
  explicit YoloBoxKernel(const ExecutionContext& ctx)
      : anchors_(ctx.Attr<std::vector<int>>("anchors")),
        classes_(ctx.Attr<int>("class_num")),
        least_(ctx.Attr<float>("conf_thresh")),
        cell_(static_cast<float>(ctx.Attr<int>("downsample_ratio"))),
        range_(ctx.Attr<float>("scale_x_y")),
        overlap_share_(ctx.Attr<float>("iou_aware_factor")),
        has_overlap_(ctx.Attr<bool>("iou_aware")),
        clips_(ctx.Attr<bool>("clip_bbox")) {}

  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const auto* sizes = ctx.Input("ImgSize")->data<int32_t>();
    auto* boxes = ctx.Output("Boxes")->data<float>();
    auto* scores = ctx.Output("Scores")->data<float>();
    const DDim& dims = x.dims();
    const int64_t anchors = std::ssize(anchors_) / 2;
    const int64_t cells = dims[2] * dims[3];
    for (int64_t i = 0; i < dims[0] * anchors * cells;
         ++i, boxes += 4, scores += classes_) {
      const int64_t image = i / cells / anchors;
      const int64_t anchor = i / cells % anchors;
      const float* pixel =
          x.data<float>() + (image * dims[1] * cells) + (i % cells);
      const float* own =
          pixel +
          (((has_overlap_ ? anchors : 0) + (anchor * (5 + classes_))) * cells);
      float certainty = Sigmoid(own[4 * cells]);
      if (has_overlap_) {
        certainty = std::pow(certainty, 1 - overlap_share_) *
                    std::pow(Sigmoid(pixel[anchor * cells]), overlap_share_);
      }
      const bool counts = !(certainty < least_);
      Box box = {};
      if (counts) {
        const auto [left, right] =
            Span(i % dims[3], dims[3], own[0], own[2 * cells],
                 anchors_[2 * anchor], sizes[(2 * image) + 1]);
        const auto [top, bottom] =
            Span(i % cells / dims[3], dims[2], own[cells], own[3 * cells],
                 anchors_[(2 * anchor) + 1], sizes[2 * image]);
        box = {left, top, right, bottom};
      }
      box.WriteTo(boxes);
      for (int64_t c = 0; c < classes_; ++c) {
        scores[c] = counts ? certainty * Sigmoid(own[(5 + c) * cells]) : 0;
      }
    }
  }

 private:
  // Where a box starts and ends along one axis.
  std::pair<float, float> Span(int64_t cell, int64_t cells, float shift,
                               float log_scale, int anchor, int pixels) const {
    const float step = static_cast<float>(pixels) / static_cast<float>(cells);
    const float centre = (static_cast<float>(cell) + (Sigmoid(shift) * range_) -
                          ((range_ - 1) / 2)) *
                         step;
    const float half =
        std::exp(log_scale) * static_cast<float>(anchor) * step / cell_ / 2;
    if (!clips_) return {centre - half, centre + half};
    return {std::max(centre - half, 0.0F),
            std::min(centre + half, static_cast<float>(pixels) - 1)};
  }

  std::vector<int> anchors_;
  int64_t classes_;
  float least_;
  float cell_;
  float range_;
  float overlap_share_;
  bool has_overlap_;
  bool clips_;
};

REGISTER_OPERATOR(yolo_box, YoloBoxOp, YoloBoxMaker);
REGISTER_OP_CPU_KERNEL(yolo_box, YoloBoxKernel);
REGISTER_OP_VERSION(yolo_box).AddCheckpoint(
    "Overlap can be part of the certainty.",
    OpVersionDesc()
        .NewAttr("iou_aware", "Whether it is.", false)
        .NewAttr("iou_aware_factor", "Its share.", 0.5F));

}  // namespace
}  // namespace oarlock
