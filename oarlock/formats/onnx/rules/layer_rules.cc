// Matmuls, softmax, dropout and PRelu.

#include <cmath>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(MatMul) { node.Set(Apply("matmul_v2", node.In(0), node.In(1))); }

Expr Times(const Expr& x, float factor) {
  if (factor == 1) return x;
  if (!kFloatTypes.contains(x.dtype()) && factor != std::trunc(factor)) {
    Translation::Refuse("a fractional factor for integers");
  }
  return x * factor;
}

ONNX_RULE(Gemm) {
  node.Ignore("broadcast");
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  const AttributeMap attrs = {{"trans_x", node.Flag("transA")},
                              {"trans_y", node.Flag("transB")}};
  Expr sum =
      Times(Apply("matmul_v2", Widened(node.In(0)), Widened(node.In(1)), attrs),
            alpha);
  if (node.Optional(2) && beta != 0) {
    sum = sum + Times(Widened(node.In(2)), beta);
  }
  node.Set(CastTo(sum, node.In(0).dtype()));
}

// Runs one matmul for each selected group, on the rows that select it.
ONNX_RULE(GroupedMatMul) {
  const AttributeMap attrs = {{"trans_y", node.Flag("transB")}};
  const Expr x = Widened(WithRank(node.In(0), 2));
  const Expr weights = WithRank(node.In(1), 3);
  const Expr table = WithRank(node.In(2), 2);
  const Expr groups = Apply("flatten_contiguous_range", table,
                            {{"start_axis", 0}, {"stop_axis", 1}});
  const Expr width = SizeAlong(weights, node.Flag("transB") ? 1 : 2);
  const Exprs results = ScanRows(
      {Filled(Concat({ShapeOf(groups), width}), x.dtype(), 0)},
      {Apply("unique", groups)}, [&](const Exprs& now) {
        const Expr& group = now[1];
        const Expr places =
            Squeeze(Apply("where_index",
                          {{"Condition", Apply("equal", groups, group)}}),
                    1);
        Expr product =
            Apply("matmul_v2", Gather(x, places / SizeAlong(table, 1), 0),
                  Widened(Gather(weights, group, 0)), attrs);
        if (node.Optional(3)) {
          product = product + Widened(Gather(node.In(3), group, 0));
        }
        return Exprs{Apply(
            "scatter", {{"X", now[0]}, {"Ids", places}, {"Updates", product}})};
      });
  node.Set(CastTo(ReshapeExactly(results[0], Concat({ShapeOf(table), width})),
                  node.In(0).dtype()));
}

// Before opset 13, all axes from `axis` on count as one.
void Normalize(Translation& node, const char* type) {
  const bool flattens = node.opset() < 13;
  const int64_t axis = node.Int("axis", flattens ? 1 : -1);
  const Expr& x = node.In(0);
  if (!flattens || axis == -1 || Axis(x, axis) == Rank(x) - 1) {
    node.Set(Apply(type, x, {{"axis", axis}}));
    return;
  }
  const Expr rows = Apply("flatten_contiguous_range", x,
                          {{"start_axis", Axis(x, axis)}, {"stop_axis", -1}});
  node.Set(ReshapeTo(Apply(type, rows), ShapeOf(x)));
}

ONNX_RULE(Softmax) { Normalize(node, "softmax"); }
ONNX_RULE(LogSoftmax) { Normalize(node, "log_softmax"); }

ONNX_RULE(Dropout) {
  node.Ignore("ratio");
  if (node.opset() < 7 && !node.Flag("is_test")) {
    Translation::Refuse("is_test=0");
  }
  // Our seed of 0 means that there is none.
  int64_t seed = node.Int("seed", 0) % INT32_MAX;
  if (seed == 0 && node.Has("seed")) seed = INT32_MAX;
  const Expr& x = node.In(0);
  const Expr trains = node.Optional(2);
  if (!trains || ConstantInts(trains) == Int64s{0}) {
    node.Set(x);
    if (!node.Wants(1)) return;
    node.Set(
        1, Apply("fill_any_like", x,
                 {{"value", 1},
                  {"dtype", node.opset() < 10 ? x.dtype() : DataType::kBool}}));
    return;
  }
  const Expr wide = Widened(x);
  const Expr ratio = CastTo(trains, wide.dtype()) *
                     (node.Optional(1) ? CastTo(node.In(1), wide.dtype())
                                       : NumberLike(wide, 0.5));
  const Expr draws =
      Apply("uniform_random", {{"ShapeTensor", ShapeOf(x)}},
            {{"min", 0}, {"max", 1}, {"seed", seed}, {"dtype", wide.dtype()}});
  const Expr kept = Apply("greater_equal", draws, ratio);
  node.Set(
      CastTo(wide * CastTo(kept, wide.dtype()) / (NumberLike(wide, 1) - ratio),
             x.dtype()));
  node.Set(1, kept);
}

// The mode in which the prelu operator takes these slopes, or null.
const char* PreluMode(const Expr& x, const DDim& slopes) {
  if (!kFloatTypes.contains(x.dtype()) || !x.dims().has_rank() ||
      !slopes.is_known() || slopes.size() > Rank(x)) {
    return nullptr;
  }
  if (slopes.numel() == 1) return "all";
  const int channel = slopes.size() - Rank(x) + 1;
  return channel >= 0 && channel < slopes.size() &&
                 slopes[channel] == slopes.numel()
             ? "channel"
             : nullptr;
}

ONNX_RULE(PRelu) {
  const Expr& x = node.In(0);
  const Expr& slopes = node.In(1);
  // Before opset 7, a 1-D slope has one element for each channel.
  const bool is_list =
      node.opset() < 7 && Rank(slopes) == 1 && slopes.dims()[0] != 1;
  if (const char* mode = is_list ? "channel" : PreluMode(x, slopes.dims())) {
    node.Set(Apply("prelu", {{"X", x}, {"Alpha", Reshape(slopes, {-1})}},
                   {{"mode", mode}}));
  } else {
    node.Set(
        Apply("where", {{"Condition", Apply("less_than", x, NumberLike(x, 0))},
                        {"X", x * slopes},
                        {"Y", x}}));
  }
}

}  // namespace
}  // namespace oarlock::formats::onnx
