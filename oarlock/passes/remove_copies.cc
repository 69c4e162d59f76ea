// Removes operators that change nothing, and merges consecutive transposes.

#include <algorithm>

#include "oarlock/passes/patterns.h"
#include "oarlock/passes/windows.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

const std::string& SourceOf(const OpDesc& op) {
  return In(op, op.type == "slice" ? "Input" : "X");
}

bool IsCopy(const Rewriter& rewriter, const OpDesc& op) {
  if (rewriter.Is(op, {"reshape", "reshape2", "expand_v2", "slice"})) {
    return SameShape(rewriter.Dims(SourceOf(op)), rewriter.Dims(Out(op)));
  }
  if (rewriter.Is(op, {"pad"})) {
    const auto amounts = ConstantInts(rewriter, op, "Paddings", "paddings");
    return amounts && rewriter.Dims(In(op)).has_rank() &&
           !op.inputs.contains("AxesTensor") &&
           std::ranges::all_of(*amounts,
                               [](int64_t amount) { return amount == 0; });
  }
  if (rewriter.Is(op, {"assign", "share_data"})) return true;
  if (rewriter.Is(op, {"dropout"})) {
    return AttrOf<bool>(op, "is_test") &&
           op.attrs.at("dropout_implementation") == "upscale_in_train";
  }
  if (rewriter.Is(op, {"cast"})) {
    return rewriter.Var(In(op)).dtype == rewriter.Var(Out(op)).dtype;
  }
  if (rewriter.Is(op, {"ensure_rank"})) return rewriter.Dims(In(op)).has_rank();
  const auto axes = TransposedAxes(rewriter, op);
  return axes && std::ranges::is_sorted(*axes);
}

// At inference a dropout is a `scale`, which other passes can fold and fuse.
void TurnDropoutIntoScale(Rewriter& rewriter, OpDesc* op) {
  if (!rewriter.Is(*op, {"dropout"}) || !AttrOf<bool>(*op, "is_test") ||
      IsCopy(rewriter, *op) || !rewriter.GivesOnly(*op, Out(*op)) ||
      rewriter.Var(In(*op)).dtype == DataType::kFloat64) {
    return;
  }
  rewriter.Replace(op, {"scale",
                        {{"X", {In(*op)}}},
                        {{"Out", {Out(*op)}}},
                        {{"scale", 1 - AttrOf<float>(*op, "dropout_prob")},
                         {"bias", -0.0F}}});
}

void MergeTransposes(Rewriter& rewriter, OpDesc* op) {
  auto axes = TransposedAxes(rewriter, *op);
  if (!axes || !rewriter.GivesOnly(*op, Out(*op))) return;
  const OpDesc* before =
      rewriter.FusibleProducer(In(*op), {"transpose", "transpose2"});
  const auto first =
      before == nullptr ? std::nullopt : TransposedAxes(rewriter, *before);
  if (!first) return;
  for (int& axis : *axes) axis = (*first)[axis];
  rewriter.Replace(
      op, {op->type, before->inputs, {{"Out", {Out(*op)}}}, {{"axis", *axes}}});
}

bool RemoveCopies(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    TurnDropoutIntoScale(rewriter, &op);
    MergeTransposes(rewriter, &op);
    if (!IsCopy(rewriter, op) || !rewriter.GivesOnly(op, Out(op)) ||
        rewriter.Var(SourceOf(op)).lod_level !=
            rewriter.Var(Out(op)).lod_level) {
      return;
    }
    rewriter.Forward(Out(op), SourceOf(op));
    rewriter.RemoveIfDead(&op);
  });
}

REGISTER_PASS(remove_copies, 210, RemoveCopies);

}  // namespace
}  // namespace oarlock
