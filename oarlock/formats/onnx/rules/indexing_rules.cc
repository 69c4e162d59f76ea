// Gathers, scatters and what is made of them.

#include <algorithm>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(Gather) {
  node.Set(Gather(node.In(0), node.In(1), node.Int("axis", 0)));
}

ONNX_RULE(GatherElements) {
  node.Set(Apply("take_along_axis",
                 {{"Input", node.In(0)}, {"Index", node.In(1)}},
                 {{"Axis", node.Int("axis", 0)}}));
}

ONNX_RULE(GatherND) {
  node.Set(Apply("gather_nd", {{"X", node.In(0)}, {"Index", node.In(1)}},
                 {{"batch_dims", node.Int("batch_dims", 0)}}));
}

// `scatter(data, updates, reduction)` adds the operator.
template <typename Scatter>
void SetScattered(Translation& node, const Scatter& scatter) {
  std::string name =
      node.OneOf("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const Expr& data = node.In(0);
  const Expr& updates = node.In(2);
  if (name != "mean") {
    if (name == "none") name = "assign";
    if (name == "max" || name == "min") name = "a" + name;
    node.Set(scatter(data, updates, name));
    return;
  }
  // The sums must not overflow, and ONNX rounds integers down.
  const bool is_float = kFloatTypes.contains(data.dtype());
  const DataType wide = is_float ? DataType::kFloat64 : DataType::kInt64;
  const Expr sums = scatter(CastTo(data, wide), CastTo(updates, wide), "add");
  const Expr counts = scatter(Filled(ShapeOf(data), wide, 1),
                              Filled(ShapeOf(updates), wide, 1), "add");
  node.Set(CastTo(
      is_float ? sums / counts : Apply("elementwise_floordiv", sums, counts),
      data.dtype()));
}

ONNX_RULE(ScatterElements) {
  SetScattered(node, [&](const Expr& data, const Expr& updates,
                         const std::string& reduction) {
    return Apply("put_along_axis",
                 {{"Input", data}, {"Index", node.In(1)}, {"Value", updates}},
                 {{"Axis", node.Int("axis", 0)}, {"Reduce", reduction}});
  });
}

ONNX_RULE(Scatter) { TranslateScatterElements(node); }

ONNX_RULE(ScatterND) {
  SetScattered(node, [&](const Expr& data, const Expr& updates,
                         const std::string& reduction) {
    return Apply("scatter_nd_add",
                 {{"X", data}, {"Index", node.In(1)}, {"Updates", updates}},
                 {{"reduce", reduction}});
  });
}

// The list `values` along `axis` of a tensor of `rank`.
Expr Along(const Expr& values, int64_t axis, int rank) {
  Int64s shape(rank, 1);
  shape[axis] = -1;
  return Reshape(values, shape);
}

// Each index of `axis` of `x`, along that axis.
Expr IndicesOf(const Expr& x, int axis) {
  return Along(CountTo(SizeAlong(x, axis)), axis, Rank(x));
}

Expr ExpandedLike(const Expr& x, const Expr& like) {
  return Apply("expand_as_v2", x, like);
}

ONNX_RULE(TensorScatter) {
  const bool wraps = node.OneOf("mode", {"linear", "circular"}) == "circular";
  const int64_t given = node.Int("axis", -2);
  const Expr& cache = node.In(0);
  const Expr& update = node.In(1);
  const int axis = Axis(update, given);
  Expr places = IndicesOf(update, axis);
  if (const Expr starts = node.Optional(2)) {
    places = places + Along(starts, 0, Rank(update));
  }
  if (wraps) places = Apply("elementwise_mod", places, SizeAlong(cache, axis));
  node.Set(Apply("put_along_axis",
                 {{"Input", cache},
                  {"Index", ExpandedLike(places, update)},
                  {"Value", update}},
                 {{"Axis", axis}}));
}

ONNX_RULE(ReverseSequence) {
  const int64_t batch = node.Int("batch_axis", 1);
  const int64_t time = node.Int("time_axis", 0);
  const Expr& x = node.In(0);
  OARLOCK_ENFORCE_NE(
      Axis(x, batch), Axis(x, time),
      errors::InvalidArgument("batch_axis and time_axis are the same"));
  const Expr steps = IndicesOf(x, Axis(x, time));
  const Expr lengths = Along(node.In(1), Axis(x, batch), Rank(x));
  const Expr sources =
      Apply("where", {{"Condition", Apply("less_than", steps, lengths)},
                      {"X", lengths - 1 - steps},
                      {"Y", steps}});
  node.Set(Apply("take_along_axis",
                 {{"Input", x}, {"Index", ExpandedLike(sources, x)}},
                 {{"Axis", time}}));
}

Expr NonZeroRows(const Expr& x) {
  return Apply("where_index", {{"Condition", x}});
}

ONNX_RULE(NonZero) {
  node.Set(Apply("transpose2", NonZeroRows(node.In(0)), {{"axis", {1, 0}}}));
}

ONNX_RULE(Compress) {
  const Expr x = node.Has("axis") ? node.In(0) : Reshape(node.In(0), {-1});
  node.Set(Gather(x, Squeeze(NonZeroRows(node.In(1)), 1), node.Int("axis", 0)));
}

ONNX_RULE(OneHot) {
  const int64_t axis = node.Int("axis", -1);
  Expr classes = CastTo(node.In(0), DataType::kInt64);
  const Expr depth = Reshape(CastTo(node.In(1), DataType::kInt64), {});
  if (node.opset() >= 11) {
    const Expr is_negative =
        Apply("less_than", classes, NumberLike(classes, 0));
    classes = classes + (CastTo(is_negative, DataType::kInt64) * depth);
  }
  const Expr hot =
      Apply("one_hot_v2", {{"X", classes}, {"depth_tensor", depth}},
            {{"dtype", DataType::kBool}, {"allow_out_of_range", true}});
  node.Set(Apply("where", {{"Condition", MoveAxis(hot, -1, axis)},
                           {"X", Slice(node.In(2), 0, 1, 2)},
                           {"Y", Slice(node.In(2), 0, 0, 1)}}));
}

ONNX_RULE(Slice) {
  const Expr starts = node.IntsOrInput("starts", 1);
  const Expr ends = node.IntsOrInput("ends", 2);
  Expr axes = node.IntsOrInput("axes", 3);
  const Expr steps = node.Optional(4);
  OARLOCK_ENFORCE(starts && ends,
                  errors::NotFound("starts and ends are required"));
  if (!axes) axes = CountTo(Apply("size", {{"Input", starts}}));
  ExprInputs inputs = {
      {"Input", node.In(0)}, {"StartsTensor", starts}, {"EndsTensor", ends}};
  const std::optional<Int64s> known_axes = ConstantInts(axes);
  const std::optional<Int64s> known_steps =
      steps ? ConstantInts(steps) : Int64s();
  if (known_axes && known_steps &&
      std::ranges::count(*known_steps, 1) == std::ssize(*known_steps)) {
    node.Set(Apply("slice", inputs, {{"axes", *known_axes}}));
    return;
  }
  inputs.insert(inputs.end(), {{"AxesTensor", axes}, {"StridesTensor", steps}});
  node.Set(Apply("strided_slice", inputs, {{"minus_one_is_open", false}}));
}

ONNX_RULE(Trilu) {
  node.Set(Apply("tril_triu",
                 {{"X", node.In(0)}, {"DiagonalTensor", node.Optional(1)}},
                 {{"lower", !node.Flag("upper", true)}}));
}

}  // namespace
}  // namespace oarlock::formats::onnx
