// Runs, with their own kernels, the operators whose results are known already.

#include <algorithm>

#include "oarlock/framework/graph.h"
#include "oarlock/operators/passes/rewriter.h"

namespace oarlock {
namespace {

// A larger result is quicker to make in each run than to keep and fetch, unless
// it takes the place of inputs as large.
constexpr int64_t kMostNewElements = 1 << 14;

bool IsWorthFolding(const Graph& graph, const Node& node) {
  int64_t room = kMostNewElements;
  for (const ValueId id : node.Inputs()) {
    const Value& input = graph.values()[id];
    if (!input.is_foldable) return false;
    room += input.tensor.numel();
  }
  for (const ValueId id : node.Outputs()) {
    const int64_t count = graph.values()[id].tensor.numel();
    if (count < 0 || count > room) return false;
    room -= count;
  }
  return !node.schema().is_random;
}

// Returns whether all results of `node` have their contents.
bool FoldNode(const Node& node, Graph* graph) {
  // Inference has those that follow from known shapes.
  if (std::ranges::all_of(node.Outputs(), [&](ValueId id) {
        return graph->values()[id].tensor.IsInitialized();
      })) {
    return !node.Outputs().empty();
  }
  if (!IsWorthFolding(*graph, node)) return false;
  try {
    graph->Fold(node);
  } catch (const Error&) {
    // It may have a kernel only for some device. If not, a run will tell.
    return false;
  }
  return true;
}

// Spares most programs a round of inference.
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

bool FoldConstants(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  const std::vector<OpDesc>& ops = program->main().ops;
  if (std::ranges::none_of(
          ops, [&](const OpDesc& op) { return MayFold(rewriter, op); })) {
    return false;
  }
  Graph graph(*program);
  return rewriter.Run([&](OpDesc& op) {
    const Node& node = graph.nodes()[&op - ops.data()];
    if (!FoldNode(node, &graph)) return;
    for (const ValueId id : node.Outputs()) {
      rewriter.MakeConstant(graph.values()[id].name, graph.values()[id].tensor);
    }
    rewriter.RemoveIfDead(&op);
  });
}

REGISTER_PASS(fold_constants, 150, FoldConstants);

}  // namespace
}  // namespace oarlock
