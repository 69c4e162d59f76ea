#include "oarlock/framework/compile/composites.h"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace oarlock {
namespace {

constexpr int kDeepestComposite = 16;

Error NestsTooDeep() {
  return errors::InvalidArgument(
      "composites nest more than %d deep; does a definition use its own "
      "operator?",
      kDeepestComposite);
}

// Calls `use` with the node bound to copies of the graph's tensors.
template <typename Use>
auto WithCall(Place place, const Graph& graph, const Node& node,
              const Use& use) {
  std::deque<Tensor> tensors;
  const OpCall call(node, place, [&](ValueId id) {
    return &tensors.emplace_back(graph.values()[id].tensor);
  });
  return Within(node.Where(), [&] { return use(call); });
}

// Adds `body` to `block`, with its inputs and outputs named as those of `node`.
void Splice(Program body, const Graph& graph, const Node& node, Block* block) {
  absl::flat_hash_map<std::string, std::string> names;
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    names[body.inputs[i]] = graph.values()[node.Inputs()[i]].name;
  }
  for (int slot = 0; slot < std::ssize(body.outputs); ++slot) {
    for (const ValueId id : node.Output(slot)) {
      names[body.outputs[slot]] = graph.values()[id].name;
    }
  }
  const std::string prefix =
      absl::StrCat(node.op->type, "@", block->ops.size());
  for (VarDesc& var : body.main().vars) {
    if (!names.emplace(var.name, graph.UnusedName(prefix + var.name)).second) {
      continue;
    }
    var.name = names[var.name];
    if (var.persistable) block->vars.push_back(std::move(var));
  }
  for (OpDesc& op : body.main().ops) {
    for (VariableNameMap* slots : {&op.inputs, &op.outputs}) {
      for (auto& [slot, arguments] : *slots) {
        for (std::string& name : arguments) name = names.at(name);
      }
    }
    op.origin = node.Where();
    block->ops.push_back(std::move(op));
  }
  block->ops.back().note = node.note;
}

std::optional<Program> InlineOnce(const Graph& graph,
                                  const InliningRule& rule) {
  const auto expander_of = [&](const Node& node) {
    return node.op->is_composite() ? rule(graph, node) : nullptr;
  };
  if (std::ranges::none_of(graph.nodes(), expander_of)) return std::nullopt;
  Program program = graph.ToProgram();
  Block& block = program.main();
  std::vector<OpDesc> ops = std::exchange(block.ops, {});
  for (size_t i = 0; i < ops.size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (const auto* expander = expander_of(node)) {
      Splice(Expand(*expander, graph, node), graph, node, &block);
    } else {
      block.ops.push_back(std::move(ops[i]));
    }
  }
  return program;
}

}  // namespace

Program Expand(const CompositeInfo::Expander& expander, const OpContext& use) {
  thread_local int depth = 0;
  OARLOCK_ENFORCE_LT(depth, kDeepestComposite, NestsTooDeep());
  ++depth;
  const absl::Cleanup leave = [] { --depth; };
  return expander(use);
}

Program Expand(const CompositeInfo::Expander& expander, const Graph& graph,
               const Node& node) {
  return WithCall(CPUPlace(), graph, node, [&](const OpCall& call) {
    return Expand(expander, OpContext(call));
  });
}

bool HasKernelAt(Place place, const Graph& graph, const Node& node) {
  const DataTypeSet dtypes = node.op->KernelTypes(place.device());
  return !dtypes.empty() &&
         WithCall(place, graph, node, [&](const OpCall& call) {
           return dtypes.contains(
               node.op->op->GetExpectedKernelType(ExecutionContext(call))
                   .data_type_);
         });
}

InliningRule InliningToRun(Place place, bool optimize) {
  return [=](const Graph& graph,
             const Node& node) -> const CompositeInfo::Expander* {
    if (HasKernelAt(place, graph, node)) return nullptr;
    const auto& [definition, replacement] = node.op->composite;
    return optimize && replacement ? &replacement : &definition;
  };
}

InliningRule InliningAll() {
  return [](const Graph& /*graph*/, const Node& node) {
    return &node.op->composite.definition;
  };
}

InliningRule InliningToDifferentiate() {
  return [](const Graph& /*graph*/, const Node& node) {
    const GradientInfo& own = node.op->gradient;
    return own.make || own.stops ? nullptr : &node.op->composite.definition;
  };
}

std::optional<Program> InlineComposites(const Graph& graph,
                                        const InliningRule& rule) {
  std::optional<Program> program = InlineOnce(graph, rule);
  for (int depth = 1; program; ++depth) {
    std::optional<Program> next = InlineOnce(Graph(*program), rule);
    if (!next) break;
    OARLOCK_ENFORCE_LT(depth, kDeepestComposite, NestsTooDeep());
    program = std::move(next);
  }
  return program;
}

}  // namespace oarlock
