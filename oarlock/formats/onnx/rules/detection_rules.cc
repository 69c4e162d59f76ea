#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(NonMaxSuppression) {
  node.Set(Apply("batched_nms",
                 {{"Boxes", node.In(0)},
                  {"Scores", node.In(1)},
                  {"MaxPerClass", node.Optional(2)},
                  {"IouThreshold", node.Optional(3)},
                  {"ScoreThreshold", node.Optional(4)}},
                 {{"center_point_box", node.Flag("center_point_box")}}));
}

ONNX_RULE(RoiAlign) {
  const bool is_aligned =
      node.opset() >= 16 &&
      node.OneOf("coordinate_transformation_mode",
                 {"half_pixel", "output_half_pixel"}) == "half_pixel";
  node.Set(Apply(
      "roi_align",
      {{"X", node.In(0)}, {"ROIs", node.In(1)}, {"BatchIndices", node.In(2)}},
      {{"aligned", is_aligned},
       {"mode", node.String("mode", "avg")},
       {"pooled_height", node.Int("output_height", 1)},
       {"pooled_width", node.Int("output_width", 1)},
       {"sampling_ratio", node.Int("sampling_ratio", 0)},
       {"spatial_scale", node.Float("spatial_scale", 1)}}));
}

}  // namespace
}  // namespace oarlock::formats::onnx
