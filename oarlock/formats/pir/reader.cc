// Walks a program's regions, and hands each operator to its rule.

#include "oarlock/formats/pir/reader.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "oarlock/formats/paddle/frozen.h"
#include "oarlock/formats/paddle/weights.h"
#include "oarlock/formats/pir/aliases.h"
#include "oarlock/formats/pir/custom_ops.h"
#include "oarlock/formats/pir/rules.h"
#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats::pir {

namespace {

bool Is(const Operation& op, Operation::Dialect dialect,
        std::string_view name) {
  return op.dialect == dialect && op.name == name;
}

// Whether the reader handles the operator itself, without a rule.
bool IsStructure(const Operation& op) {
  for (const char* name : {"parameter", "unstored_parameter", "combine",
                           "split", "slice", "shadow_output"}) {
    if (Is(op, Operation::kBuiltin, name)) return true;
  }
  for (const char* name : {"data", "feed", "fetch", "if", "while"}) {
    if (Is(op, Operation::kOperators, name)) return true;
  }
  return Is(op, Operation::kControlFlow, "yield");
}

const Rule* RuleFor(const Operation& op) {
  return op.dialect == Operation::kOperators ? FindRule(op.name) : nullptr;
}

// A built-in operator does not match by name: its operands may differ in order.
bool HasPlugin(const Operation& op) {
  return HasOp(op.name) && !GetOp(op.name)->is_built_in;
}

VarDesc DeclaredTensor(const Operation& op) {
  OARLOCK_ENFORCE(op.results.size() == 1 && !op.results[0].is_array &&
                      op.results[0].types.size() == 1 &&
                      op.results[0].types[0].dtype != DataType::kUndefined,
                  Refusal("a value that is no tensor of our dtypes"));
  VarDesc var = op.results[0].types[0];
  OARLOCK_ENFORCE(op.attrs.contains("name"),
                  errors::InvalidArgument("it has no name"));
  var.name = op.attrs.at("name").Get<std::string>();
  return var;
}

class Reader {
 public:
  Reader(const Region& main, std::filesystem::path path,
         std::filesystem::path weights)
      : path_(std::move(path)),
        weights_path_(std::move(weights)),
        aliases_(main) {}

  Program Read(const Region& main) && {
    Within(path_.string(), [&] { FindUnknown(main); });
    ReadParameters(main);
    return Within(path_.string(), [&] {
      AddRegion(main, {});
      unsupported_.ThrowIfAny();
      std::vector<std::pair<std::string, Expr>> outputs;
      for (const auto& [column, output] : fetches_) outputs.push_back(output);
      Program program = std::move(importer_).Finish(outputs);
      frozen_.Apply(&program);
      return program;
    });
  }

 private:
  struct Held : Argument {
    // Why it cannot be read, if it cannot.
    std::string lack = {};
  };

  void FindUnknown(const Region& region) {
    for (const Operation& op : region.operations) {
      if (!IsStructure(op) && RuleFor(op) == nullptr && !HasPlugin(op)) {
        unsupported_.AddOperator(op.name);
      }
      for (const Region& inner : op.regions) FindUnknown(inner);
    }
  }

  void ReadParameters(const Region& main) {
    for (const Operation& op : main.operations) {
      if (!Is(op, Operation::kBuiltin, "parameter")) continue;
      VarDesc var = Within(path_.string() + ": a parameter",
                           [&] { return DeclaredTensor(op); });
      var.persistable = true;
      parameters_.emplace(var.name, var);
      frozen_.Note(var, op.attrs.contains("is_frozen"));
    }
    std::vector<VarDesc*> stored;
    for (auto& [name, var] : parameters_) stored.push_back(&var);
    ReadPaddleWeights(path_, weights_path_, std::move(stored));
  }

  const Held& Find(Id id) const {
    const auto held = values_.find(aliases_.Original(id));
    OARLOCK_ENFORCE(
        held != values_.end(),
        errors::NotFound("value %d is not defined before it is used", id));
    OARLOCK_ENFORCE(held->second.lack.empty(),
                    errors::Unimplemented("%s", held->second.lack));
    return held->second;
  }

  Exprs Tensors(const std::vector<Id>& ids) const {
    Exprs tensors;
    for (const Id id : ids) {
      const Held& held = Find(id);
      OARLOCK_ENFORCE(!held.is_list,
                      Refusal("a list where a tensor is expected"));
      tensors.push_back(held.tensors.front());
    }
    return tensors;
  }

  void Define(const Operation& op, const Result& result, Exprs tensors) {
    Held held;
    held.is_list = result.is_list;
    if (tensors.size() != result.types.size() ||
        (tensors.empty() && !result.is_list) ||
        std::ranges::any_of(tensors,
                            [](const Expr& tensor) { return !tensor; })) {
      held.lack = "reading a further result of " + op.name;
      tensors.clear();
    }
    for (size_t i = 0; i < tensors.size(); ++i) {
      held.stated_dims = result.types[i].dims;
      tensors[i] = importer_.WithStatedRank(tensors[i], held.stated_dims);
    }
    held.tensors = std::move(tensors);
    values_[result.id] = std::move(held);
  }

  // Returns what it yields.
  Exprs AddRegion(const Region& region, const Exprs& arguments) {
    OARLOCK_ENFORCE_EQ(
        region.arguments.size(), arguments.size(),
        errors::InvalidArgument("a block has %d arguments, but is passed %d",
                                region.arguments.size(), arguments.size()));
    for (size_t i = 0; i < arguments.size(); ++i) {
      Assign(region.arguments[i].id, arguments[i]);
    }
    // A later block must not take these for values around it.
    const absl::Cleanup forget = [&] {
      for (const Result& argument : region.arguments) {
        values_.erase(argument.id);
      }
      for (const Operation& op : region.operations) {
        for (const Result& result : op.results) values_.erase(result.id);
      }
    };
    for (const Operation& op : region.operations) {
      if (Is(op, Operation::kControlFlow, "yield")) return Tensors(op.operands);
      AddOperation(op);
    }
    return {};
  }

  // Collects the values defined so far that `op` overwrites in place.
  void FindOverwritten(const Operation& op, std::set<Id>* found) const {
    if (const auto id = Overwritten(op)) {
      for (const Id sharer : aliases_.Sharers(*id)) {
        if (values_.contains(sharer)) found->insert(sharer);
      }
    }
    for (const Region& region : op.regions) {
      for (const Operation& inner : region.operations) {
        FindOverwritten(inner, found);
      }
    }
  }

  void Assign(Id id, const Expr& tensor) {
    const DDim stated = values_[id].stated_dims;
    values_[id] = {{{tensor}, /*is_list=*/false, stated}};
  }

  void Assign(const std::vector<Id>& ids, std::span<const Expr> tensors) {
    for (size_t i = 0; i < ids.size(); ++i) Assign(ids[i], tensors[i]);
  }

  // Updates every value that shares memory with an in-place operator's result.
  void WriteThrough(const Operation& op, Id overwritten) {
    const Id original = aliases_.Original(overwritten);
    if (!values_.contains(original)) return;
    const Held written = values_.at(op.results[0].id);
    values_.at(original) = written;
    const std::vector<Id> sharers = aliases_.Sharers(original);
    if (OnlyReshapes(op)) reshaped_.insert(sharers.front());
    if (OnlyReshapes(op) || written.tensors.size() != 1) return;
    for (const Id id : sharers) {
      const auto held = values_.find(id);
      if (id == original || held == values_.end() ||
          held->second.tensors.size() != 1) {
        continue;
      }
      Expr& seen = held->second.tensors.front();
      Expr now = written.tensors.front();
      // A cast in place gets new memory.
      if (now.dtype() != seen.dtype()) continue;
      if (reshaped_.contains(sharers.front())) {
        now = ReshapeExactly(now, ShapeOf(seen));
      }
      seen = id == sharers.front() ? now : Apply("share_data", now);
    }
  }

  // What a region overwrites of the values around it is passed in and yielded
  // like the rest, after them.
  Exprs AddControlFlow(const Operation& op) {
    Exprs state = Tensors(op.operands);
    const bool is_loop = op.name == "while";
    OARLOCK_ENFORCE(!state.empty() && op.regions.size() == (is_loop ? 1 : 2),
                    errors::InvalidArgument("it lacks a condition or a block"));
    const Expr condition = state.front();
    state.erase(state.begin());
    std::set<Id> found;
    FindOverwritten(op, &found);
    const std::vector<Id> overwritten(found.begin(), found.end());
    for (const Expr& before : Tensors(overwritten)) state.push_back(before);

    const auto add = [&](const Region& region, const Exprs& given) {
      const auto others = given.end() - std::ssize(overwritten);
      Assign(overwritten, {others, given.end()});
      Exprs yielded = AddRegion(region, {given.begin(), others});
      OARLOCK_ENFORCE_EQ(
          yielded.size(), op.results.size() + (is_loop ? 1 : 0),
          errors::InvalidArgument("a block yields %d values", yielded.size()));
      for (const Expr& after : Tensors(overwritten)) {
        yielded.push_back(after);
      }
      return yielded;
    };
    ++depth_;
    const absl::Cleanup leave = [&] { --depth_; };
    Exprs results =
        is_loop ? importer_.While(
                      condition, state,
                      [&](const Exprs& now) { return add(op.regions[0], now); })
                : importer_.If(
                      condition, [&] { return add(op.regions[0], state); },
                      [&] { return add(op.regions[1], state); });
    Assign(overwritten, std::span(results).last(overwritten.size()));
    results.resize(op.results.size());
    return results;
  }

  std::vector<Exprs> AddStructure(const Operation& op) {
    const auto integer = [&](const char* name) {
      OARLOCK_ENFORCE(op.attrs.contains(name),
                      errors::NotFound("attribute '%s' is required", name));
      return op.attrs.at(name).ConvertedLike(0).Get<int>();
    };
    if (op.name == "parameter") {
      const auto var = parameters_.find(DeclaredTensor(op).name);
      OARLOCK_ENFORCE(var != parameters_.end(), Refusal("one inside a block"));
      Expr& declared = declared_[var->first];
      if (!declared) declared = importer_.Declare(var->second);
      return {{declared}};
    }
    if (op.name == "unstored_parameter") {
      // Such as a recurrent layer's dropout state, which only training fills.
      return {{Expr(Tensor(DeclaredTensor(op).dtype, {0}))}};
    }
    if (op.name == "data" || op.name == "feed") {
      VarDesc var = DeclaredTensor(op);
      var.resizable = true;
      return {{importer_.Declare(var)}};
    }
    if (op.name == "combine") return {Tensors(op.operands)};

    Exprs results;
    if (op.name == "if" || op.name == "while") {
      results = AddControlFlow(op);
    } else {
      OARLOCK_ENFORCE_EQ(op.operands.size(), 1,
                         errors::InvalidArgument("it must have one operand"));
      results = Find(op.operands[0]).tensors;
    }
    if (op.name == "slice") {
      const int index = integer("index");
      OARLOCK_ENFORCE(index >= 0 && index < std::ssize(results),
                      errors::OutOfRange("the list has no item %d", index));
      return {{results[index]}};
    }
    if (op.name == "fetch") {
      OARLOCK_ENFORCE(
          depth_ == 0 &&
              fetches_
                  .try_emplace(integer("col"), DeclaredTensor(op).name,
                               Tensors(op.operands).front())
                  .second,
          errors::InvalidArgument(
              "it is inside a block, or its column is taken"));
    }
    std::vector<Exprs> each;
    for (const Expr& result : results) each.push_back({result});
    return each;
  }

  std::vector<Exprs> Translate(const Operation& op) {
    if (IsStructure(op)) return AddStructure(op);
    std::vector<Argument> operands(op.operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (op.operands[i] != 0) operands[i] = Find(op.operands[i]);
    }
    Translation translation(op, std::move(operands));
    if (const Rule* rule = RuleFor(op)) {
      (*rule)(translation);
    } else {
      OARLOCK_ENFORCE(HasPlugin(op), errors::NotFound("it is unknown"));
      const auto schema = GetOp(op.name)->schema;
      Mapping by_position{
          op.name.c_str(), op.name.c_str(), {}, {{"op_name", ""}}};
      for (const SlotSchema& slot : schema->inputs) {
        by_position.operands.push_back(slot.name.c_str());
      }
      translation.Map(by_position);
    }
    return translation.Finish();
  }

  void AddOperation(const Operation& op) {
    const std::string origin =
        absl::StrCat("operator ", count_++, " (", op.name, ")");
    std::vector<Exprs> results;
    const bool is_done = unsupported_.Attempt(op.name, origin, [&] {
      importer_.set_origin(origin);
      results = Translate(op);
    });
    results.resize(op.results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      for (const VarDesc& type : op.results[i].types) {
        if (is_done || type.dtype == DataType::kUndefined) break;
        results[i].push_back(importer_.Placeholder(type.dtype, type.dims));
      }
      Define(op, op.results[i], std::move(results[i]));
    }
    if (const std::optional<Id> id = Overwritten(op)) WriteThrough(op, *id);
  }

  std::filesystem::path path_;
  std::filesystem::path weights_path_;
  Aliases aliases_;
  Importer importer_;
  Unsupported unsupported_;
  std::map<std::string, VarDesc> parameters_;
  std::map<std::string, Expr> declared_;
  std::map<int, std::pair<std::string, Expr>> fetches_;
  absl::flat_hash_map<Id, Held> values_;
  // The owners of memory that some value sees in a shape of its own.
  std::set<Id> reshaped_;
  FrozenParameters frozen_;
  int depth_ = 0;
  int64_t count_ = 0;
};

}  // namespace

Program ReadProgram(std::string_view json, const std::filesystem::path& path,
                    const std::filesystem::path& weights) {
  Region main = Within(path.string(), [&] { return ParseProgram(json); });
  SpellOutInPlaceMaps(&main);
  return Reader(main, path, weights).Read(main);
}

}  // namespace oarlock::formats::pir
