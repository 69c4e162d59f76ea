// Recognises x * cos + concat(-x[..., half:], x[..., :half]) * sin.

#include "oarlock/passes/patterns.h"
#include "oarlock/passes/sensitive_values.h"
#include "oarlock/passes/windows.h"

namespace oarlock {
namespace {

// If `name` is the halves of some rows, swapped and the first negated, returns
// those rows.
std::optional<std::string> RotatedRows(const Rewriter& rewriter,
                                       const std::string& name) {
  const OpDesc* concat = rewriter.Producer(name, {"concat"});
  if (concat == nullptr || concat->inputs.size() != 1 ||
      concat->inputs.at("X").size() != 2) {
    return std::nullopt;
  }
  const Affine negated = ScalarAffineBehind(rewriter, In(*concat));
  const auto second = WindowOf(rewriter, negated.source);
  const auto first = WindowOf(rewriter, concat->inputs.at("X")[1]);
  if (negated.factor() != -1 || negated.shift() != 0 || !first || !second ||
      first->source != second->source) {
    return std::nullopt;
  }
  const DDim& dims = rewriter.Dims(first->source);
  const int last = dims.size() - 1;
  const bool are_halves = first->axis == last && second->axis == last &&
                          first->start == 0 && second->start == first->size &&
                          second->size == first->size &&
                          dims[last] == 2 * first->size;
  return are_halves && rewriter.Dims(name).size() == dims.size() &&
                 dims.Axis(AttrOf<int>(*concat, "axis")) == last
             ? std::optional(first->source)
             : std::nullopt;
}

// Whether both operands end in rows of the same, known length.
bool PairsRows(const Rewriter& rewriter, const OpDesc* op) {
  if (op == nullptr || op->attrs.at("axis") != -1) return false;
  const DDim& x = rewriter.Dims(In(*op));
  const DDim& y = rewriter.Dims(In(*op, "Y"));
  return !x.empty() && !y.empty() && x[x.size() - 1].is_known() &&
         x[x.size() - 1] == y[y.size() - 1];
}

std::optional<OpDesc> MatchRotary(const Rewriter& rewriter, const OpDesc& plain,
                                  const OpDesc& rotated) {
  for (const auto& [rows, sin] : kEitherWay) {
    const std::optional<std::string> x =
        RotatedRows(rewriter, In(rotated, rows));
    for (const auto& [same, cos] : kEitherWay) {
      if (x == In(plain, same)) {
        return OpDesc{"rotary_embedding",
                      {{"X", {*x}},
                       {"Cos", {In(plain, cos)}},
                       {"Sin", {In(rotated, sin)}}}};
      }
    }
  }
  return std::nullopt;
}

bool RecognizeRotary(Program* program, Place place) {
  if (!place.is_cpu()) return false;
  Rewriter rewriter(program);
  const auto sensitive = FindSensitiveValues(rewriter, *program);
  return rewriter.Run([&](OpDesc& op) {
    if (!rewriter.Is(op, {"elementwise_add"}) ||
        !IsFloatTensor(rewriter, Out(op)) ||
        rewriter.Var(Out(op)).lod_level > 0 || sensitive.contains(Out(op)) ||
        !PairsRows(rewriter, &op)) {
      return;
    }
    for (const auto& [one, other] : kEitherWay) {
      const OpDesc* plain =
          rewriter.FusibleProducer(In(op, one), {"elementwise_mul"});
      const OpDesc* rotated =
          rewriter.FusibleProducer(In(op, other), {"elementwise_mul"});
      if (!PairsRows(rewriter, plain) || !PairsRows(rewriter, rotated)) return;
      if (auto rotary = MatchRotary(rewriter, *plain, *rotated)) {
        rotary->outputs = op.outputs;
        return rewriter.Replace(&op, *std::move(rotary));
      }
    }
  });
}

REGISTER_PASS(recognize_rotary, 315, RecognizeRotary);

}  // namespace
}  // namespace oarlock
