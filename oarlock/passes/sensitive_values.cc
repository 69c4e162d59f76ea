#include "oarlock/passes/sensitive_values.h"

#include <algorithm>
#include <functional>

#include "oarlock/kernels/hand_made.h"
#include "oarlock/passes/patterns.h"

namespace oarlock {
namespace {

// (x + c) - c rounds x to the precision of c.
bool UndoesAShift(const Rewriter& rewriter, const OpDesc& op) {
  const std::optional<Affine> second = AsAffine(rewriter, op);
  const OpDesc* before = second ? rewriter.Producer(second->source) : nullptr;
  if (before == nullptr || !second->shifts_anything()) return false;
  const std::optional<Affine> first = AsAffine(rewriter, *before);
  return first &&
         std::ranges::equal(first->shifts, second->shifts, {}, std::negate<>());
}

bool IsStepFunction(const Rewriter& rewriter, const OpDesc& op) {
  // The body of a control-flow operator may contain a step function.
  if (rewriter.Is(op, {"if", "while"})) return true;
  if (rewriter.Is(op, {"cast"})) {
    const DataType to = rewriter.Var(Out(op)).dtype;
    return !kFloatTypes.contains(to) || SizeOf(to) == 1;
  }
  return rewriter.Is(op, {"floor",
                          "ceil",
                          "round",
                          "trunc",
                          "sign",
                          "elementwise_mod",
                          "elementwise_fmod",
                          "elementwise_floordiv",
                          "elementwise_heaviside",
                          "hard_shrink",
                          "thresholded_relu",
                          "equal",
                          "not_equal",
                          "less_than",
                          "less_equal",
                          "greater_than",
                          "greater_equal",
                          "searchsorted",
                          "where_index",
                          "unique"}) ||
         UndoesAShift(rewriter, op);
}

bool HidesRounding(const Rewriter& rewriter, const OpDesc& op) {
  for (const char* slot : {"Filter", "W", "X", "Y"}) {
    const auto names = op.inputs.find(slot);
    if (names == op.inputs.end() || names->second.empty()) continue;
    const Tensor* weights = rewriter.Floats(names->second.front());
    if (weights != nullptr && kernels::LookHandMade(ElementsOf(*weights))) {
      return false;
    }
  }
  return rewriter.Is(op, {"conv2d",
                          "depthwise_conv2d",
                          "conv2d_transpose",
                          "activated_conv2d",
                          "activated_conv2d_transpose",
                          "conv3d",
                          "matmul",
                          "matmul_v2",
                          "mul",
                          "fc",
                          "addmm",
                          "bmm",
                          "activated_matmul",
                          "tiled_attention",
                          "rnn",
                          "softmax",
                          "log_softmax",
                          "sigmoid",
                          "tanh",
                          "erf",
                          "exp",
                          "log",
                          "gelu",
                          "swish",
                          "silu"});
}

}  // namespace

absl::flat_hash_set<std::string> FindSensitiveValues(const Rewriter& rewriter,
                                                     const Program& program) {
  absl::flat_hash_set<std::string> sensitive;
  const auto gives_one = [&](const auto& slot) {
    return std::ranges::any_of(slot.second, [&](const std::string& name) {
      return sensitive.contains(name);
    });
  };
  const std::vector<OpDesc>& ops = program.main().ops;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    if (std::ranges::any_of(op->outputs, gives_one)
            ? HidesRounding(rewriter, *op)
            : !IsStepFunction(rewriter, *op)) {
      continue;
    }
    for (const SlotSchema& slot : rewriter.Info(op->type).schema->inputs) {
      const auto names = op->inputs.find(slot.name);
      if (names != op->inputs.end() && slot.use != InputUse::kShapeOnly) {
        sensitive.insert(names->second.begin(), names->second.end());
      }
    }
  }
  return sensitive;
}

}  // namespace oarlock
