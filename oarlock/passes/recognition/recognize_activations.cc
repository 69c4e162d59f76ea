// Recognises clamps, hard-swish, swish and GELU where they are spelt out. Each
// of the last three is x, times a constant, times a function of x.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "oarlock/passes/patterns.h"
#include "oarlock/passes/sensitive_values.h"

namespace oarlock {
namespace {

struct Found {
  std::string type;
  AttributeMap attrs;
};

// Returns c if `name` is c times the given power of `x`.
std::optional<double> AsPower(const Rewriter& rewriter, const std::string& name,
                              const std::string& x, int power) {
  const Affine scaled = ScalarAffineBehind(rewriter, name, x);
  if (scaled.shift() != 0) return std::nullopt;
  if (scaled.source == x) {
    return power == 1 ? std::optional(scaled.factor()) : std::nullopt;
  }
  if (const OpDesc* op = rewriter.Producer(scaled.source, {"pow"})) {
    const bool is_it =
        op->inputs.size() == 1 && In(*op) == x &&
        AttrOf<float>(*op, "factor") == static_cast<float>(power);
    return is_it ? std::optional(scaled.factor()) : std::nullopt;
  }
  const OpDesc* op = rewriter.Producer(scaled.source, {"elementwise_mul"});
  if (op == nullptr || power == 1) return std::nullopt;
  for (const auto& [one, other] : kEitherWay) {
    const auto first = AsPower(rewriter, In(*op, one), x, 1);
    const auto rest =
        first ? AsPower(rewriter, In(*op, other), x, power - 1) : first;
    if (rest) return scaled.factor() * *first * *rest;
  }
  return std::nullopt;
}

// Whether `name` is sqrt(2 / pi) * (x + 0.044715 * x^3).
bool IsGeluCubic(const Rewriter& rewriter, const std::string& name,
                 const std::string& x) {
  constexpr double kLinear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Affine scaled = ScalarAffineBehind(rewriter, name);
  const OpDesc* sum = rewriter.Producer(scaled.source, {"elementwise_add"});
  if (sum == nullptr || scaled.shift() != 0) return false;
  return std::ranges::any_of(kEitherWay, [&](const auto& slots) {
    const double linear =
        AsPower(rewriter, In(*sum, slots[0]), x, 1).value_or(0);
    const double cubic =
        AsPower(rewriter, In(*sum, slots[1]), x, 3).value_or(0);
    return IsAbout(scaled.factor() * linear, kLinear) &&
           IsAbout(scaled.factor() * cubic, kLinear * 0.044715);
  });
}

// Matches x * factor * clamp(slope * x + offset, 0, top), provided that the
// hard_swish kernel is exact wherever that formula is. So the kernel's offset
// must be a multiple of 0.5, and its reciprocal must round like the division.
std::optional<Found> HardSwish(double factor, double slope, double offset,
                               double top) {
  if (!(factor > 0 && slope > 0 && top > 0)) return std::nullopt;
  AttributeMap attrs;
  for (const auto& [name, value] : {std::pair{"offset", offset / slope},
                                    {"threshold", top / slope},
                                    {"scale", 1 / (factor * slope)}}) {
    const double halves = std::round(2 * value) / 2;
    if (!FitsFloat(halves) || !IsAbout(value, halves)) return std::nullopt;
    attrs[name] = halves;
  }
  const double scale = std::round(2 / (factor * slope)) / 2;
  if (std::abs((static_cast<float>(1 / scale) * scale) - 1) > 0x1p-25) {
    return std::nullopt;
  }
  return Found{"hard_swish", std::move(attrs)};
}

// Finds the activation x * `gate`, where `function` computes `gate.source`.
std::optional<Found> Gated(const Rewriter& rewriter, const std::string& x,
                           const Affine& gate, const OpDesc& function) {
  const auto attr = [&](const char* name) {
    return AttrOf<float>(function, name);
  };
  const bool is_half =
      IsAbout(gate.factor(), 0.5) && IsAbout(gate.shift(), 0.5);
  if (function.type == "tanh") {
    if (!is_half || !IsGeluCubic(rewriter, In(function), x)) {
      return std::nullopt;
    }
    return Found{"gelu", {{"approximate", true}}};
  }
  const Affine inner = ScalarAffineBehind(rewriter, In(function), x);
  if (inner.source != x || function.inputs.size() > 1) return std::nullopt;
  if (function.type == "erf") {
    if (!is_half || !IsAbout(inner.factor(), 1 / std::numbers::sqrt2) ||
        inner.shift() != 0) {
      return std::nullopt;
    }
    return Found{"gelu", {}};
  }
  if (gate.shift() != 0) return std::nullopt;
  if (function.type == "sigmoid") {
    if (gate.factor() != 1 || inner.shift() != 0 ||
        !FitsFloat(inner.factor())) {
      return std::nullopt;
    }
    return Found{"swish", {{"beta", inner.factor()}}};
  }
  if (function.type == "hard_sigmoid") {
    return HardSwish(gate.factor(), attr("slope") * inner.factor(),
                     (attr("slope") * inner.shift()) + attr("offset"), 1);
  }
  if (function.type == "clip" && attr("min") != 0) return std::nullopt;
  return HardSwish(gate.factor(), inner.factor(), inner.shift(),
                   attr(function.type == "clip" ? "max" : "threshold"));
}

// Replaces `op`, which is `factor` times the multiplication `product`, or that
// multiplication itself, if it is an activation.
void Recognize(Rewriter& rewriter, const OpDesc& product, double factor,
               OpDesc* op) {
  for (const auto& [one, other] : kEitherWay) {
    Affine gate = ScalarAffineBehind(rewriter, In(product, other));
    const OpDesc* function = rewriter.FusibleProducer(
        gate.source,
        {"relu6", "clip", "hard_sigmoid", "sigmoid", "erf", "tanh"});
    // x has two readers, so the search stops there.
    const Affine x = ScalarAffineBehind(rewriter, In(product, one));
    if (function == nullptr || x.shift() != 0) continue;
    gate.factors[0] *= factor * x.factor();
    gate.shifts[0] *= factor * x.factor();
    auto found = Gated(rewriter, x.source, gate, *function);
    if (!found) continue;
    rewriter.Replace(op, {found->type,
                          {{"X", {x.source}}},
                          {{"Out", {Out(*op)}}},
                          std::move(found->attrs)});
    return;
  }
}

// The constant of a maximum or a minimum, if it is one number.
std::optional<float> BoundOf(const Rewriter& rewriter, const OpDesc& op) {
  const Tensor* bound = rewriter.Floats(In(op, "Y"));
  if (bound == nullptr || bound->numel() != 1 ||
      !IsFloatTensor(rewriter, In(op)) ||
      bound->dims().size() > rewriter.Dims(In(op)).size()) {
    return std::nullopt;
  }
  return *bound->data<float>();
}

bool RecognizeClamps(Program* program) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    if (!rewriter.Is(op, {"elementwise_min"})) return;
    const OpDesc* maximum =
        rewriter.FusibleProducer(In(op), {"elementwise_max"});
    if (maximum == nullptr) return;
    const auto low = BoundOf(rewriter, *maximum);
    const auto high = BoundOf(rewriter, op);
    if (!low || !high || !(*low <= *high)) return;
    rewriter.Replace(&op, {"clip",
                           {{"X", {In(*maximum)}}},
                           op.outputs,
                           {{"min", *low}, {"max", *high}}});
  });
}

bool RecognizeGates(Program* program) {
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  // Going backward finds a constant factor together with the multiplication.
  return rewriter.RunBackward([&](OpDesc& op) {
    if (!rewriter.Is(op, {"scale", "elementwise_mul", "elementwise_div"}) ||
        sensitive.contains(Out(op))) {
      return;
    }
    if (const auto scaled = AsAffine(rewriter, op)) {
      const OpDesc* product =
          rewriter.FusibleProducer(scaled->source, {"elementwise_mul"});
      if (product != nullptr && scaled->is_scalar() && scaled->shift() == 0) {
        Recognize(rewriter, *product, scaled->factor(), &op);
      }
    } else if (rewriter.Is(op, {"elementwise_mul"}) &&
               IsFloatTensor(rewriter, Out(op))) {
      Recognize(rewriter, op, 1, &op);
    }
  });
}

bool RecognizeActivations(Program* program, Place /*place*/) {
  const auto is_minimum = [](const OpDesc& op) {
    return op.type == "elementwise_min";
  };
  const bool has_clamped =
      std::ranges::any_of(program->main().ops, is_minimum) &&
      RecognizeClamps(program);
  return RecognizeGates(program) || has_clamped;
}

REGISTER_PASS(recognize_activations, 300, RecognizeActivations);

}  // namespace
}  // namespace oarlock
