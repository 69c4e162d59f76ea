// Replaces operators on constants by their results, using the real kernels.

#include "oarlock/passes/fold_constants.h"

#include <algorithm>

#include "oarlock/framework/ir/graph.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {
namespace {

// How many elements large results may add to a program's constants, such as the
// masks and position biases of a vision transformer.
constexpr int64_t kLargeResults = 1 << 23;

// These are as quick to compute as to fetch, and chains need not compute them.
bool OnlyRepeats(const Node& node) {
  const std::string& type = node.op->type;
  return type.starts_with("fill_") || type.starts_with("expand") ||
         type == "constant_of_shape" || type == "tile" || type == "range";
}

// Tries to compute `node`. Returns whether all its results are now constants.
// `budget` is what is left of kLargeResults.
bool FoldNode(const Node& node, Graph* graph, int64_t* budget) {
  // Shape inference has computed results that follow from known shapes.
  if (std::ranges::all_of(node.Outputs(), [&](ValueId id) {
        return graph->values()[id].tensor.IsInitialized();
      })) {
    return !node.Outputs().empty();
  }
  const auto count = [&](std::span<const ValueId> ids) {
    int64_t total = 0;
    for (const ValueId id : ids) total += graph->values()[id].tensor.numel();
    return total;
  };
  const int64_t share = OnlyRepeats(node) ? 0 : *budget / 8;
  if (!graph->TryFold(node, std::max(share, Graph::kFewElements))) return false;
  *budget -= std::max<int64_t>(count(node.Outputs()) - count(node.Inputs()), 0);
  return true;
}

// A quick test that spares most programs the building of a graph.
bool MayFold(const Rewriter& rewriter, const OpDesc& op) {
  const auto& schema = *rewriter.Info(op.type).schema;
  return std::ranges::all_of(op.inputs, [&](const auto& slot) {
    return schema.inputs[schema.GetInput(slot.first)].use ==
               InputUse::kShapeOnly ||
           std::ranges::all_of(slot.second, [&](const std::string& name) {
             return rewriter.Var(name).value.IsInitialized();
           });
  });
}

// Also true of an operator that moves the axes of such weights, since
// move_quantization can have it move the integers instead.
bool DequantizesWeights(const Rewriter& rewriter, const OpDesc& op) {
  if (rewriter.Is(op, {"transpose", "transpose2", "unsqueeze2"})) {
    const OpDesc* before = rewriter.Producer(In(op));
    return before != nullptr && DequantizesWeights(rewriter, *before);
  }
  return rewriter.Is(op, {"affine_dequantize", "block_dequantize"}) &&
         SizeOf(rewriter.Var(In(op)).dtype) == 1 &&
         rewriter.Dims(In(op)).numel() != 1;
}

REGISTER_PASS(fold_constants, 150, [](Program* program, Place /*place*/) {
  return FoldConstants(program, /*keeps_quantized_weights=*/true);
});
// Those that no integer kernel has taken.
REGISTER_PASS(fold_dequantization, 240, [](Program* program, Place /*place*/) {
  return std::ranges::any_of(program->main().ops,
                             [](const OpDesc& op) {
                               return op.type.ends_with("_dequantize");
                             }) &&
         FoldConstants(program, /*keeps_quantized_weights=*/false);
});

}  // namespace

bool FoldConstants(Program* program, bool keeps_quantized_weights) {
  Rewriter rewriter(program);
  const std::vector<OpDesc>& ops = program->main().ops;
  if (std::ranges::none_of(
          ops, [&](const OpDesc& op) { return MayFold(rewriter, op); })) {
    return false;
  }
  Graph graph(*program);
  int64_t budget = kLargeResults;
  return rewriter.Run([&](OpDesc& op) {
    const Node& node = graph.nodes()[&op - ops.data()];
    if (keeps_quantized_weights && DequantizesWeights(rewriter, op)) return;
    if (!FoldNode(node, &graph, &budget)) return;
    for (const ValueId id : node.Outputs()) {
      rewriter.MakeConstant(graph.values()[id].name, graph.values()[id].tensor);
    }
    rewriter.RemoveIfDead(&op);
  });
}

}  // namespace oarlock
