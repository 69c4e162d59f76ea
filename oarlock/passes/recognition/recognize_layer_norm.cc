// Recognises (x - mean) / sqrt(variance + epsilon) * scale + bias, and the RMS
// norm, which takes no mean from x.

#include <algorithm>

#include "oarlock/passes/patterns.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

// If `mean` reduces the last axes and keeps them, returns the first of those.
std::optional<int> FirstReducedAxis(const Rewriter& rewriter,
                                    const OpDesc& mean) {
  if (mean.inputs.size() > 1 || !AttrOf<bool>(mean, "keep_dim")) {
    return std::nullopt;
  }
  const DDim& dims = rewriter.Dims(In(mean));
  const auto& axes = AttrOf<std::vector<int64_t>>(mean, "dim");
  if (dims.empty()) return std::nullopt;
  if (AttrOf<bool>(mean, "reduce_all") || axes.empty()) return 0;
  const int first = dims.size() - static_cast<int>(axes.size());
  const bool are_last = std::ranges::all_of(
      axes, [&](int64_t axis) { return dims.Axis(axis) >= first; });
  return are_last ? std::optional(first) : std::nullopt;
}

bool IsSquareOf(const Rewriter& rewriter, const std::string& name,
                const std::string& x) {
  const OpDesc* op =
      rewriter.Producer(name, {"pow", "square", "elementwise_mul"});
  if (op == nullptr || In(*op) != x) return false;
  if (op->type == "elementwise_mul") return In(*op, "Y") == x;
  return op->inputs.size() == 1 &&
         (op->type == "square" || AttrOf<float>(*op, "factor") == 2);
}

// If `name` is 1 / sqrt(r), or sqrt(r) for a `divisor`, returns r.
std::optional<std::string> RadicandOf(const Rewriter& rewriter,
                                      const std::string& name,
                                      bool is_divisor) {
  if (const OpDesc* root =
          rewriter.Producer(name, {is_divisor ? "sqrt" : "rsqrt"})) {
    return In(*root);
  }
  const OpDesc* inverse =
      rewriter.Producer(name, {"reciprocal", "elementwise_div"});
  if (is_divisor || inverse == nullptr) return std::nullopt;
  if (inverse->type == "reciprocal") {
    return RadicandOf(rewriter, In(*inverse), true);
  }
  const Tensor* one = rewriter.Floats(In(*inverse));
  if (one == nullptr || one->numel() != 1 || *one->data<float>() != 1 ||
      one->dims().size() > rewriter.Dims(In(*inverse, "Y")).size()) {
    return std::nullopt;
  }
  return RadicandOf(rewriter, In(*inverse, "Y"), true);
}

// Tries to replace `op`, which is `centred` / sqrt(`radicand`), by a norm.
void RecognizeNorm(Rewriter& rewriter, Place place, const std::string& centred,
                   const std::string& radicand, OpDesc* op) {
  const Affine widened = ScalarAffineBehind(rewriter, radicand);
  const OpDesc* variance = rewriter.Producer(widened.source, {"reduce_mean"});
  // Without an epsilon the quotient may be exact, and the kernel's is not.
  if (variance == nullptr || !IsSquareOf(rewriter, In(*variance), centred) ||
      widened.factor() != 1 || widened.shift() <= 0 ||
      !FitsFloat(widened.shift())) {
    return;
  }
  const std::optional<int> axis = FirstReducedAxis(rewriter, *variance);
  if (!axis) return;
  const AttributeMap attrs = {{"begin_norm_axis", *axis},
                              {"epsilon", widened.shift()}};
  const OpDesc* difference = rewriter.Producer(centred, {"elementwise_sub"});
  const OpDesc* mean =
      difference == nullptr
          ? nullptr
          : rewriter.Producer(In(*difference, "Y"), {"reduce_mean"});
  if (mean != nullptr && In(*mean) == In(*difference) &&
      axis == FirstReducedAxis(rewriter, *mean)) {
    rewriter.Replace(
        op, {"layer_norm", {{"X", {In(*mean)}}}, {{"Y", {Out(*op)}}}, attrs});
  } else if (place.is_cpu() && rewriter.Var(Out(*op)).lod_level == 0) {
    rewriter.Replace(
        op, {"rms_norm", {{"x", {centred}}}, {{"out", {Out(*op)}}}, attrs});
  }
}

// Fuses a scale or a shift into the last-axis norm before it.
void Absorb(Rewriter& rewriter, const Affine& affine, OpDesc* op) {
  const OpDesc* norm =
      rewriter.FusibleProducer(affine.source, {"layer_norm", "rms_norm"});
  if (norm == nullptr) return;
  const auto [result, scale, bias] =
      norm->type == "layer_norm"
          ? std::array<const char*, 3>{"Y", "Scale", "Bias"}
          : std::array<const char*, 3>{"out", "norm_weight", "norm_bias"};
  if (affine.source != Out(*norm, result) || norm->inputs.contains(bias)) {
    return;
  }
  const DDim& dims = rewriter.Dims(affine.source);
  const bool multiplies = affine.factors.size() > 1;
  if (affine.axis != dims.size() - 1 ||
      affine.factors.size() == affine.shifts.size() ||
      affine.axis != dims.Axis(AttrOf<int>(*norm, "begin_norm_axis")) ||
      (multiplies ? norm->inputs.contains(scale) : affine.factor() != 1)) {
    return;
  }
  const char* slot = multiplies ? scale : bias;
  const std::vector<double>& values =
      multiplies ? affine.factors : affine.shifts;
  OpDesc with = *norm;
  with.outputs = {{result, {Out(*op)}}};
  with.inputs[slot] = {rewriter.AddConstant(
      Out(*op) + "@" + slot,
      Tensor::FromVector({values.size()},
                         std::vector<float>(values.begin(), values.end())))};
  rewriter.Replace(op, std::move(with));
}

bool RecognizeLayerNorm(Program* program, Place place) {
  Rewriter rewriter(program);
  if (rewriter.Info("layer_norm").KernelTypes(place.device()).empty()) {
    return false;
  }
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    if (const auto affine = AsAffine(rewriter, op)) {
      if (sensitive.contains(AffineResult(op))) return;
      return Absorb(rewriter, *affine, &op);
    }
    if (!rewriter.Is(op, {"elementwise_div", "elementwise_mul"}) ||
        !IsFloatTensor(rewriter, Out(op)) || sensitive.contains(Out(op))) {
      return;
    }
    const bool divides = op.type == "elementwise_div";
    for (const auto& [one, other] :
         std::span(kEitherWay).first(divides ? 1 : 2)) {
      if (const auto radicand = RadicandOf(rewriter, In(op, other), divides)) {
        return RecognizeNorm(rewriter, place, In(op, one), *radicand, &op);
      }
    }
  });
}

REGISTER_PASS(recognize_layer_norm, 310, RecognizeLayerNorm);

}  // namespace
}  // namespace oarlock
