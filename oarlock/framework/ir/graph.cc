#include "oarlock/framework/ir/graph.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "oarlock/framework/ir/dtype_inference.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

using internal::TensorAccess;

constexpr int kMaxLodLevel = 16;
// Shapes and bounds are small, and inference must stay cheap.
constexpr int64_t kMostFoldedElements = 1024;

std::span<const std::string> Arguments(const VariableNameMap& given,
                                       const SlotSchema& slot,
                                       std::string_view role) {
  const auto found = given.find(slot.name);
  std::span<const std::string> names;
  if (found != given.end()) names = found->second;
  OARLOCK_ENFORCE(!names.empty() || slot.dispensable || slot.intermediate,
                  errors::NotFound("%s %s is required", role, slot.name));
  OARLOCK_ENFORCE(names.size() <= 1 || slot.duplicable,
                  errors::InvalidArgument("%s %s takes one tensor, but has %d",
                                          role, slot.name, names.size()));
  return names;
}

void CheckBodies(const BodyMap& given, const OpSchema& schema) {
  for (size_t i = 0; i < schema.bodies.size(); ++i) {
    const std::string& name = schema.bodies[i];
    OARLOCK_ENFORCE(given.contains(name) ? given.at(name) != nullptr
                                         : i >= schema.required_bodies,
                    errors::NotFound("body '%s' is required", name));
  }
  for (const auto& [name, body] : given) {
    OARLOCK_ENFORCE(std::ranges::count(schema.bodies, name) != 0,
                    errors::NotFound("it takes no body '%s'", name));
  }
}

void CheckDeclaration(const VarDesc& var, const Tensor& actual) {
  OARLOCK_ENFORCE(
      (var.dtype == actual.dtype() || var.dtype == DataType::kUndefined) &&
          Compatible(var.dims, actual.dims()),
      errors::InvalidArgument("'%s' is declared %s%s, but is %s%s", var.name,
                              var.dtype, var.dims, actual.dtype(),
                              actual.dims()));
}

// Gives each unknown size an identity, so that passes can tell where it recurs.
// It keeps those that `trusts` the shape rule to have copied. The items of a
// container get none, as each may have another size.
void IdentifySizes(bool trusts, Tensor* type) {
  DDim& dims = TensorAccess::dims(*type);
  for (int axis = 0; axis < dims.size(); ++axis) {
    Dim& size = dims[axis];
    if (size.is_known() || size.is_named()) continue;
    if (IsContainer(type->dtype())) {
      size = Dim();
    } else if (!trusts || !size.is_symbolic()) {
      size = Dim::Unnamed();
    }
  }
}

}  // namespace

void ForgetResizableDims(Program* program) {
  for (VarDesc& var : program->main().vars) {
    if (!var.resizable) continue;
    for (int axis = 0; axis < var.dims.size(); ++axis) {
      if (var.dims[axis].is_known()) var.dims[axis] = Dim();
    }
  }
}

Graph::Graph(const Program& program) {
  OARLOCK_ENFORCE_EQ(
      program.blocks.size(), 1,
      errors::Unimplemented("the program has %d blocks, but must have one",
                            program.blocks.size()));
  const Block& block = program.main();
  absl::flat_hash_map<std::string_view, const VarDesc*> vars;
  for (const VarDesc& var : block.vars) {
    OARLOCK_ENFORCE(vars.emplace(var.name, &var).second,
                    errors::AlreadyExists("'%s' is declared twice", var.name));
  }
  for (const std::string& name : program.inputs) {
    OARLOCK_ENFORCE(vars.contains(name),
                    errors::NotFound("input '%s' is not declared", name));
    AddInput(*vars[name]);
  }
  for (const VarDesc& var : block.vars) {
    if (var.persistable) AddParameter(var);
  }
  // Only those that are left declare results.
  for (const Value& value : values_) vars.erase(value.name);

  nodes_.reserve(block.ops.size());
  values_.reserve(values_.size() + block.ops.size());
  for (const OpDesc& op : block.ops) {
    const Node& node = AddOp(op);
    try {
      for (const ValueId id : node.Outputs()) {
        const auto var = vars.find(values_[id].name);
        if (var != vars.end()) {
          CheckDeclaration(*var->second, values_[id].tensor);
          values_[id].stop_gradient = var->second->stop_gradient;
        }
      }
    } catch (...) {
      RethrowIn(node.Where());
    }
  }
  for (const std::string& name : program.outputs) AddOutput(name);
}

ValueId Graph::AddInput(const VarDesc& var) {
  OARLOCK_ENFORCE(!var.value.IsInitialized(),
                  errors::InvalidArgument("input '%s' has a value", var.name));
  return inputs_.emplace_back(Declare(var));
}

ValueId Graph::AddParameter(const VarDesc& var) { return Declare(var); }

ValueId Graph::Declare(const VarDesc& var) {
  OARLOCK_ENFORCE(!latest_.contains(var.name),
                  errors::AlreadyExists("'%s' is declared twice", var.name));
  Value value{.name = var.name, .stop_gradient = var.stop_gradient};
  if (var.value.IsInitialized()) {
    CheckDeclaration(var, var.value);
    OARLOCK_ENFORCE(
        !IsContainer(var.value.dtype()),
        errors::InvalidArgument("constant '%s' must be a tensor", var.name));
    value.tensor =
        var.value.place().is_cpu() ? var.value : var.value.CopyTo(CPUPlace());
    value.is_foldable = true;
  } else {
    OARLOCK_ENFORCE(kEveryType.contains(ElementType(var.dtype)),
                    errors::InvalidArgument("'%s' has no dtype", var.name));
    OARLOCK_ENFORCE(var.lod_level >= 0 && var.lod_level <= kMaxLodLevel,
                    errors::OutOfRange("'%s' has %d LoD levels; the most is %d",
                                       var.name, var.lod_level, kMaxLodLevel));
    value.tensor = TensorAccess::Describe(var.dtype, var.dims);
    TensorAccess::lod(value.tensor).resize(var.lod_level);
    IdentifySizes(/*trusts=*/false, &value.tensor);
  }
  const auto id = static_cast<ValueId>(values_.size());
  values_.push_back(std::move(value));
  latest_[var.name] = id;
  declarations_[id] = var;
  declarations_[id].dims = values_[id].tensor.dims();
  return id;
}

// With all but its results.
Node Graph::StartNode(const OpDesc& op) const {
  Node node;
  node.origin =
      op.origin.empty() ? absl::StrCat("operator ", nodes_.size()) : op.origin;
  try {
    node.op = GetOp(op.type);
    node.attrs = node.schema().CheckAttrs(op.attrs);
    CheckBodies(op.bodies, node.schema());
    node.bodies = op.bodies;
    node.note = op.note;
    AddInputs(op, &node);
  } catch (...) {
    RethrowIn(node.op ? node.Where() : node.origin);
  }
  return node;
}

size_t Graph::CountResults(OpDesc op, const std::string& slot) {
  Node node = StartNode(op);
  op.outputs.clear();
  for (const SlotSchema& output : node.schema().outputs) {
    op.outputs[output.name] = {output.name};
  }
  const absl::Cleanup undo = [&, size = values_.size()] {
    values_.resize(size);
  };
  std::map<std::string, size_t> counts;
  try {
    AddResults(op, &node);
    Infer(&node, &counts);
  } catch (...) {
    RethrowIn(node.Where());
  }
  return counts[slot];
}

const Node& Graph::AddOp(const OpDesc& op) {
  Node node = StartNode(op);
  const size_t old_size = values_.size();
  std::vector<std::string> names;
  try {
    names = AddResults(op, &node);
    Infer(&node);
  } catch (...) {
    values_.resize(old_size);
    RethrowIn(node.Where());
  }

  for (size_t i = 0; i < names.size(); ++i) {
    const auto id = static_cast<ValueId>(old_size + i);
    std::string& name = values_[id].name;
    name = UnusedName(names[i].empty() ? "@unused" : names[i]);
    latest_[name] = -1;
    if (!names[i].empty()) latest_[names[i]] = id;
  }
  return nodes_.emplace_back(std::move(node));
}

void Graph::AddInputs(const OpDesc& op, Node* node) const {
  for (const auto& [slot, names] : op.inputs) node->schema().GetInput(slot);
  for (const SlotSchema& slot : node->schema().inputs) {
    for (const std::string& name : Arguments(op.inputs, slot, "input")) {
      node->arguments.push_back(Find(name));
    }
    node->EndSlot();
  }
}

// Returns the program's name for each new value, or "" where it has none.
std::vector<std::string> Graph::AddResults(const OpDesc& op, Node* node) {
  for (const auto& [slot, names] : op.outputs) node->schema().GetOutput(slot);
  std::vector<std::string> all_names;
  for (const SlotSchema& slot : node->schema().outputs) {
    const auto names = Arguments(op.outputs, slot, "output");
    all_names.insert(all_names.end(), names.begin(), names.end());
    if (names.empty() && !slot.dispensable) all_names.emplace_back();
    while (node->arguments.size() < node->Inputs().size() + all_names.size()) {
      node->arguments.push_back(static_cast<ValueId>(values_.size()));
      values_.push_back({.tensor = TensorAccess::Describe(DataType::kUndefined,
                                                          DDim::UnknownRank()),
                         .producer = static_cast<int>(nodes_.size())});
    }
    node->EndSlot();
  }
  absl::flat_hash_set<std::string_view> seen;
  for (const std::string& name : all_names) {
    OARLOCK_ENFORCE(
        name.empty() || seen.insert(name).second,
        errors::InvalidArgument("two of its results are named '%s'", name));
  }
  return all_names;
}

void Graph::Infer(Node* node, std::map<std::string, size_t>* result_counts) {
  OpCall call(*node, CPUPlace(),
              [&](ValueId id) { return &values_[id].tensor; });
  call.graph = this;
  call.result_counts = result_counts;
  InferDataTypes(call, node);

  const auto all_inputs = [&](const auto& holds) {
    return std::ranges::all_of(node->Inputs(),
                               [&](ValueId id) { return holds(values_[id]); });
  };
  // Sparing shape rules this case leaves the outputs' ranks unknown as well.
  if (all_inputs([](const Value& in) { return in.tensor.dims().has_rank(); })) {
    InferShapeContext ctx(call);
    node->op->op->InferShape(&ctx);
  }

  bool is_foldable = !node->schema().is_random &&
                     all_inputs([](const Value& in) { return in.is_foldable; });
  for (Tensor* output : call.Outputs()) {
    IdentifySizes(/*trusts=*/node->op->is_built_in, output);
    const Dim count = output->dims().numel();
    is_foldable &= count.is_known() && count <= kMostFoldedElements &&
                   !IsContainer(output->dtype());
  }
  for (const ValueId id : node->Outputs()) {
    values_[id].is_foldable |= is_foldable;
  }
}

void Graph::AddOutput(const std::string& name) {
  try {
    outputs_.push_back(Find(name));
  } catch (...) {
    RethrowIn("the program's outputs");
  }
}

ValueId Graph::Find(const std::string& name) const {
  const auto found = latest_.find(name);
  if (found != latest_.end() && found->second >= 0) return found->second;
  std::vector<std::string> names;
  names.reserve(values_.size());
  for (const Value& value : values_) {
    if (!value.name.empty()) names.push_back(value.name);
  }
  throw errors::NotFound("'%s' is not defined%s", name,
                         DidYouMean(name, names));
}

void Graph::UseOwnNames() {
  for (ValueId id = 0; id < std::ssize(values_); ++id) {
    latest_[values_[id].name] = id;
  }
}

std::string Graph::UnusedName(const std::string& name) const {
  std::string unused = name;
  for (size_t suffix = latest_.size(); latest_.contains(unused); ++suffix) {
    unused = absl::StrCat(name, "@", suffix);
  }
  return unused;
}

VarDesc Graph::Describe(ValueId id) const {
  const Value& value = values_[id];
  if (value.producer < 0) {
    VarDesc var = value.is_foldable
                      ? VarDesc::Constant(value.name, value.tensor)
                      : declarations_.at(id);
    var.stop_gradient = value.stop_gradient;
    var.feed_dims = declarations_.at(id).feed_dims;
    return var;
  }
  return {.name = value.name,
          .dtype = value.tensor.dtype(),
          .dims = value.tensor.dims(),
          .lod_level = static_cast<int>(value.tensor.lod().size()),
          .stop_gradient = value.stop_gradient};
}

OpDesc Graph::Describe(const Node& node) const {
  OpDesc op{.type = node.op->type,
            .attrs = node.attrs,
            .origin = node.origin,
            .bodies = node.bodies,
            .note = node.note};
  node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
    op.inputs[slot.name].push_back(values_[id].name);
  });
  const std::vector<SlotSchema>& outputs = node.schema().outputs;
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    for (const ValueId id : node.Output(slot)) {
      op.outputs[outputs[slot].name].push_back(values_[id].name);
    }
  }
  return op;
}

Program Graph::ToProgram() const {
  Program program;
  Block& block = program.main();
  block.vars.reserve(values_.size());
  block.ops.reserve(nodes_.size());
  for (ValueId id = 0; id < std::ssize(values_); ++id) {
    block.vars.push_back(Describe(id));
  }
  for (const Node& node : nodes_) block.ops.push_back(Describe(node));
  for (const ValueId id : inputs_) program.inputs.push_back(values_[id].name);
  for (const ValueId id : outputs_) program.outputs.push_back(values_[id].name);
  return program;
}

}  // namespace oarlock
