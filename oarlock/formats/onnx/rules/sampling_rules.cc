// Resizing, and sampling at the points of a grid.

#include <string>
#include <vector>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

// Upsample, and Resize in opset 10.
void Upsample(Translation& node, const Expr& scales) {
  const bool is_nearest =
      node.OneOf("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  node.Set(Apply("resize", {{"X", node.In(0)}, {"Scales", scales}},
                 {{"mode", is_nearest ? "nearest" : "linear"},
                  {"coordinate_transformation_mode", "asymmetric"},
                  {"nearest_mode", "by_scale"}}));
}

ONNX_RULE(Upsample) {
  const std::vector<float> scales = node.Floats("scales");
  Upsample(node, scales.empty()
                     ? node.In(1)
                     : Expr(Tensor::FromVector({scales.size()}, scales)));
}

ONNX_RULE(Resize) {
  if (node.opset() < 11) {
    Upsample(node, node.In(1));
    return;
  }
  AttributeMap attrs = node.AllAttrs();
  attrs["whole_lengths"] = true;
  node.Set(Apply("resize",
                 {{"X", node.In(0)},
                  {"Roi", node.Optional(1)},
                  {"Scales", node.Optional(2)},
                  {"Sizes", node.Optional(3)}},
                 attrs));
}

ONNX_RULE(GridSample) {
  std::string mode =
      node.OneOf("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  if (mode == "linear" || mode == "cubic") mode = "bi" + mode;
  if (mode == "nearest") mode = "nearest_even";
  const AttributeMap attrs = {
      {"mode", mode},
      {"padding_mode", node.String("padding_mode", "zeros")},
      {"align_corners", node.Flag("align_corners")}};
  const Expr x = Widened(node.In(0));
  const Expr grid = Widened(node.In(1));
  const DataType common =
      x.dtype() == grid.dtype() ? x.dtype() : DataType::kFloat64;
  node.Set(CastTo(
      Apply("grid_sampler",
            {{"X", CastTo(x, common)}, {"Grid", CastTo(grid, common)}}, attrs),
      node.In(0).dtype()));
}

ONNX_RULE(AffineGrid) {
  node.Set(Apply("affine_grid",
                 {{"Theta", node.In(0)}, {"OutputShape", node.In(1)}},
                 {{"align_corners", node.Flag("align_corners")}}));
}

}  // namespace
}  // namespace oarlock::formats::onnx
