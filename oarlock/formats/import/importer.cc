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

// A small file can expand exponentially through functions that call each other.
constexpr int64_t kMostValues = 2'000'000;

DDim WithoutSizes(const DDim& dims) {
  return dims.has_rank() ? DDim::Unknown(dims.size()) : dims;
}

// The first of `allowed` that holds every value of `dtype`.
DataType Wider(DataType dtype, DataTypeSet allowed) {
  using enum DataType;
  std::vector<DataType> candidates = {kInt32, kInt64, kFloat32, kFloat64};
  if (dtype == kInt32 || dtype == kUInt32) candidates = {kInt64, kFloat64};
  if (SizeOf(dtype) == sizeof(int64_t)) candidates = {};
  if ((kFloatTypes - kTypes<double>).contains(dtype) ||
      (kStorageTypes - kFourBitTypes).contains(dtype)) {
    candidates = {kFloat32, kFloat64};
  }
  for (const DataType candidate : candidates) {
    if (allowed.contains(candidate)) return candidate;
  }
  throw errors::Unimplemented("dtype %s", dtype);
}

// The compiler folds what is computed from weights. If the importer did, shared
// weights would become separate copies, and training would update the results.
bool DerivesWeights(const Graph& graph, const Node& node) {
  const auto may_be_weights = [&](ValueId id) {
    return graph.values()[id].MayBeWeights();
  };
  return !node.op->gradient.stops &&
         std::ranges::any_of(node.Inputs(), may_be_weights) &&
         std::ranges::any_of(node.Outputs(), may_be_weights);
}

// Replaces generated names by those of the file. If several values ask for one
// name, the first gets it.
class Renaming {
 public:
  bool Claim(const std::string& generated, const std::string& name) {
    if (names_.contains(generated) || !taken_.insert(name).second) return false;
    names_[generated] = name;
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

  bool Has(const std::string& generated, const std::string& name) const {
    return names_.contains(generated) && names_.at(generated) == name;
  }

 private:
  absl::flat_hash_map<std::string, std::string> names_;
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace

int IdOf(const Expr& x) { return x ? internal::ExprState::Of(x).index : -1; }

int Rank(const Expr& x) {
  OARLOCK_ENFORCE(x, errors::InvalidArgument("a required input is left out"));
  OARLOCK_ENFORCE(x.dims().has_rank(), UnknownRank(IdOf(x)));
  return x.dims().size();
}

int Axis(const Expr& x, int64_t axis) {
  Rank(x);
  return x.dims().Axis(axis);
}

int64_t FixedSize(const Expr& x, int64_t axis) {
  const Dim size = x.dims()[Axis(x, axis)];
  OARLOCK_ENFORCE(size.is_known(),
                  errors::Unimplemented(
                      "an input whose size on axis %d is not fixed", axis));
  return size;
}

const Tensor* Contents(const Expr& x) {
  if (!x) return nullptr;
  // The Expr keeps them, since the graph's tensors move as the graph grows.
  Tensor& tensor = internal::ExprState::Of(x).tensor;
  if (!tensor.IsInitialized()) {
    Graph& graph = *Importer::Current().graph_;
    const internal::TracerScope eager(nullptr);
    const Tensor* contents = graph.Contents(IdOf(x));
    if (contents == nullptr) return nullptr;
    tensor = *contents;
  }
  return &tensor;
}

std::optional<std::vector<int64_t>> ConstantInts(const Expr& x) {
  const Tensor* contents = Contents(x);
  if (contents == nullptr) return std::nullopt;
  std::vector<int64_t> ints(contents->numel());
  for (int64_t i = 0; i < std::ssize(ints); ++i) {
    ints[i] = contents->at(i).To<int64_t>();
  }
  return ints;
}

Importer::Importer() : graph_(std::make_unique<Graph>()) {}
Importer::~Importer() = default;

Importer& Importer::Current() {
  auto* const importer = dynamic_cast<Importer*>(internal::CurrentTracer());
  OARLOCK_ENFORCE_NOT_NULL(
      importer, errors::PreconditionNotMet("no file is being imported"));
  return *importer;
}

std::string Importer::NewName() {
  OARLOCK_ENFORCE_LT(
      name_count_, kMostValues,
      errors::OutOfRange("it has more than %d values", kMostValues));
  return absl::StrCat("@", name_count_++);
}

Expr Importer::Find(const std::string& name) const {
  return internal::ExprOf(*graph_, graph_->Find(name));
}

// An Expr that was made from a tensor becomes a constant when it is first used.
std::string Importer::NameOf(const Expr& x) {
  OARLOCK_ENFORCE(x, errors::InvalidArgument("a value is left out"));
  internal::ExprState& state = internal::ExprState::Of(x);
  if (state.index < 0) {
    VarDesc var = VarDesc::Constant("", state.tensor);
    var.stop_gradient = kFloatTypes.contains(var.dtype);
    state.index = IdOf(Declare(var));
  }
  return graph_->values()[state.index].name;
}

Names Importer::NamesOf(const Exprs& values) {
  Names names;
  for (const Expr& value : values) names.push_back(NameOf(value));
  return names;
}

Expr Importer::Declare(const VarDesc& var) {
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

Expr Importer::Placeholder(DataType dtype, const DDim& dims) {
  const std::string name = NewName();
  const bool is_empty = IsContainer(dtype) && dims == DDim{0};
  graph_->AddParameter({name, dtype, is_empty ? dims : WithoutSizes(dims)});
  if (!dims.has_rank()) varying_.insert(name);
  return Find(name);
}

// Returns the dtype that each type variable had before, if it was widened.
std::vector<DataType> Importer::Widen(const OpInfo& op, ExprInputs* inputs) {
  const OpSchema& schema = *op.schema;
  std::vector<DataType> narrow(schema.type_vars.size(), DataType::kUndefined);
  for (auto& [name, input] : *inputs) {
    const SlotSchema& slot = schema.inputs[schema.GetInput(name)];
    const int var = schema.FindTypeVar(slot.type_var);
    const DataTypeSet allowed = var < 0 ? slot.dtypes : op.AllowedTypes(var);
    if (allowed.contains(input.dtype()) || IsContainer(input.dtype())) continue;
    if (var >= 0) narrow[var] = input.dtype();
    input = CastTo(input, Wider(input.dtype(), allowed));
  }
  return narrow;
}

Exprs Importer::Call(std::string_view type, const ExprInputs& given,
                     const AttributeMap& attrs, internal::OutputSlots asked) {
  OpDesc op{.type = std::string(type), .attrs = attrs};
  const auto info = GetOp(op.type);
  const OpSchema& schema = *info->schema;
  try {
    schema.CheckAttrs(attrs);
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
  ExprInputs inputs = given;
  std::erase_if(inputs, [](const auto& input) { return !input.second; });
  const std::vector<DataType> narrow = Widen(*info, &inputs);

  for (const auto& [slot, input] : inputs) {
    op.inputs[std::string(slot)].push_back(NameOf(input));
  }
  const auto slots = internal::SlotsOrFirst(op.type, asked);
  const Names names =
      internal::NameResults(slots, [this] { return NewName(); }, &op);

  const std::vector<std::optional<int>> ranks = RecoverRanks(names, &op);
  Exprs results = Add(std::move(op), names);
  for (size_t i = 0; i < results.size(); ++i) {
    if (ranks[i]) results[i] = WithRank(results[i], *ranks[i]);
    const int var =
        schema.FindTypeVar(schema.outputs[schema.GetOutput(slots[i])].type_var);
    if (var >= 0 && narrow[var] != DataType::kUndefined) {
      results[i] = Apply("cast", results[i], {{"out_dtype", narrow[var]}});
    }
  }
  return results;
}

// If an input has no rank and `op` accepts only one, gives it that rank.
// Returns the rank of each result that is the same for every accepted input
// rank.
std::vector<std::optional<int>> Importer::RecoverRanks(const Names& results,
                                                       OpDesc* op) {
  // No operator can give a container a rank.
  if (GetOp(op->type)->schema->NeedsProgram() || op->type == "assign") {
    return std::vector<std::optional<int>>(results.size());
  }
  ImpliedRanks implied = FindImpliedRanks(*graph_, *op, results);
  if (implied.input_rank) {
    const Expr ranked = WithRank(Find(implied.input), *implied.input_rank);
    for (auto& [slot, names] : op->inputs) {
      std::ranges::replace(names, implied.input, NameOf(ranked));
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

Expr Importer::WithStatedRank(const Expr& x, const DDim& stated) {
  return x && !x.dims().has_rank() && stated.has_rank() &&
                 !IsContainer(x.dtype()) && !varying_.contains(NameOf(x))
             ? WithRank(x, stated.size())
             : x;
}

Exprs Importer::Add(OpDesc op, const Names& results) {
  // The shape rule or kernel of a plugin may itself call operators.
  const internal::TracerScope eager(nullptr);
  op.origin = origin_;
  NoteVaryingRanks(graph_->AddOp(op));
  if (!Fold(op)) ops_->push_back(std::move(op));
  Exprs operands;
  for (const std::string& name : results) operands.push_back(Find(name));
  return operands;
}

// Replaces `op`, the graph's newest operator, by constants if it can.
bool Importer::Fold(const OpDesc& op) {
  const Node& node = graph_->nodes().back();
  // Quantised weights stay so, for the integer kernels.
  const bool is_quantized = op.type.ends_with("_dequantize") ||
                            op.type == "dequantize_linear" ||
                            op.type.starts_with("fake_");
  if (is_quantized || DerivesWeights(*graph_, node) || !graph_->TryFold(node)) {
    return false;
  }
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

Program Importer::Record(const std::function<Exprs()>& body) {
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
  const Expr never(Tensor::FromVector<bool>({}, {false}));
  Program body;
  for (const std::string& name : like) {
    const Expr nothing(Tensor(ElementType(Find(name).dtype()), {0}));
    body.main().ops.push_back(
        {.type = "ensure",
         .inputs = {{"X", {NameOf(nothing)}}, {"Cond", {NameOf(never)}}},
         .outputs = {{"Out", {body.outputs.emplace_back(NewName())}}},
         .attrs = {{"message", error.what()}}});
  }
  return body;
}

Exprs Importer::If(const Expr& condition,
                   const std::function<Exprs()>& then_body,
                   const std::function<Exprs()>& else_body) {
  // With a constant condition, the other branch may be invalid for these
  // shapes.
  const Tensor* known = Contents(condition);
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
  return Add(
      IfOp(NameOf(condition), std::move(first), std::move(second), results),
      results);
}

Exprs Importer::While(const Expr& condition, const Exprs& state,
                      const std::function<Exprs(const Exprs&)>& body) {
  const Names initial = NamesOf(state);
  Exprs arguments;
  for (const Expr& first : state) {
    arguments.push_back(Placeholder(first.dtype(), first.dims()));
  }
  // Rules rely on ranks, so a state whose rank changes is retraced without one.
  bool ranks_hold = false;
  const auto record = [&] {
    Exprs next = body(arguments);
    OARLOCK_ENFORCE_GT(next.size(), state.size(),
                       errors::InvalidArgument("the body has too few outputs"));
    ranks_hold = true;
    for (size_t i = 0; i < state.size(); ++i) {
      const Expr& after = next[i + 1];
      Expr& before = arguments[i];
      const bool is_container = after && IsContainer(after.dtype());
      if (!before.dims().has_rank() ||
          (is_container && after.dims() == DDim{0})) {
        continue;
      }
      if (is_container && before.dims() == DDim{0}) {
        // An empty array has the type of its first items.
        before = Placeholder(after.dtype(), after.dims());
        ranks_hold = false;
      } else if (!after.dims().has_rank() || Rank(after) != Rank(before)) {
        before = Placeholder(before.dtype(), DDim::UnknownRank());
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
    // The loop may never run, so the body need not accept the initial shapes.
    for (Expr& argument : arguments) {
      if (IsContainer(argument.dtype()) && argument.dims() == DDim{0}) continue;
      argument = Placeholder(argument.dtype(), DDim::UnknownRank());
    }
    settle();
  }
  pass.inputs = NamesOf(arguments);
  Names results(pass.outputs.size() - 1);
  std::ranges::generate(results, [&] { return NewName(); });
  const auto stacks = results.begin() + std::ssize(state);
  return Add(WhileOp(NameOf(condition), initial, std::move(pass),
                     {results.begin(), stacks}, {stacks, results.end()}),
             results);
}

void Importer::SuggestName(const Expr& operand, const std::string& name) {
  suggested_names_.emplace_back(NameOf(operand), name);
}

Program Importer::Finish(
    const std::vector<std::pair<std::string, Expr>>& outputs) && {
  Renaming renaming;
  for (const auto& [generated, name] : declared_names_) {
    OARLOCK_ENFORCE(renaming.Claim(generated, name),
                    errors::AlreadyExists("'%s' is declared twice", name));
  }
  for (const auto& [name, operand] : outputs) {
    std::string result = NameOf(operand);
    if (!renaming.Has(result, name) && !renaming.Claim(result, name)) {
      const std::string source = std::exchange(result, NewName());
      ops_->push_back({"assign", {{"X", {source}}}, {{"Out", {result}}}});
      renaming.Claim(result, name);
    }
    program_.outputs.push_back(result);
  }
  RemoveUnused(&program_);
  for (const auto& [generated, name] : suggested_names_) {
    renaming.Claim(generated, name);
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
