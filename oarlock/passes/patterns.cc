#include "oarlock/passes/patterns.h"

#include <cmath>

#include "oarlock/operators/common/piecewise.h"

namespace oarlock {
namespace {

std::optional<Affine> OfBatchNorm(const Rewriter& rewriter, const OpDesc& op) {
  const bool infers = AttrOf<bool>(op, "use_global_stats") ||
                      (AttrOf<bool>(op, "is_test") &&
                       !AttrOf<bool>(op, "trainable_statistics"));
  const DDim& dims = rewriter.Dims(In(op));
  const int axis = op.attrs.at("data_layout") == "NHWC" ? dims.size() - 1 : 1;
  if (!infers || !dims[axis].is_known() || dims[axis] == 0) return std::nullopt;
  for (const auto& [slot, names] : op.inputs) {
    if (slot != "X" && rewriter.Floats(names.front()) == nullptr) {
      return std::nullopt;
    }
  }
  const auto parameter = [&](const char* slot) {
    return op.inputs.contains(slot)
               ? rewriter.Floats(In(op, slot))->data<float>()
               : nullptr;
  };
  const float* scale = parameter("Scale");
  const float* bias = parameter("Bias");
  const float* mean = parameter("Mean");
  const float* variance = parameter("Variance");
  const double epsilon = AttrOf<float>(op, "epsilon");
  Affine affine = {In(op), {}, {}, axis};
  for (int64_t c = 0; c < dims[axis]; ++c) {
    const double factor =
        (scale == nullptr ? 1 : scale[c]) / std::sqrt(variance[c] + epsilon);
    affine.factors.push_back(factor);
    affine.shifts.push_back((bias == nullptr ? 0 : bias[c]) -
                            (mean[c] * factor));
  }
  return affine;
}

std::optional<Affine> OfScale(const Rewriter& rewriter, const OpDesc& op) {
  double factor = AttrOf<float>(op, "scale");
  if (op.inputs.contains("ScaleTensor")) {
    const Tensor* given = rewriter.Floats(In(op, "ScaleTensor"));
    if (given == nullptr || given->numel() != 1) return std::nullopt;
    factor = *given->data<float>();
  }
  const double bias = AttrOf<float>(op, "bias");
  return Affine{In(op),
                {factor},
                {AttrOf<bool>(op, "bias_after_scale") ? bias : bias * factor}};
}

// Reads a binary operator as an Affine, with its constant in slot `other`.
std::optional<Affine> OfArithmetic(const Rewriter& rewriter, const OpDesc& op,
                                   const std::string& slot,
                                   const std::string& other) {
  const Tensor* constant = rewriter.Floats(In(op, other));
  const DDim& dims = rewriter.Dims(In(op, slot));
  if (constant == nullptr || constant->numel() == 0 ||
      constant->dims().size() > dims.size()) {
    return std::nullopt;
  }
  Affine affine = {In(op, slot)};
  if (constant->numel() > 1) {
    const Dim* along = std::ranges::max_element(
        constant->dims(), {}, [](int64_t size) { return size; });
    if (*along != constant->numel()) return std::nullopt;
    affine.axis = FirstAxisOf(rewriter, op, other) +
                  static_cast<int>(along - constant->dims().begin());
    if (dims[affine.axis] != *along) return std::nullopt;
  }
  std::vector<double> values(constant->data<float>(),
                             constant->data<float>() + constant->numel());
  if (op.type == "elementwise_div") {
    if (slot != "X") return std::nullopt;
    for (double& value : values) value = 1 / value;
  } else if (op.type == "elementwise_sub" && slot == "X") {
    for (double& value : values) value = -value;
  } else if (op.type == "elementwise_sub") {
    affine.factors = {-1};
  }
  const bool multiplies =
      op.type == "elementwise_mul" || op.type == "elementwise_div";
  (multiplies ? affine.factors : affine.shifts) = std::move(values);
  return affine;
}

std::optional<Affine> AnyAffine(const Rewriter& rewriter, const OpDesc& op) {
  if (rewriter.Is(op, {"scale"})) return OfScale(rewriter, op);
  if (rewriter.Is(op, {"batch_norm", "sync_batch_norm"})) {
    return OfBatchNorm(rewriter, op);
  }
  for (const auto& [slot, other] : kEitherWay) {
    if (auto affine = OfArithmetic(rewriter, op, slot, other)) return affine;
  }
  return std::nullopt;
}

}  // namespace

std::optional<kernels::Activation> ActivationOf(const Rewriter& rewriter,
                                                const OpDesc& op) {
  const auto attr = [&](const char* name) { return AttrOf<float>(op, name); };
  if (rewriter.Info(op.type).is_replaced || op.inputs.size() != 1) {
    return std::nullopt;
  }
  if (op.type != "clip") return AsActivation(op.type, attr);
  if (!(attr("min") <= attr("max"))) return std::nullopt;
  return kernels::Activation{.kind = kernels::Activation::Kind::kClamp,
                             .low = attr("min"),
                             .high = attr("max")};
}

bool IsFloatTensor(const Rewriter& rewriter, const std::string& name) {
  const VarDesc& var = rewriter.Var(name);
  return var.dtype == DataType::kFloat32 && var.dims.has_rank();
}

bool IsBroadcast(const DDim& dims, const DDim& to) {
  return !std::ranges::equal(dims, to,
                             [](Dim a, Dim b) { return a != 1 || b == 1; });
}

int FirstAxisOf(const Rewriter& rewriter, const OpDesc& op,
                const std::string& slot) {
  const int gap =
      rewriter.Dims(Out(op)).size() - rewriter.Dims(In(op, slot)).size();
  const bool is_binary = op.inputs.contains("Y") && !op.inputs.contains("Z");
  if (gap == 0 || !is_binary || !op.attrs.contains("axis")) return gap;
  const int axis = AttrOf<int>(op, "axis");
  return axis == -1 ? gap : axis;
}

const std::string& AffineResult(const OpDesc& op) {
  return Out(op, op.outputs.contains("Y") ? "Y" : "Out");
}

std::optional<Affine> AsAffine(const Rewriter& rewriter, const OpDesc& op) {
  if (!rewriter.Is(
          op, {"elementwise_add", "elementwise_sub", "elementwise_mul",
               "elementwise_div", "scale", "batch_norm", "sync_batch_norm"}) ||
      !IsFloatTensor(rewriter, AffineResult(op)) ||
      !rewriter.GivesOnly(op, AffineResult(op))) {
    return std::nullopt;
  }
  std::optional<Affine> affine = AnyAffine(rewriter, op);
  // Reordering arithmetic around an infinite constant could make a NaN.
  const auto is_finite = [](double value) {
    return std::isfinite(static_cast<float>(value));
  };
  if (affine && std::ranges::all_of(affine->factors, is_finite) &&
      std::ranges::all_of(affine->shifts, is_finite)) {
    return affine;
  }
  return std::nullopt;
}

Affine ScalarAffineBehind(const Rewriter& rewriter, const std::string& name,
                          const std::string& stop) {
  // Bounds the search: exporters use fewer operators for one scale and shift.
  constexpr int kMostSteps = 4;
  Affine all = {name};
  for (int step = 0; step < kMostSteps && all.source != stop; ++step) {
    const OpDesc* op = rewriter.Producer(all.source);
    if (op == nullptr || rewriter.Reads(all.source) > 1) break;
    const std::optional<Affine> inner = AsAffine(rewriter, *op);
    if (!inner || !inner->is_scalar() ||
        (all.shifts_anything() && inner->shifts_anything())) {
      break;
    }
    all = {inner->source,
           {all.factor() * inner->factor()},
           {(all.factor() * inner->shift()) + all.shift()}};
  }
  return all;
}

bool IsAbout(double value, double exact) {
  return std::abs(value - exact) <= 1e-6 * std::abs(exact);
}

std::optional<std::vector<int>> TransposedAxes(const Rewriter& rewriter,
                                               const OpDesc& op) {
  if (!rewriter.Is(op, {"transpose", "transpose2"})) return std::nullopt;
  const DDim& dims = rewriter.Dims(In(op));
  if (!dims.has_rank()) return std::nullopt;
  std::vector<int> axes = AttrOf<std::vector<int>>(op, "axis");
  for (int& axis : axes) axis = dims.Axis(axis);
  return axes;
}

}  // namespace oarlock
