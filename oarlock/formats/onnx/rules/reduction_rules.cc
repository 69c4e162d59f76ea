// Reductions, running results, rankings and contractions.

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

// Reduces `x` as the node says, by an operator whose attributes have these
// names.
Expr Reduced(Translation& node, const std::string& type, Expr x,
             const char* axes_name = "dim",
             const char* keep_name = "keep_dim") {
  Expr axes = node.IntsOrInput("axes", 1);
  const bool keeps = node.Flag("keepdims", true);
  const bool may_be_noop = node.Flag("noop_with_empty_axes") &&
                           (!axes || axes.dims().numel().min() == 0);
  if (may_be_noop) {
    // An empty list would reduce all axes, so add an axis of size 1 to reduce.
    x = Unsqueeze(x, 0);
    const Expr first = IntList({0});
    const auto shifted = [&](const Expr& old) {
      return Choose(Apply("less_than", old, first), old, old + 1);
    };
    axes = axes && axes.dims().numel() != 0
               ? Concat({first, shifted(CastTo(axes, DataType::kInt64))})
               : first;
  }
  const std::optional<Int64s> known = axes ? ConstantInts(axes) : Int64s();
  AttributeMap attrs = {{axes_name, known.value_or(Int64s())},
                        {keep_name, keeps}};
  if (type == "reduce_sum" && x.dtype() == DataType::kInt32) {
    attrs["out_dtype"] = x.dtype();
  }
  const Expr result = CastTo(
      Apply(type, {{"X", x}, {"AxisTensor", known ? Expr() : axes}}, attrs),
      x.dtype());
  return may_be_noop && keeps ? Squeeze(result, 0) : result;
}

// The input as a float in which steps can follow each other without loss.
Expr WideFloat(const Translation& node) {
  const Expr& x = node.In(0);
  const bool fits_float = (kFloatTypes - kTypes<double>).contains(x.dtype());
  return CastTo(x, fits_float ? DataType::kFloat32 : DataType::kFloat64);
}

void SetLikeInput(Translation& node, const Expr& result) {
  node.Set(CastTo(result, node.In(0).dtype()));
}

ONNX_RULE(ReduceMax) { node.Set(Reduced(node, "reduce_max", node.In(0))); }
ONNX_RULE(ReduceMin) { node.Set(Reduced(node, "reduce_min", node.In(0))); }
ONNX_RULE(ReduceSum) { node.Set(Reduced(node, "reduce_sum", node.In(0))); }
ONNX_RULE(ReduceMean) { node.Set(Reduced(node, "reduce_mean", node.In(0))); }
ONNX_RULE(ReduceProd) { node.Set(Reduced(node, "reduce_prod", node.In(0))); }
ONNX_RULE(ReduceL1) {
  node.Set(Reduced(node, "reduce_sum", Apply("abs", node.In(0))));
}
ONNX_RULE(ReduceL2) {
  SetLikeInput(node, Reduced(node, "frobenius_norm", WideFloat(node)));
}
ONNX_RULE(ReduceLogSum) {
  SetLikeInput(node,
               Apply("log", Reduced(node, "reduce_sum", WideFloat(node))));
}
ONNX_RULE(ReduceLogSumExp) {
  SetLikeInput(node,
               Reduced(node, "logsumexp", WideFloat(node), "axis", "keepdim"));
}

ONNX_RULE(ReduceSumSquare) {
  const Expr x =
      kFloatTypes.contains(node.In(0).dtype()) ? WideFloat(node) : node.In(0);
  SetLikeInput(node, Reduced(node, "reduce_sum", x * x));
}

void SetPosition(Translation& node, const char* type) {
  node.Set(Apply(type, node.In(0),
                 {{"axis", node.Int("axis", 0)},
                  {"keepdims", node.Flag("keepdims", true)},
                  {"select_last_index", node.Flag("select_last_index")}}));
}

ONNX_RULE(ArgMax) { SetPosition(node, "arg_max"); }
ONNX_RULE(ArgMin) { SetPosition(node, "arg_min"); }

ONNX_RULE(Hardmax) {
  const bool merges_axes = node.opset() < 13;
  const int64_t given = node.Int("axis", merges_axes ? 1 : -1);
  const Expr& x = node.In(0);
  const int axis = Axis(x, given);
  const Expr rows = merges_axes ? Apply("flatten2", x, {{"axis", axis}})
                                : MoveAxis(x, axis, -1);
  const Expr hot = Apply("one_hot_v2",
                         {{"X", Apply("arg_max", rows, {{"axis", -1}})},
                          {"depth_tensor", SizeAlong(rows, -1)}},
                         {{"dtype", x.dtype()}});
  node.Set(merges_axes ? ReshapeTo(hot, ShapeOf(x)) : MoveAxis(hot, -1, axis));
}

void SetRunning(Translation& node, const char* type) {
  node.Set(Apply(type, {{"X", node.In(0)}, {"AxisTensor", node.In(1)}},
                 {{"exclusive", node.Flag("exclusive")},
                  {"reverse", node.Flag("reverse")}}));
}

ONNX_RULE(CumSum) { SetRunning(node, "cumsum"); }
ONNX_RULE(CumProd) { SetRunning(node, "cumprod"); }
ONNX_RULE(LogCumSumExp) {
  node.Set(Apply("logcumsumexp", node.In(0), {{"axis", node.Int("axis", 0)}}));
}

ONNX_RULE(TopK) {
  // Sorted results are as good where any order would do.
  node.Ignore("sorted");
  const Expr k = node.opset() < 10 ? IntList({node.Int("k")}) : node.In(1);
  node.SetAll(ApplyForResults(
      "top_k_v2", {{"X", node.In(0)}, {"K", k}},
      {{"axis", node.Int("axis", -1)}, {"largest", node.Flag("largest", true)}},
      {"Out", "Indices"}));
}

ONNX_RULE(Unique) {
  const Int64s axes = node.Has("axis") ? Int64s{node.Int("axis")} : Int64s();
  const Exprs results = ApplyForResults(
      "unique", {{"X", node.In(0)}},
      {{"axis", axes}, {"is_sorted", node.Flag("sorted", true)}},
      {"Out", "Indices", "Index", "Counts"});
  for (size_t i = 0; i < results.size(); ++i) node.Set(i, results[i]);
}

ONNX_RULE(Einsum) {
  node.Set(Apply("einsum", InSlot("Operands", node.inputs()),
                 {{"equation", node.String("equation")}}));
}
ONNX_RULE(Det) { node.Set(Apply("determinant", {{"Input", node.In(0)}})); }

}  // namespace
}  // namespace oarlock::formats::onnx
