// What changes a tensor's shape, or tells it.

#include <numeric>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(Shape) {
  const Expr shape = ShapeOf(node.In(0));
  const bool is_cut = node.Has("start") || node.Has("end");
  node.Set(is_cut ? Slice(shape, 0, node.Int("start", 0),
                          node.Int("end", Dim::kUnbounded))
                  : shape);
}

ONNX_RULE(Size) { node.Set(Apply("size", {{"Input", node.In(0)}})); }
ONNX_RULE(Concat) { node.Set(Concat(node.inputs(), node.Int("axis"))); }
ONNX_RULE(Expand) {
  node.Set(Apply("expand_v2", {{"X", node.In(0)}, {"Shape", node.In(1)}}));
}
ONNX_RULE(Tile) {
  node.Set(Apply("tile", {{"X", node.In(0)}, {"RepeatTimes", node.In(1)}}));
}

ONNX_RULE(Reshape) {
  node.Set(node.Flag("allowzero") ? ReshapeExactly(node.In(0), node.In(1))
                                  : ReshapeTo(node.In(0), node.In(1)));
}

ONNX_RULE(Flatten) {
  const int64_t axis = node.Int("axis", 1);
  node.Set(Apply("flatten2", node.In(0),
                 {{"axis", axis < 0 ? Axis(node.In(0), axis) : axis}}));
}

ONNX_RULE(Squeeze) {
  node.Set(
      Apply("squeeze2",
            {{"X", node.In(0)}, {"AxesTensor", node.IntsOrInput("axes", 1)}},
            {{"strict", true}}));
}

ONNX_RULE(Unsqueeze) {
  const Expr axes = node.IntsOrInput("axes", 1);
  OARLOCK_ENFORCE(axes, errors::NotFound("axes is required"));
  node.Set(Apply("unsqueeze2", {{"X", node.In(0)}, {"AxesTensor", axes}},
                 {{"all_at_once", true}}));
}

ONNX_RULE(Transpose) {
  Int64s order = node.Ints("perm");
  if (order.empty()) {
    order.resize(Rank(node.In(0)));
    std::iota(order.rbegin(), order.rend(), 0);
  }
  node.Set(Transpose(node.In(0), order));
}

ONNX_RULE(Split) {
  const Expr sizes = node.IntsOrInput("split", 1);
  const auto count = static_cast<int64_t>(node.output_count());
  AttributeMap attrs = {{"axis", node.Int("axis", 0)}};
  if (!sizes) {
    attrs["uneven"] = node.Has("num_outputs");
    attrs["num"] = node.Int("num_outputs", count);
  }
  node.SetAll(
      ApplyForResults("split", {{"X", node.In(0)}, {"SectionsTensor", sizes}},
                      attrs, std::vector<std::string_view>(count, "Out")));
}

ONNX_RULE(Pad) {
  const std::string mode =
      node.OneOf("mode", {"constant", "reflect", "edge", "wrap"});
  AttributeMap attrs = {{"befores_first", true},
                        {"mode", mode == "wrap" ? "circular" : mode}};
  if (node.opset() < 11) attrs["pad_value"] = node.Float("value", 0);
  // Some exporters write an empty tensor for a value that they leave out.
  Expr value = node.Optional(2);
  if (value && value.dims().numel() == 0) value = Expr();
  node.Set(Apply("pad",
                 {{"X", node.In(0)},
                  {"Paddings", node.IntsOrInput("pads", 1)},
                  {"PadValue", value},
                  {"AxesTensor", node.Optional(3)}},
                 attrs));
}

ONNX_RULE(CenterCropPad) {
  const Expr& x = node.In(0);
  const Int64s axes = node.Ints("axes");
  Expr sizes = ShapeOf(x);
  if (!axes.empty()) {
    sizes = Apply("gather", {{"X", sizes}, {"Index", IntList(axes)}});
  }
  const Expr growth = CastTo(node.In(1), DataType::kInt64) - sizes;
  // Division truncates, so the odd element is at the end either way.
  const Expr before = growth / 2;
  node.Set(Apply("pad",
                 {{"X", x}, {"Paddings", Concat({before, growth - before})}},
                 {{"befores_first", true}, {"axes", axes}}));
}

// The sizes of a batch of images, and the side of the blocks in them.
struct Blocks {
  explicit Blocks(Translation& node) : side(IntList({node.Int("blocksize")})) {
    OARLOCK_ENFORCE_GT(node.Int("blocksize"), 0,
                       errors::InvalidArgument("blocksize must be positive"));
    const Expr& x = node.In(0);
    batch = SizeAlong(x, 0);
    channels = SizeAlong(x, 1);
    height = SizeAlong(x, 2);
    width = SizeAlong(x, 3);
  }

  Expr side;
  Expr batch;
  Expr channels;
  Expr height;
  Expr width;
};

ONNX_RULE(DepthToSpace) {
  const bool is_depth_first = node.OneOf("mode", {"DCR", "CRD"}) == "DCR";
  const auto [side, batch, channels, height, width] = Blocks(node);
  const Expr depth = channels / side / side;
  const Expr parts = ReshapeExactly(
      node.In(0), is_depth_first
                      ? Concat({batch, side, side, depth, height, width})
                      : Concat({batch, depth, side, side, height, width}));
  node.Set(ReshapeExactly(
      Transpose(parts, is_depth_first ? Int64s{0, 3, 4, 1, 5, 2}
                                      : Int64s{0, 1, 4, 2, 5, 3}),
      Concat({batch, depth, height * side, width * side})));
}

ONNX_RULE(SpaceToDepth) {
  const bool is_depth_first = node.OneOf("mode", {"DCR", "CRD"}) == "DCR";
  const auto [side, batch, channels, height, width] = Blocks(node);
  const Expr rows = height / side;
  const Expr columns = width / side;
  const Expr parts = ReshapeExactly(
      node.In(0), Concat({batch, channels, rows, side, columns, side}));
  node.Set(ReshapeExactly(
      Transpose(parts, is_depth_first ? Int64s{0, 3, 5, 1, 2, 4}
                                      : Int64s{0, 1, 3, 5, 2, 4}),
      Concat({batch, channels * side * side, rows, columns})));
}

}  // namespace
}  // namespace oarlock::formats::onnx
