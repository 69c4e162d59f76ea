#include "oarlock/autodiff/backward.h"

#include <algorithm>
#include <set>
#include <utility>

#include "oarlock/autodiff/differentiation.h"
#include "oarlock/autodiff/tracing.h"
#include "oarlock/autodiff/training_step.h"
#include "oarlock/framework/compile/composites.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock {
namespace {

using internal::Differentiation;

class BackwardPass final : public internal::GraphTracer {
 public:
  explicit BackwardPass(Graph* graph)
      : GraphTracer(graph, "@grad"),
        graph_(*graph),
        is_wanted_(graph->values().size()),
        grads_(graph->values().size()) {}

  void Run(ValueId loss, std::span<const ValueId> parameters) {
    for (const ValueId id : parameters) is_wanted_[id] = true;
    for (const Node& node : graph_.nodes()) MarkResults(node);
    OARLOCK_ENFORCE(
        is_wanted_[loss],
        errors::InvalidArgument("no gradient leads from '%s' to a parameter",
                                graph_.values()[loss].name));
    const size_t count = graph_.nodes().size();
    set_origin("the loss");
    grads_[loss] = internal::FullLike(ExprOf(loss), 1);
    // Each node is copied, since adding gradient operators moves the nodes.
    for (size_t i = count; i-- > 0;) PassThrough(Node(graph_.nodes()[i]));
  }

  bool HasReached(ValueId id) const { return static_cast<bool>(grads_[id]); }

  std::string NameGradient(ValueId id) {
    const std::string origin = "the gradient of " + graph_.values()[id].name;
    set_origin(origin);
    const Expr grad =
        grads_[id] ? grads_[id] : internal::FullLike(ExprOf(id), 0);
    std::string name = graph_.UnusedName(graph_.values()[id].name + "@GRAD");
    graph_.AddOp(
        {"assign", {{"X", {NameOf(grad)}}}, {{"Out", {name}}}, {}, origin});
    return name;
  }

 private:
  bool Carries(const SlotSchema& slot, ValueId id) const {
    return internal::CarriesGradient(slot, graph_.values()[id].tensor.dtype());
  }

  bool HasWantedInput(const Node& node) const {
    bool has = false;
    node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      has |= is_wanted_[id] && Carries(slot, id);
    });
    return has && !node.op->gradient.stops;
  }

  bool LeadsBack(const SlotSchema& slot, ValueId result) const {
    return Carries(slot, result) && !graph_.values()[result].stop_gradient;
  }

  void MarkResults(const Node& node) {
    if (!HasWantedInput(node)) return;
    internal::ForEachArgument(node, [&](const SlotSchema& slot, int i) {
      const ValueId id = node.arguments[i];
      if (i >= std::ssize(node.Inputs()) && LeadsBack(slot, id)) {
        is_wanted_[id] = true;
      }
    });
  }

  void PassThrough(const Node& node) {
    if (!HasWantedInput(node)) return;
    std::vector<Differentiation::Argument> arguments;
    bool is_reached = false;
    internal::ForEachArgument(node, [&](const SlotSchema& slot, int i) {
      const ValueId id = node.arguments[i];
      if (i < std::ssize(node.Inputs())) {
        arguments.push_back(
            {ExprOf(id), {}, is_wanted_[id] && Carries(slot, id)});
        return;
      }
      const bool has_grad = grads_[id] && LeadsBack(slot, id);
      arguments.push_back(
          {ExprOf(id), has_grad ? grads_[id] : Expr(), has_grad});
      is_reached |= has_grad;
    });
    if (!is_reached) return;
    set_origin("the gradient of " + node.Where());
    Differentiation::Run(node, arguments);
    for (size_t i = 0; i < node.Inputs().size(); ++i) {
      Expr& total = grads_[node.arguments[i]];
      total = internal::AddGradients(total, arguments[i].grad);
    }
  }

  Expr ExprOf(ValueId id) const { return internal::ExprOf(graph_, id); }

  Graph& graph_;
  // For each value, whether it is a parameter or depends on one.
  std::vector<bool> is_wanted_;
  std::vector<Expr> grads_;
};

ValueId FindFloats(const Graph& graph, const std::string& name) {
  const ValueId id = graph.Find(name);
  const DataType dtype = graph.values()[id].tensor.dtype();
  OARLOCK_ENFORCE(kFloatTypes.contains(dtype),
                  errors::InvalidArgument("'%s' is %s, which has no gradient",
                                          name, dtype));
  return id;
}

// For each value, whether it could be a weight. Batch norm statistics and the
// sizes in a shape have gradients too, but are not trained.
std::vector<bool> FindOperands(const Graph& graph, ValueId loss) {
  const std::set<std::string_view> copiers = {"assign", "cast", "reshape2",
                                              "squeeze2", "unsqueeze2"};
  std::vector<bool> is_operand(graph.values().size());
  is_operand[loss] = true;
  for (size_t i = graph.nodes().size(); i-- > 0;) {
    const Node& node = graph.nodes()[i];
    const std::string& type = node.op->type;
    if (copiers.contains(type) && !is_operand[node.Outputs().front()]) continue;
    node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      const bool is_statistic =
          (slot.name == "Mean" || slot.name == "Variance") &&
          internal::IsBatchNorm({.type = type});
      if (!is_statistic && slot.use != InputUse::kDecidesShape &&
          slot.use != InputUse::kShapeOnly) {
        is_operand[id] = true;
      }
    });
  }
  return is_operand;
}

std::vector<ValueId> FindParameters(const Program& program, const Graph& graph,
                                    ValueId loss,
                                    const std::vector<std::string>& names) {
  std::vector<ValueId> ids;
  std::set<ValueId> listed;
  for (const std::string& name : names) {
    const ValueId id = FindFloats(graph, name);
    OARLOCK_ENFORCE(
        listed.insert(id).second,
        errors::InvalidArgument("parameter '%s' is listed twice", name));
    ids.push_back(id);
  }
  if (!names.empty()) return ids;
  const std::vector<bool> is_operand = FindOperands(graph, loss);
  for (ValueId id = 0; id < std::ssize(graph.values()); ++id) {
    // The graph's first values are the program's inputs.
    const bool is_persistable =
        id >= std::ssize(program.inputs) && graph.values()[id].producer < 0;
    if (is_persistable && is_operand[id] && graph.values()[id].MayBeWeights()) {
      ids.push_back(id);
    }
  }
  return ids;
}

// Keeps resizable inputs resizable, unless some rank depends on their sizes.
void LoosenOrFixSizes(Program* program) {
  std::vector<VarDesc>& vars = program->main().vars;
  if (std::ranges::none_of(vars, &VarDesc::resizable)) return;
  const std::vector<VarDesc> declared = vars;
  ForgetResizableDims(program);
  if (std::ranges::all_of(Graph(*program).values(), [](const Value& value) {
        return value.tensor.dims().has_rank();
      })) {
    return;
  }
  vars = declared;
  for (VarDesc& var : vars) var.resizable = false;
}

// Inlining gives each value a name of its own, so the two arguments follow.
void InlineForGradients(Program* program, std::string* loss,
                        std::vector<std::string>* parameters) {
  const auto is_composite = [](const OpDesc& op) {
    return HasOp(op.type) && GetOp(op.type)->is_composite();
  };
  if (std::ranges::none_of(program->main().ops, is_composite)) return;
  const Graph graph(*program);
  auto inlined = InlineComposites(graph, InliningToDifferentiate());
  if (!inlined) return;
  *program = *std::move(inlined);
  *loss = graph.values()[graph.Find(*loss)].name;
  for (std::string& name : *parameters) {
    name = graph.values()[graph.Find(name)].name;
  }
}

}  // namespace

std::vector<ParamGrad> AppendBackward(
    Program* program, const std::string& loss,
    const std::vector<std::string>& parameters) {
  Program forward = *program;
  LoosenOrFixSizes(&forward);
  std::string loss_name = loss;
  std::vector<std::string> parameter_names = parameters;
  InlineForGradients(&forward, &loss_name, &parameter_names);
  for (OpDesc& op : forward.main().ops) {
    // The graph generates a name for each result that has an empty one.
    internal::NameSpareResults([] { return ""; }, &op);
  }
  Graph graph(forward);
  const ValueId loss_id = FindFloats(graph, loss_name);
  const std::vector<ValueId> ids =
      FindParameters(forward, graph, loss_id, parameter_names);
  // From here on, each name means the one value that has it.
  graph.UseOwnNames();

  std::vector<ParamGrad> pairs;
  {
    BackwardPass pass(&graph);
    pass.Run(loss_id, ids);
    for (const ValueId id : ids) {
      if (parameters.empty() && !pass.HasReached(id)) continue;
      std::string grad = pass.NameGradient(id);
      pairs.push_back({graph.values()[id].name, std::move(grad)});
    }
  }
  Program whole = graph.ToProgram();
  for (VarDesc& var : whole.main().vars) {
    if (var.resizable) var.dims = program->main().FindVar(var.name)->dims;
  }
  *program = std::move(whole);
  return pairs;
}

}  // namespace oarlock
