#include "oarlock/formats/import/importer.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "oarlock/formats/import/closures.h"
#include "oarlock/formats/import/expressions.h"
#include "oarlock/formats/import/ranks.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/compile/shape_mismatch.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock::formats {

namespace {

// Functions that call each other can double a file's size with each level.
constexpr int64_t kMostValues = 2'000'000;

Names NamesOf(const Operands& operands) {
  Names names;
  for (const Operand& operand : operands) {
    OARLOCK_ENFORCE(operand, errors::InvalidArgument("a value is left out"));
    names.push_back(operand.name);
  }
  return names;
}

DDim WithoutSizes(const DDim& dims) {
  return dims.has_rank() ? DDim::Unknown(dims.size()) : dims;
}

// The first of `allowed` that holds every value of `dtype`.
DataType Wider(DataType dtype, DataTypeSet allowed) {
  using enum DataType;
  std::vector<DataType> candidates = {kInt32, kInt64, kFloat32, kFloat64};
  if (dtype == kInt32) candidates = {kInt64, kFloat64};
  if (dtype == kInt64 || dtype == kFloat64) candidates = {};
  if ((kFloatTypes - kTypes<double>).contains(dtype) ||
      dtype == kFloat8E4M3Fn) {
    candidates = {kFloat32, kFloat64};
  }
  for (const DataType candidate : candidates) {
    if (allowed.contains(candidate)) return candidate;
  }
  throw errors::Unimplemented("dtype %s", dtype);
}

// What is computed from weights is left for the compiler to fold. Folded here,
// shared weights would come apart, and training would update the results.
bool DerivesWeights(const Graph& graph, const Node& node) {
  const auto may_be_weights = [&](ValueId id) {
    return graph.values()[id].MayBeWeights();
  };
  return !node.op->gradient.stops &&
         std::ranges::any_of(node.Inputs(), may_be_weights) &&
         std::ranges::any_of(node.Outputs(), may_be_weights);
}

// Gives the made-up names the file's, each to the first that asks for it.
class Renaming {
 public:
  bool Claim(const std::string& made_up, const std::string& name) {
    if (names_.contains(made_up) || !taken_.insert(name).second) return false;
    names_[made_up] = name;
    return true;
  }

  void Apply(std::string* name) {
    for (std::string free = *name; !names_.contains(*name); free += '_') {
      Claim(*name, free);
    }
    *name = names_.at(*name);
  }

  void Apply(Names* names) {
    for (std::string& name : *names) Apply(&name);
  }

  bool Has(const std::string& made_up, const std::string& name) const {
    return names_.contains(made_up) && names_.at(made_up) == name;
  }

 private:
  absl::flat_hash_map<std::string, std::string> names_;
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace

int Operand::rank() const {
  OARLOCK_ENFORCE(*this,
                  errors::InvalidArgument("a required input is left out"));
  OARLOCK_ENFORCE(dims.has_rank(), UnknownRank(name));
  return dims.size();
}

int Operand::Axis(int64_t axis) const {
  rank();
  return dims.Axis(axis);
}

int64_t Operand::Size(int64_t axis) const {
  const Dim size = dims[Axis(axis)];
  OARLOCK_ENFORCE(size.is_known(),
                  errors::Unimplemented(
                      "an input whose size on axis %d is not fixed", axis));
  return size;
}

const Tensor* Operand::Contents() const {
  if (importer == nullptr) return nullptr;
  const Tensor* contents =
      importer->graph_->Contents(importer->graph_->Find(name));
  // The graph's own moves as the graph grows.
  return contents == nullptr
             ? nullptr
             : &importer->contents_.try_emplace(name, *contents).first->second;
}

std::optional<std::vector<int64_t>> Operand::Ints() const {
  const Tensor* contents = Contents();
  if (contents == nullptr) return std::nullopt;
  std::vector<int64_t> ints(contents->numel());
  for (int64_t i = 0; i < std::ssize(ints); ++i) {
    ints[i] = contents->at(i).To<int64_t>();
  }
  return ints;
}

Importer::Importer() : graph_(std::make_unique<Graph>()) {}
Importer::~Importer() = default;

std::string Importer::NewName() {
  OARLOCK_ENFORCE_LT(
      name_count_, kMostValues,
      errors::OutOfRange("it has more than %d values", kMostValues));
  return absl::StrCat("@", name_count_++);
}

Operand Importer::Find(const std::string& name) {
  const Tensor& type = graph_->values()[graph_->Find(name)].tensor;
  return {this, name, type.dtype(), type.dims()};
}

Operand Importer::Declare(const VarDesc& var) {
  VarDesc own = var;
  own.name = NewName();
  VarDesc loose = own;
  if (var.resizable) loose.dims = WithoutSizes(var.dims);
  if (var.feed_dims) {
    loose.dims = *var.feed_dims;
    loose.value = Tensor();
  }
  graph_->AddParameter(loose);
  if (!var.persistable) program_.inputs.push_back(own.name);
  if (!var.name.empty()) {
    const bool can_be_fed = var.feed_dims || !var.value.IsInitialized();
    (can_be_fed ? declared_names_ : suggested_names_)
        .emplace_back(own.name, var.name);
  }
  return Find(program_.main().vars.emplace_back(std::move(own)).name);
}

Operand Importer::Constant(const Tensor& value) {
  VarDesc var = VarDesc::Constant("", value);
  var.stop_gradient = kFloatTypes.contains(value.dtype());
  return Declare(var);
}

Operand Importer::Placeholder(DataType dtype, const DDim& dims) {
  const std::string name = NewName();
  graph_->AddParameter({name, dtype, WithoutSizes(dims)});
  if (!dims.has_rank()) varying_.insert(name);
  return Find(name);
}

// Returns the dtype that each type variable had before, if it was widened.
std::vector<DataType> Importer::Widen(const OpInfo& op, SlotInputs* inputs) {
  const OpSchema& schema = *op.schema;
  std::vector<DataType> narrow(schema.type_vars.size(), DataType::kUndefined);
  for (auto& [name, input] : *inputs) {
    const SlotSchema& slot = schema.inputs[schema.GetInput(name)];
    const int var = schema.FindTypeVar(slot.type_var);
    const DataTypeSet allowed = var < 0 ? slot.dtypes : op.AllowedTypes(var);
    if (allowed.contains(input.dtype)) continue;
    if (var >= 0) narrow[var] = input.dtype;
    input = Op("cast", {{"X", input}},
               {{"out_dtype", Wider(input.dtype, allowed)}});
  }
  return narrow;
}

Operands Importer::Op(const std::string& type, SlotInputs inputs,
                      const AttributeMap& attrs, const Names& output_slots) {
  const auto info = GetOp(type);
  const OpSchema& schema = *info->schema;
  try {
    schema.CheckAttrs(attrs);
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
  std::erase_if(inputs, [](const auto& input) { return !input.second; });
  const std::vector<DataType> narrow = Widen(*info, &inputs);

  OpDesc op{.type = type, .attrs = attrs};
  for (const auto& [slot, input] : inputs) {
    op.inputs[slot].push_back(input.name);
  }
  Names names;
  for (const std::string& slot : output_slots) {
    names.push_back(op.outputs[slot].emplace_back(NewName()));
  }
  for (const SlotSchema& slot : schema.outputs) {
    if (!slot.dispensable && !op.outputs.contains(slot.name)) {
      op.outputs[slot.name] = {NewName()};
    }
  }

  const std::vector<std::optional<int>> ranks = RecoverRanks(names, &op);
  Operands results = Add(std::move(op), names);
  for (size_t i = 0; i < results.size(); ++i) {
    if (ranks[i]) results[i] = WithRank(results[i], *ranks[i]);
    const int var = schema.FindTypeVar(
        schema.outputs[schema.GetOutput(output_slots[i])].type_var);
    if (var >= 0 && narrow[var] != DataType::kUndefined) {
      results[i] =
          Op("cast", {{"X", results[i]}}, {{"out_dtype", narrow[var]}});
    }
  }
  return results;
}

Operand Importer::Op(const std::string& type, SlotInputs inputs,
                     const AttributeMap& attrs) {
  return Op(type, std::move(inputs), attrs,
            {GetOp(type)->schema->outputs.at(0).name})
      .front();
}

Operands Importer::OpByPosition(const std::string& type, const Operands& inputs,
                                const AttributeMap& attrs,
                                size_t result_count) {
  const auto schema = GetOp(type)->schema;
  const auto fill = [&](const std::vector<SlotSchema>& slots, size_t count,
                        const char* role) {
    Names names;
    for (size_t next = 0; names.size() < count;) {
      OARLOCK_ENFORCE_LT(
          next, slots.size(),
          errors::InvalidArgument("it has %d %s, but the operator declares %d",
                                  count, role, slots.size()));
      names.push_back(slots[next].name);
      if (!slots[next].duplicable) ++next;
    }
    return names;
  };
  SlotInputs named;
  for (const std::string& slot :
       fill(schema->inputs, inputs.size(), "inputs")) {
    named.emplace_back(slot, inputs[named.size()]);
  }
  return Op(type, std::move(named), attrs,
            fill(schema->outputs, result_count, "outputs"));
}

// Gives an input the only rank that `op` takes, and returns the ranks that
// `results` have whichever it is.
std::vector<std::optional<int>> Importer::RecoverRanks(const Names& results,
                                                       OpDesc* op) {
  ImpliedRanks implied = FindImpliedRanks(*graph_, *op, results);
  if (implied.input_rank) {
    const Operand ranked = WithRank(Find(implied.input), *implied.input_rank);
    for (auto& [slot, names] : op->inputs) {
      std::ranges::replace(names, implied.input, ranked.name);
    }
  }
  return std::move(implied.result_ranks);
}

void Importer::NoteVaryingRanks(const Node& node) {
  const bool starts = node.op->type == "squeeze2" || !node.bodies.empty();
  const bool follows = std::ranges::any_of(node.Inputs(), [&](ValueId id) {
    return varying_.contains(graph_->values()[id].name);
  });
  for (const ValueId id : node.Outputs()) {
    const Value& value = graph_->values()[id];
    const DDim& dims = value.tensor.dims();
    const bool may_be_shape = dims.size() == 1 && !dims.is_known() &&
                              kIntegerTypes.contains(value.tensor.dtype());
    if (dims.has_rank() ? follows && may_be_shape : starts || follows) {
      varying_.insert(value.name);
    }
  }
}

Operand Importer::WithStatedRank(const Operand& x, const DDim& stated) {
  return stated.has_rank() && !varying_.contains(x.name)
             ? WithRank(x, stated.size())
             : x;
}

Operands Importer::Add(OpDesc op, const Names& results) {
  op.origin = origin_;
  NoteVaryingRanks(graph_->AddOp(op));
  if (!Fold(op)) ops_->push_back(std::move(op));
  Operands operands;
  for (const std::string& name : results) operands.push_back(Find(name));
  return operands;
}

// `op` is the graph's last.
bool Importer::Fold(const OpDesc& op) {
  const Node& node = graph_->nodes().back();
  if (DerivesWeights(*graph_, node) || !graph_->TryFold(node)) return false;
  for (const auto& [slot, names] : op.outputs) {
    for (const std::string& name : names) {
      const ValueId id = graph_->Find(name);
      VarDesc& var = program_.main().vars.emplace_back(
          VarDesc::Constant(name, *graph_->Contents(id)));
      var.stop_gradient = graph_->values()[id].MayBeWeights();
      graph_->SetStopGradient(id, var.stop_gradient);
    }
  }
  return true;
}

Program Importer::Record(const std::function<Operands()>& body) {
  OARLOCK_ENFORCE_LT(
      depth_, kDeepestBody,
      errors::OutOfRange("bodies nest at most %d deep", kDeepestBody));
  Program program;
  ++depth_;
  const absl::Cleanup leave = [this, origin = origin_,
                               ops = std::exchange(ops_, &program.main().ops)] {
    --depth_;
    origin_ = origin;
    ops_ = ops;
  };
  program.outputs = NamesOf(body());
  RemoveUnused(&program);
  return program;
}

// A body that throws `error`, with outputs in the dtypes of `like`.
Program Importer::Failing(const Names& like, const Error& error) {
  const Operand never = Constant(Tensor::FromVector<bool>({}, {false}));
  Program body;
  for (const std::string& name : like) {
    const Operand nothing = Constant(Tensor(Find(name).dtype, {0}));
    body.main().ops.push_back(
        {.type = "ensure",
         .inputs = {{"X", {nothing.name}}, {"Cond", {never.name}}},
         .outputs = {{"Out", {body.outputs.emplace_back(NewName())}}},
         .attrs = {{"message", error.what()}}});
  }
  return body;
}

Operands Importer::If(const Operand& condition,
                      const std::function<Operands()>& then_body,
                      const std::function<Operands()>& else_body) {
  // The other branch need not suit the shapes that decided against it.
  const Tensor* known = condition.Contents();
  if (known != nullptr && known->numel() == 1) {
    return known->at(0).To<bool>() ? then_body() : else_body();
  }
  Program first;
  Program second;
  const auto then_fault =
      CatchShapeMismatch([&] { first = Record(then_body); });
  const auto else_fault =
      CatchShapeMismatch([&] { second = Record(else_body); });
  OARLOCK_ENFORCE(!then_fault || !else_fault, *then_fault);
  if (then_fault) first = Failing(second.outputs, *then_fault);
  if (else_fault) second = Failing(first.outputs, *else_fault);
  Names results(first.outputs.size());
  if (results.empty()) return {};
  std::ranges::generate(results, [&] { return NewName(); });
  return Add(IfOp(condition.name, std::move(first), std::move(second), results),
             results);
}

Operands Importer::While(const Operand& condition, const Operands& state,
                         const std::function<Operands(const Operands&)>& body) {
  const Names initial = NamesOf(state);
  Operands arguments;
  for (const Operand& first : state) {
    arguments.push_back(Placeholder(first.dtype, first.dims));
  }
  // Rules and folding count on the ranks, so each must hold in every pass.
  bool ranks_hold = false;
  const auto record = [&] {
    Operands next = body(arguments);
    OARLOCK_ENFORCE_GT(next.size(), state.size(),
                       errors::InvalidArgument("the body has too few outputs"));
    ranks_hold = true;
    for (size_t i = 0; i < state.size(); ++i) {
      if (!arguments[i].dims.has_rank()) continue;
      if (!next[i + 1].dims.has_rank() ||
          next[i + 1].rank() != arguments[i].rank()) {
        arguments[i] = Placeholder(state[i].dtype, DDim::UnknownRank());
        ranks_hold = false;
      }
    }
    return next;
  };
  Program pass;
  const auto settle = [&] {
    do {
      pass = Record(record);
    } while (!ranks_hold);
  };
  if (CatchShapeMismatch(settle)) {
    // The first state need not suit the body if there is no pass.
    for (Operand& argument : arguments) {
      argument = Placeholder(argument.dtype, DDim::UnknownRank());
    }
    settle();
  }
  pass.inputs = NamesOf(arguments);
  Names results(pass.outputs.size() - 1);
  std::ranges::generate(results, [&] { return NewName(); });
  const auto stacks = results.begin() + std::ssize(state);
  return Add(WhileOp(condition.name, initial, std::move(pass),
                     {results.begin(), stacks}, {stacks, results.end()}),
             results);
}

void Importer::SuggestName(const Operand& operand, const std::string& name) {
  suggested_names_.emplace_back(operand.name, name);
}

Program Importer::Finish(
    const std::vector<std::pair<std::string, Operand>>& outputs) && {
  Renaming renaming;
  for (const auto& [made_up, name] : declared_names_) {
    OARLOCK_ENFORCE(renaming.Claim(made_up, name),
                    errors::AlreadyExists("'%s' is declared twice", name));
  }
  for (const auto& [name, operand] : outputs) {
    std::string result = NamesOf({operand}).front();
    if (!renaming.Has(result, name) && !renaming.Claim(result, name)) {
      const std::string source = std::exchange(result, NewName());
      ops_->push_back({"assign", {{"X", {source}}}, {{"Out", {result}}}});
      renaming.Claim(result, name);
    }
    program_.outputs.push_back(result);
  }
  RemoveUnused(&program_);
  for (const auto& [made_up, name] : suggested_names_) {
    renaming.Claim(made_up, name);
  }

  for (VarDesc& var : program_.main().vars) renaming.Apply(&var.name);
  for (OpDesc& op : program_.main().ops) {
    for (auto& [slot, names] : op.inputs) renaming.Apply(&names);
    for (auto& [slot, names] : op.outputs) renaming.Apply(&names);
  }
  renaming.Apply(&program_.inputs);
  renaming.Apply(&program_.outputs);
  return std::move(program_);
}

}  // namespace oarlock::formats
