// Folds batch norms and per-channel scales and shifts into the constant weights
// of the convolution or matmul before them.

#include <algorithm>
#include <cmath>

#include "oarlock/kernels/hand_made.h"
#include "oarlock/passes/linear_layers.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

// Multiplies the weights of each output channel by that channel's factor.
Tensor ScaledWeights(const LinearLayer& layer, const Tensor& weights,
                     const Affine& affine) {
  const DDim& dims = weights.dims();
  const bool has_channels_first = layer.is_matmul()
                                      ? AttrOf<bool>(layer.op, "trans_y")
                                      : !layer.is_transposed();
  const int64_t run = weights.strides()[has_channels_first ? 0 : 1];
  const int64_t group_rows =
      dims[0] / (layer.is_matmul() ? 1 : AttrOf<int>(layer.op, "groups"));
  Tensor scaled(DataType::kFloat32, dims);
  const float* from = weights.data<float>();
  float* to = scaled.data<float>();
  const int64_t count = weights.numel();
  for (int64_t i = 0; i * run < count; ++i, from += run, to += run) {
    const double factor = affine.factor(
        has_channels_first
            ? i
            : (i / dims[1] / group_rows * dims[1]) + (i % dims[1]));
    std::transform(from, from + run, to, [&](float weight) {
      return static_cast<float>(weight * factor);
    });
  }
  return scaled;
}

// A weight that has overflowed would make NaN of a zero, and weights that have
// all underflowed have lost their digits.
bool AreInRange(const Tensor& weights) {
  constexpr float kLeastWithRoomBelow = 0x1p-100F;
  const auto is_finite = [](float x) { return std::isfinite(x); };
  const auto is_sound = [](float x) {
    return std::abs(x) >= kLeastWithRoomBelow;
  };
  return std::ranges::all_of(ElementsOf(weights), is_finite) &&
         std::ranges::any_of(ElementsOf(weights), is_sound);
}

// Programs add a larger number in order to round, so it must not be merged.
bool IsModest(double addend) { return std::abs(addend) < 0x1p12; }

bool IsSmall(double addend) { return std::abs(addend) < kernels::kLargeAddend; }

// Kernels add the bias last, so an addend that becomes the bias changes no bit.
// Anything more rounds differently, and is only for trained weights, whose sums
// are inexact anyway.
bool Fold(Rewriter& rewriter, const Affine& affine, bool is_sensitive,
          Place place, OpDesc* op) {
  std::optional<LinearLayer> layer =
      LinearLayer::Producing(rewriter, affine.source, place);
  if (!layer || layer->has_residual() || layer->has_activation() ||
      (!affine.is_scalar() && affine.axis != layer->axis)) {
    return false;
  }
  VariableNameMap& inputs = layer->op.inputs;
  const bool scales =
      std::ranges::any_of(affine.factors, [](double x) { return x != 1; });
  const bool has_bias = inputs.contains("Bias");
  const Tensor* weights = rewriter.Floats(In(layer->op, layer->weights_slot()));
  const Tensor* old_biases =
      has_bias ? rewriter.Floats(In(layer->op, "Bias")) : nullptr;
  const Dim channels = rewriter.Dims(affine.source)[layer->axis];
  if (!channels.is_known()) return false;
  if ((scales || has_bias) && (is_sensitive || weights == nullptr ||
                               !std::ranges::all_of(affine.shifts, IsModest) ||
                               kernels::LookHandMade(ElementsOf(*weights)))) {
    return false;
  }
  if (has_bias && (old_biases == nullptr ||
                   !std::ranges::all_of(ElementsOf(*old_biases), IsSmall))) {
    return false;
  }

  const std::string result = AffineResult(*op);
  Tensor biases(DataType::kFloat32, {channels});
  for (int64_t c = 0; c < channels; ++c) {
    const double old = has_bias ? old_biases->data<float>()[c] : 0;
    const double bias = (old * affine.factor(c)) + affine.shift(c);
    if (!FitsFloat(bias)) return false;
    biases.data<float>()[c] = static_cast<float>(bias);
  }
  Tensor scaled;
  if (scales) scaled = ScaledWeights(*layer, *weights, affine);
  if (scales && !AreInRange(scaled)) return false;
  inputs["Bias"] = {rewriter.AddConstant(result + "@Bias", std::move(biases))};
  if (scales) {
    inputs[layer->weights_slot()] = {
        rewriter.AddConstant(result + "@Weights", std::move(scaled))};
  }
  std::move(*layer).Replace(rewriter, op, result);
  return true;
}

// Rewrites a batch norm that was not folded as elementwise arithmetic, which
// can be fused with its neighbours.
void SpellOut(Rewriter& rewriter, const Affine& affine, OpDesc* op) {
  const std::string result = AffineResult(*op);
  const auto arithmetic = [&](const char* type, const std::string& x,
                              const char* role,
                              const std::vector<double>& values) {
    const std::string y = rewriter.AddConstant(
        result + role,
        Tensor::FromVector({values.size()},
                           std::vector<float>(values.begin(), values.end())));
    return OpDesc{type,
                  {{"X", {x}}, {"Y", {y}}},
                  {{"Out", {result}}},
                  {{"axis", affine.axis}}};
  };
  const std::string scaled = rewriter.AddBefore(
      *op,
      arithmetic("elementwise_mul", affine.source, "@Scale", affine.factors),
      rewriter.Var(result));
  rewriter.Replace(
      op, arithmetic("elementwise_add", scaled, "@Bias", affine.shifts));
}

bool FoldIntoWeights(Program* program, Place place) {
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    const std::optional<Affine> affine = AsAffine(rewriter, op);
    if (!affine) return;
    const bool is_sensitive = sensitive.contains(affine->source);
    if (!Fold(rewriter, *affine, is_sensitive, place, &op) && !is_sensitive &&
        op.type.ends_with("batch_norm") &&
        std::ranges::all_of(affine->shifts, IsSmall)) {
      SpellOut(rewriter, *affine, &op);
    }
  });
}

REGISTER_PASS(fold_into_weights, 400, FoldIntoWeights);

}  // namespace
}  // namespace oarlock
