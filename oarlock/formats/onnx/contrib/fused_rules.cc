// The float operators that ONNX Runtime's optimisers fuse. They are taken apart
// here, and our passes fuse them again.

#include <string>
#include <vector>

#include "oarlock/formats/onnx/rules/quantization.h"

namespace oarlock::formats::onnx {
namespace {

Expr GeluOfSum(const Expr& x, const Expr& bias, bool is_approximate) {
  return CastTo(Apply("gelu", bias ? Widened(x) + Widened(bias) : x,
                      {{"approximate", is_approximate}}),
                x.dtype());
}

CONTRIB_RULE(Gelu) { node.Set(GeluOfSum(node.In(0), {}, false)); }
CONTRIB_RULE(BiasGelu) { node.Set(GeluOfSum(node.In(0), node.In(1), false)); }
CONTRIB_RULE(FastGelu) {
  node.Set(GeluOfSum(node.In(0), node.Optional(1), true));
}
CONTRIB_RULE(QuickGelu) {
  node.Set(Apply("swish", node.In(0), {{"beta", node.Float("alpha", 1.702F)}}));
}

// The ONNX activation `name`, with its attributes in their usual order.
Expr Activated(const Expr& x, const std::string& name,
               const std::vector<float>& parameters) {
  struct Form {
    const char* name;
    const char* type;
    std::vector<const char*> attrs = {};
  };
  const Form forms[] = {{"Relu", "relu"},
                        {"Tanh", "tanh"},
                        {"Sigmoid", "sigmoid"},
                        {"Softplus", "softplus"},
                        {"Softsign", "softsign"},
                        {"HardSwish", "hard_swish"},
                        {"LeakyRelu", "leaky_relu", {"alpha"}},
                        {"Elu", "elu", {"alpha"}},
                        {"Selu", "selu", {"alpha", "scale"}},
                        {"ThresholdedRelu", "thresholded_relu", {"threshold"}},
                        {"Clip", "clip", {"min", "max"}},
                        {"HardSigmoid", "hard_sigmoid", {"slope", "offset"}}};
  if (name.empty()) return x;
  const Form* form = std::ranges::find(forms, name, &Form::name);
  if (form == std::end(forms)) Translation::Refuse("activation=" + name);
  OARLOCK_ENFORCE_GE(parameters.size(), form->attrs.size(),
                     errors::InvalidArgument("%s takes %d parameters", name,
                                             form->attrs.size()));
  AttributeMap attrs;
  for (size_t i = 0; i < form->attrs.size(); ++i) {
    attrs[form->attrs[i]] = parameters[i];
  }
  return Apply(form->type, x, attrs);
}

CONTRIB_RULE(FusedConv) {
  Expr sums = node.As("Conv", {node.In(0), node.In(1), node.Optional(2)});
  if (node.Optional(3)) sums = sums + node.In(3);
  node.Set(Activated(sums, node.String("activation", ""),
                     node.Floats("activation_params")));
}

CONTRIB_RULE(FusedGemm) {
  const std::string name = node.String("activation", "");
  const bool is_selu = name == "Selu";
  const float usual_alpha = name == "LeakyRelu"     ? 0.01F
                            : name == "HardSigmoid" ? 0.2F
                            : is_selu               ? 1.6732632F
                                                    : 1;
  const float beta = node.Float("activation_beta", 0.5F);
  const float gamma = node.Float("activation_gamma", 1.050701F);
  node.Set(Activated(
      node.As("Gemm", node.inputs()), name,
      {node.Float("activation_alpha", usual_alpha), is_selu ? gamma : beta}));
}

CONTRIB_RULE(FusedMatMul) {
  const float alpha = node.Float("alpha", 1);
  const AttributeMap attrs = {{"trans_x", node.Flag("transA")},
                              {"trans_y", node.Flag("transB")}};
  const auto factor = [&](size_t input, const char* moves_batch) {
    const Expr x = Widened(node.In(input));
    return node.Flag(moves_batch) ? MoveAxis(x, 0, -2) : x;
  };
  const Expr out = Apply("matmul_v2", factor(0, "transBatchA"),
                         factor(1, "transBatchB"), attrs);
  node.Set(CastTo(alpha == 1 ? out : out * alpha, node.In(0).dtype()));
}

// Along the last axis.
Expr Normalized(Translation& node, std::string_view type, const Expr& x,
                const Expr& gamma, const Expr& beta) {
  const Expr scale = CastTo(gamma, x.dtype());
  return Apply(
      type,
      type == "rms_norm" ? ExprInputs{{"x", x}, {"norm_weight", scale}}
                         : ExprInputs{{"X", x},
                                      {"Scale", scale},
                                      {"Bias", CastTo(beta, x.dtype())}},
      {{"epsilon", node.Float("epsilon", 1e-12F)}, {"begin_norm_axis", -1}});
}

void NormalizeWithSkip(Translation& node, const char* type, const Expr& beta,
                       const Expr& bias) {
  const DataType dtype = node.In(0).dtype();
  const Expr x = Widened(node.In(0));
  const Expr sum = (bias ? x + Widened(bias) : x) + Widened(node.In(1));
  node.Set(CastTo(Normalized(node, type, sum, node.In(2), beta), dtype));
  node.Set(3, CastTo(sum, dtype));
}

CONTRIB_RULE(SkipLayerNormalization) {
  NormalizeWithSkip(node, "layer_norm", node.Optional(3), node.Optional(4));
}
CONTRIB_RULE(SkipSimplifiedLayerNormalization) {
  NormalizeWithSkip(node, "rms_norm", {}, node.Optional(3));
}
// ONNX Runtime writes this one into the standard domain.
ONNX_RULE(SimplifiedLayerNormalization) {
  node.Set(node.As("RMSNormalization", node.inputs()));
}

// `to_floats(input, values)` gives the numbers that values from that input
// stand for.
void EmbedAndNormalize(
    Translation& node, const Expr& position_ids, DataType dtype,
    const std::function<Expr(size_t, const Expr&)>& to_floats) {
  const Expr ids = WithRank(node.In(0), 2);
  const auto embedding = [&](size_t table, const Expr& indices) {
    return to_floats(table, Gather(node.In(table), indices, 0));
  };
  Expr sum =
      embedding(2, ids) +
      embedding(3, position_ids ? position_ids : CountTo(SizeAlong(ids, 1)));
  if (node.Optional(1)) sum = sum + embedding(4, node.In(1));
  node.Set(CastTo(Normalized(node, "layer_norm", sum, to_floats(5, node.In(5)),
                             to_floats(6, node.In(6))),
                  dtype));
  const Expr mask = node.Optional(7) ? node.In(7) : ids * 0;
  const Expr is_word =
      CastTo(Apply("equal", mask, NumberLike(mask, 1)), DataType::kInt32);
  node.Set(
      1, CastTo(Apply("reduce_sum", is_word, {{"dim", 1}}), DataType::kInt32));
  node.Set(2, CastTo(sum, dtype));
}

CONTRIB_RULE(EmbedLayerNormalization) {
  node.Ignore("mask_index_type");
  EmbedAndNormalize(
      node, node.Optional(8), node.In(2).dtype(),
      [](size_t /*input*/, const Expr& values) { return Widened(values); });
}

CONTRIB_RULE(QEmbedLayerNormalization) {
  EmbedAndNormalize(
      node, {}, DataType::kFloat32, [&](size_t input, const Expr& values) {
        return Dequantize(values, node.In(input + 6), node.In(input + 11));
      });
}

}  // namespace
}  // namespace oarlock::formats::onnx
