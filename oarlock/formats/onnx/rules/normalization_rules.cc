// Normalisations. Our kernels sum in double, whatever `stash_type` asks for.

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

AttributeMap Epsilon(Translation& node) {
  return {{"epsilon", node.Float("epsilon", 1e-5F)}};
}

// X, and inputs 1 and 2 as Scale and Bias in its dtype.
ExprInputs WithScaleAndBias(const Translation& node, const Expr& x) {
  return {{"X", x},
          {"Scale", CastTo(node.In(1), x.dtype())},
          {"Bias", CastTo(node.In(2), x.dtype())}};
}

ONNX_RULE(BatchNormalization) {
  AttributeMap attrs = Epsilon(node);
  attrs["momentum"] = node.Float("momentum", 0.9F);
  bool trains = node.Wants(1) || node.Wants(2);
  if (node.opset() < 7) trains = !node.Flag("is_test");
  if (node.opset() >= 14) trains = node.Flag("training_mode");
  attrs["is_test"] = !trains;
  const bool is_spatial = node.Flag("spatial", true);
  const Expr& given = node.In(0);
  // Otherwise each element of an item is a channel.
  const bool has_channels = is_spatial && Rank(given) != 1;
  const Expr x = Widened(has_channels ? given : Reshape(given, {0, -1}));
  ExprInputs inputs = {{"X", x}};
  for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
    const Expr values = CastTo(node.In(inputs.size()), x.dtype());
    inputs.emplace_back(slot, has_channels ? values : Reshape(values, {-1}));
  }
  const Exprs results = ApplyForResults("batch_norm", inputs, attrs,
                                        {"Y", "MeanOut", "VarianceOut"});
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.Wants(i)) continue;
    const Expr& like = node.In(i == 0 ? 0 : i + 2);
    node.Set(i, CastTo(has_channels ? results[i]
                                    : ReshapeTo(results[i], ShapeOf(like)),
                       like.dtype()));
  }
}

ONNX_RULE(InstanceNormalization) {
  node.Set(Apply("instance_norm", WithScaleAndBias(node, node.In(0)),
                 Epsilon(node)));
}

ONNX_RULE(GroupNormalization) {
  AttributeMap attrs = Epsilon(node);
  node.Ignore("stash_type");
  const int64_t groups = node.Int("num_groups");
  const Expr& x = node.In(0);
  if (node.opset() >= 21) {
    attrs["groups"] = groups;
    node.Set(Apply("group_norm", WithScaleAndBias(node, x), attrs));
    return;
  }
  // The older form has a scale and a bias for each group, not each channel.
  node.Set(ReshapeTo(
      Apply("instance_norm",
            WithScaleAndBias(node, Reshape(x, {0, groups, -1})), attrs),
      ShapeOf(x)));
}

// Whether `values` has the shape of the normalised axes, and so needs no
// broadcasting. Sizes of X that are unknown are checked at run time.
bool FillsARow(const Expr& values, const Expr& x, int64_t axis) {
  if (!values || !values.dims().is_known() ||
      (axis >= 0 && !x.dims().has_rank())) {
    return false;
  }
  const int64_t rank = axis < 0 ? -axis : Rank(x) - axis;
  if (Rank(values) != rank) return false;
  for (int i = 0; i < rank; ++i) {
    if (values.dims()[i] == 1 &&
        (!x.dims().has_rank() || x.dims()[Axis(x, i - rank)] != 1)) {
      return false;
    }
  }
  return true;
}

int64_t RowAxis(Translation& node) {
  const int64_t axis = node.Int("axis", -1);
  OARLOCK_ENFORCE(axis >= -kMaxRank && axis < kMaxRank,
                  errors::InvalidArgument("there is no axis %d", axis));
  return axis;
}

ONNX_RULE(LayerNormalization) {
  const float epsilon = node.Float("epsilon", 1e-5F);
  const DataType stash = node.Dtype("stash_type", DataType::kFloat32);
  const int64_t axis = RowAxis(node);
  const Expr x = Widened(node.In(0));
  const Expr scale = CastTo(node.In(1), x.dtype());
  const Expr bias = CastTo(node.Optional(2), x.dtype());
  const bool is_whole =
      FillsARow(scale, x, axis) && (!bias || FillsARow(bias, x, axis));
  ExprInputs inputs = {{"X", x}};
  if (is_whole) inputs.insert(inputs.end(), {{"Scale", scale}, {"Bias", bias}});
  const Exprs results = ApplyForResults(
      "layer_norm", inputs, {{"epsilon", epsilon}, {"begin_norm_axis", axis}},
      {"Y", "Mean", "Variance"});
  Expr y = results[0];
  if (!is_whole) y = bias ? (y * scale) + bias : y * scale;
  node.Set(CastTo(y, node.In(0).dtype()));
  for (const size_t i : {1, 2}) {
    if (!node.Wants(i)) continue;
    Expr statistic = i == 1 ? results[1] : Apply("rsqrt", results[2] + epsilon);
    for (int kept = Axis(x, axis); kept < Rank(x); ++kept) {
      statistic = Unsqueeze(statistic, kept);
    }
    node.Set(i, CastTo(statistic, stash));
  }
}

ONNX_RULE(RMSNormalization) {
  AttributeMap attrs = Epsilon(node);
  node.Ignore("stash_type");
  const int64_t axis = RowAxis(node);
  attrs["begin_norm_axis"] = axis;
  const Expr x = Widened(node.In(0));
  const Expr scale = CastTo(node.In(1), x.dtype());
  const Expr y =
      FillsARow(scale, x, axis)
          ? Apply("rms_norm", {{"x", x}, {"norm_weight", scale}}, attrs)
          : Apply("rms_norm", {{"x", x}}, attrs) * scale;
  node.Set(CastTo(y, node.In(1).dtype()));
}

ONNX_RULE(LpNormalization) {
  const AttributeMap attrs = {{"axis", node.Int("axis", -1)},
                              {"porder", node.Int("p", 2)},
                              {"keepdim", true}};
  const Expr x = Widened(node.In(0));
  const Expr norm = Apply("p_norm", x, attrs);
  // A line of zeros stays as it is.
  const Expr is_zero =
      CastTo(Apply("equal", norm, NumberLike(x, 0)), x.dtype());
  node.Set(CastTo(x / (norm + is_zero), node.In(0).dtype()));
}

ONNX_RULE(MeanVarianceNormalization) {
  const AttributeMap attrs = {{"dim", node.Ints("axes", {0, 2, 3})},
                              {"keep_dim", true}};
  const Expr x = Widened(node.In(0));
  const Expr centred = x - Apply("reduce_mean", x, attrs);
  const Expr deviation =
      Apply("sqrt", Apply("reduce_mean", centred * centred, attrs));
  node.Set(CastTo(centred / (deviation + node.Float("epsilon", 1e-9F)),
                  node.In(0).dtype()));
}

ONNX_RULE(LRN) {
  const int64_t size = node.Int("size");
  node.Set(
      Apply("lrn", node.In(0),
            {{"n", size},
             {"k", node.Float("bias", 1)},
             {"alpha", node.Float("alpha", 1e-4F) / static_cast<float>(size)},
             {"beta", node.Float("beta", 0.75F)}}));
}

}  // namespace
}  // namespace oarlock::formats::onnx
