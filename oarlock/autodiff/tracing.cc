#include "oarlock/autodiff/tracing.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"

namespace oarlock {
namespace {

void DropUnneededOps(Program* program) {
  std::set<std::string> needed(program->outputs.begin(),
                               program->outputs.end());
  needed.insert(program->inputs.begin(), program->inputs.end());
  Block& block = program->main();
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    const bool is_needed =
        std::ranges::any_of(op->outputs, [&](const auto& slot) {
          return std::ranges::any_of(slot.second, [&](const std::string& name) {
            return needed.contains(name);
          });
        });
    if (!is_needed) {
      op->type.clear();
      continue;
    }
    for (const VariableNameMap* slots : {&op->inputs, &op->outputs}) {
      for (const auto& [slot, names] : *slots) {
        needed.insert(names.begin(), names.end());
      }
    }
  }
  std::erase_if(block.ops, [](const OpDesc& op) { return op.type.empty(); });
  std::erase_if(block.vars,
                [&](const VarDesc& var) { return !needed.contains(var.name); });
}

}  // namespace

namespace internal {

std::vector<Expr> GraphTracer::Call(std::string_view type,
                                    const ExprInputs& inputs,
                                    const AttributeMap& attrs,
                                    OutputSlots slots) {
  OpDesc op{.type = std::string(type), .attrs = attrs, .origin = origin_};
  for (const auto& [slot, input] : inputs) {
    if (input) op.inputs[std::string(slot)].push_back(NameOf(input));
  }
  const auto names = NameResults(
      SlotsOrFirst(op.type, slots), [this] { return NewName(); }, &op);
  // Inference may run a kernel, whose own calls are eager.
  const TracerScope untraced(nullptr);
  graph_->AddOp(op);
  std::vector<Expr> results;
  results.reserve(names.size());
  for (const std::string& name : names) {
    results.push_back(ExprOf(*graph_, graph_->Find(name)));
  }
  return results;
}

std::string GraphTracer::NameOf(const Expr& expr) {
  const ExprState& state = ExprState::Of(expr);
  if (!state.tensor.IsInitialized()) {
    return graph_->values().at(state.index).name;
  }
  VarDesc constant = VarDesc::Constant(NewName(), state.tensor);
  constant.stop_gradient = true;
  graph_->AddParameter(constant);
  return constant.name;
}

std::string GraphTracer::NewName() {
  return graph_->UnusedName(absl::StrCat(prefix_, name_count_++));
}

Program Trace(std::span<const Tensor* const> inputs,
              const std::function<std::vector<Expr>(const std::vector<Expr>&)>&
                  function) {
  Graph graph;
  std::vector<Expr> arguments;
  for (const Tensor* input : inputs) {
    Expr& argument = arguments.emplace_back();
    if (input == nullptr) continue;
    argument = ExprOf(
        graph,
        graph.AddInput({absl::StrCat("x", arguments.size()), input->dtype(),
                        input->dims(), static_cast<int>(input->lod().size())}));
  }
  GraphTracer tracer(&graph, ".");
  tracer.set_origin("its definition");
  for (const Expr& result : function(arguments)) {
    std::string name = tracer.NameOf(result);
    const ValueId id = graph.Find(name);
    if (graph.values()[id].producer < 0 ||
        std::ranges::count(graph.outputs(), id) > 0) {
      name = tracer.NameOf(Apply("assign", result));
    }
    graph.AddOutput(name);
  }
  Program program = graph.ToProgram();
  DropUnneededOps(&program);
  return program;
}

}  // namespace internal

std::vector<Expr> ApplyProgram(const Program& program,
                               const std::vector<Expr>& inputs) {
  OARLOCK_ENFORCE_EQ(
      inputs.size(), program.inputs.size(),
      errors::InvalidArgument("the program takes %d inputs, but got %d",
                              program.inputs.size(), inputs.size()));
  absl::flat_hash_map<std::string, Expr> values;
  std::set<std::string> stops;
  const auto define = [&](const std::string& name, const Expr& value) {
    values[name] = stops.contains(name) ? Apply("share_data", value) : value;
  };
  const auto find = [&](const std::string& name) {
    OARLOCK_ENFORCE(values.contains(name),
                    errors::NotFound("'%s' has no value", name));
    return values[name];
  };
  for (const VarDesc& var : program.main().vars) {
    if (var.value.IsInitialized()) {
      values[var.name] = Expr(var.value);
    } else if (var.stop_gradient) {
      stops.insert(var.name);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    define(program.inputs[i], inputs[i]);
  }
  for (const OpDesc& op : program.main().ops) {
    OARLOCK_ENFORCE(op.bodies.empty(),
                    errors::Unimplemented(
                        "'%s' has bodies, which a call cannot pass", op.type));
    ExprInputs arguments;
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) {
        arguments.emplace_back(slot, find(name));
      }
    }
    std::vector<std::string_view> slots;
    for (const auto& [slot, names] : op.outputs) {
      slots.insert(slots.end(), names.size(), slot);
    }
    const std::vector<Expr> results =
        ApplyForResults(op.type, arguments, op.attrs, slots);
    auto result = results.begin();
    for (const auto& [slot, names] : op.outputs) {
      for (const std::string& name : names) define(name, *result++);
    }
  }
  std::vector<Expr> outputs;
  outputs.reserve(program.outputs.size());
  for (const std::string& name : program.outputs) outputs.push_back(find(name));
  return outputs;
}

}  // namespace oarlock
