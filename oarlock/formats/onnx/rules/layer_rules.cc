// Matrix products, softmax, dropout and PRelu.

#include <cmath>

#include "oarlock/formats/import/widened.h"
#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

ONNX_RULE(MatMul) { node.Set(Binary("matmul_v2", node.In(0), node.In(1))); }

Operand Times(const Operand& x, float factor) {
  if (factor == 1) return x;
  if (!kFloatTypes.contains(x.dtype) && factor != std::trunc(factor)) {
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
  Operand sum = Times(
      Binary("matmul_v2", Widened(node.In(0)), Widened(node.In(1)), attrs),
      alpha);
  if (node.Optional(2) && beta != 0) {
    sum = sum + Times(Widened(node.In(2)), beta);
  }
  node.Set(CastTo(sum, node.In(0).dtype));
}

// One product for each group that is selected, of the rows that select it.
ONNX_RULE(GroupedMatMul) {
  const AttributeMap attrs = {{"trans_y", node.Flag("transB")}};
  const Operand x = Widened(WithRank(node.In(0), 2));
  const Operand weights = WithRank(node.In(1), 3);
  const Operand table = WithRank(node.In(2), 2);
  const Operand groups = Unary("flatten_contiguous_range", table,
                               {{"start_axis", 0}, {"stop_axis", 1}});
  const Operand width = SizeAlong(weights, node.Flag("transB") ? 1 : 2);
  const Operands results = ScanRows(
      {Filled(Concat({ShapeOf(groups), width}), x.dtype, 0)},
      {Unary("unique", groups)}, [&](const Operands& now) {
        const Operand& group = now[1];
        const Operand places = Squeeze(
            Op("where_index", {{"Condition", Binary("equal", groups, group)}}),
            1);
        Operand product =
            Binary("matmul_v2", Gather(x, places / SizeAlong(table, 1), 0),
                   Widened(Gather(weights, group, 0)), attrs);
        if (node.Optional(3)) {
          product = product + Widened(Gather(node.In(3), group, 0));
        }
        return Operands{Op(
            "scatter", {{"X", now[0]}, {"Ids", places}, {"Updates", product}})};
      });
  node.Set(CastTo(ReshapeExactly(results[0], Concat({ShapeOf(table), width})),
                  node.In(0).dtype));
}

// Before opset 13, all axes from `axis` on count as one.
void Normalize(Translation& node, const char* type) {
  const bool flattens = node.opset() < 13;
  const int64_t axis = node.Int("axis", flattens ? 1 : -1);
  const Operand& x = node.In(0);
  if (!flattens || axis == -1 || x.Axis(axis) == x.rank() - 1) {
    node.Set(Unary(type, x, {{"axis", axis}}));
    return;
  }
  const Operand rows = Unary("flatten_contiguous_range", x,
                             {{"start_axis", x.Axis(axis)}, {"stop_axis", -1}});
  node.Set(ReshapeTo(Unary(type, rows), ShapeOf(x)));
}

ONNX_RULE(Softmax) { Normalize(node, "softmax"); }
ONNX_RULE(LogSoftmax) { Normalize(node, "log_softmax"); }

ONNX_RULE(Dropout) {
  node.Ignore("ratio");
  if (node.opset() < 7 && !node.Flag("is_test")) {
    Translation::Refuse("is_test=0");
  }
  // Ours is 0 where there is none.
  int64_t seed = node.Int("seed", 0) % INT32_MAX;
  if (seed == 0 && node.Has("seed")) seed = INT32_MAX;
  const Operand& x = node.In(0);
  const Operand trains = node.Optional(2);
  if (!trains || trains.Ints() == Int64s{0}) {
    node.Set(x);
    if (!node.Wants(1)) return;
    node.Set(1,
             Unary("fill_any_like", x,
                   {{"value", 1},
                    {"dtype", node.opset() < 10 ? x.dtype : DataType::kBool}}));
    return;
  }
  const Operand wide = Widened(x);
  const Operand ratio = CastTo(trains, wide.dtype) *
                        (node.Optional(1) ? CastTo(node.In(1), wide.dtype)
                                          : NumberLike(wide, 0.5));
  const Operand draws =
      Op("uniform_random", {{"ShapeTensor", ShapeOf(x)}},
         {{"min", 0}, {"max", 1}, {"seed", seed}, {"dtype", wide.dtype}});
  const Operand kept = Binary("greater_equal", draws, ratio);
  node.Set(
      CastTo(wide * CastTo(kept, wide.dtype) / (NumberLike(wide, 1) - ratio),
             x.dtype));
  node.Set(1, kept);
}

// The mode in which the prelu operator takes these slopes, or null.
const char* PreluMode(const Operand& x, const DDim& slopes) {
  if (!kFloatTypes.contains(x.dtype) || !x.dims.has_rank() ||
      !slopes.is_known() || slopes.size() > x.rank()) {
    return nullptr;
  }
  if (slopes.numel() == 1) return "all";
  const int channel = slopes.size() - x.rank() + 1;
  return channel >= 0 && channel < slopes.size() &&
                 slopes[channel] == slopes.numel()
             ? "channel"
             : nullptr;
}

ONNX_RULE(PRelu) {
  const Operand& x = node.In(0);
  const Operand& slopes = node.In(1);
  // Before broadcasting came, a list of slopes was by channel.
  const bool is_list =
      node.opset() < 7 && slopes.rank() == 1 && slopes.dims[0] != 1;
  if (const char* mode = is_list ? "channel" : PreluMode(x, slopes.dims)) {
    node.Set(Op("prelu", {{"X", x}, {"Alpha", Reshape(slopes, {-1})}},
                {{"mode", mode}}));
  } else {
    node.Set(
        Op("where", {{"Condition", Binary("less_than", x, NumberLike(x, 0))},
                     {"X", x * slopes},
                     {"Y", x}}));
  }
}

}  // namespace
}  // namespace oarlock::formats::onnx
