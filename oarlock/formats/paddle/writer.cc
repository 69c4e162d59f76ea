#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/paddle/attributes.h"
#include "oarlock/formats/paddle/extensions.h"
#include "oarlock/formats/paddle/messages.h"
#include "oarlock/formats/paddle/paddle_program.h"
#include "oarlock/formats/paddle/weights.h"
#include "oarlock/formats/protobuf/protobuf.h"
#include "oarlock/formats/text/types.h"
#include "oarlock/framework/program.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats {
namespace {

using Scalars = std::vector<Scalar>;

Scalars ToScalars(const Attribute& value) {
  return value.ConvertedLike(Scalars()).Get<Scalars>();
}

// Has the type that Paddle gives the attribute: 32 bits wide, with exceptions.
Attribute PaddleModel(const std::string& op_type, const std::string& name,
                      const Attribute& value) {
  static const auto* const exceptions =
      new AttributeMap{{"arg_max.axis", int64_t{0}},
                       {"arg_min.axis", int64_t{0}},
                       {"assign_value.bool_values", std::vector<int>()},
                       {"assign_value.fp64_values", std::vector<double>()},
                       {"assign_value.int64_values", std::vector<int64_t>()},
                       {"eye.num_columns", int64_t{0}},
                       {"eye.num_rows", int64_t{0}},
                       {"fill_constant.shape", std::vector<int64_t>()},
                       {"gaussian_random.shape", std::vector<int64_t>()},
                       {"lookup_table.padding_idx", int64_t{0}},
                       {"lookup_table_v2.padding_idx", int64_t{0}},
                       {"randint.shape", std::vector<int64_t>()},
                       {"roll.axis", std::vector<int64_t>()},
                       {"roll.shifts", std::vector<int64_t>()},
                       {"uniform_random.shape", std::vector<int64_t>()}};
  const auto exception = exceptions->find(op_type + "." + name);
  if (exception != exceptions->end()) return exception->second;
  const std::string_view type = value.TypeName();
  if (type == "int64") return 0;
  if (type == "int64[]") return std::vector<int>();
  if (type == "double" || type == "scalar") return 0.0F;
  if (type == "double[]" || type == "scalar[]") return std::vector<float>();
  return value;
}

// Saturates, so that an open end of a slice stays one.
Attribute Narrowed(const Attribute& value, const Attribute& model) {
  const std::string_view type = model.TypeName();
  if (type == value.TypeName()) return value;
  Scalars items = ToScalars(value);
  for (Scalar& item : items) {
    if (type == "int" || type == "int[]") item = Cast<int>(item.To<double>());
    if (type.starts_with("float")) item = Cast<float>(item.To<double>());
  }
  return (type.ends_with("[]") ? Attribute(items) : Attribute(items.front()))
      .ConvertedLike(model);
}

bool IsSameValue(const Attribute& narrowed, const Attribute& exact) {
  try {
    return narrowed.ConvertedLike(exact) == exact;
  } catch (const Error&) {
    return false;
  }
}

// Paddle's `value` is a float32, but it reads `str_value` as a float64.
void SpellOutFillValue(AttributeMap* attrs) {
  const auto& text = attrs->at("str_value").Get<std::string>();
  const Scalar value =
      text.empty() ? attrs->at("value").Get<Scalar>() : Scalar::Parse(text);
  const auto real = value.To<double>();
  if (text.empty() && Scalar(Cast<float>(real)) == real) return;
  attrs->at("str_value") =
      (value.dtype() == DataType::kBool ? real : value).ToString();
}

// Paddle reads only the list that belongs to the dtype.
void MoveValuesToTheirList(AttributeMap* attrs) {
  const DataType dtype = DataTypeFromCode(attrs->at("dtype").Get<int>());
  const std::map<DataType, std::string> lists = {
      {DataType::kBool, "bool_values"},
      {DataType::kInt32, "int32_values"},
      {DataType::kInt64, "int64_values"},
      {DataType::kFloat32, "fp32_values"},
      {DataType::kFloat64, "fp64_values"}};
  if (!lists.contains(dtype)) return;
  Scalars values;
  for (auto& [name, list] : *attrs) {
    if (!name.ends_with("values")) continue;
    for (const Scalar value : ToScalars(std::exchange(list, Scalars()))) {
      values.push_back(VisitDataType(
          dtype, [&]<typename T>() { return Scalar(value.To<T>()); }));
    }
  }
  attrs->at(lists.at(dtype)) = values;
}

std::vector<wire::Slot> WriteSlots(const VariableNameMap& slots) {
  std::vector<wire::Slot> saved;
  for (const auto& [name, vars] : slots) saved.push_back({name, vars});
  return saved;
}

// Writes `op`, as InferTypes() gives it, in the form that Paddle insists on.
// Any attribute whose value this changes is also kept as it was.
wire::Op WritePaddleOp(
    const OpDesc& op,
    const std::function<DataType(const std::string&)>& dtype_of) {
  wire::Op saved{
      GoesBeyondPaddle(op) ? std::string(kExtendedPrefix) + op.type : op.type,
      WriteSlots(op.inputs), WriteSlots(op.outputs)};
  const auto add = [&](const std::string& name, const Attribute& value) {
    saved.attrs.push_back(WriteAttribute(name, value));
  };
  AttributeMap attrs = op.attrs;
  if (op.type == "fill_constant" ||
      op.type == "fill_constant_batch_size_like") {
    SpellOutFillValue(&attrs);
  } else if (op.type == "assign_value") {
    MoveValuesToTheirList(&attrs);
  } else if (op.type == "cast") {
    add("in_dtype", dtype_of(op.inputs.at("X").front()));
  }
  for (const auto& [name, exact] : op.attrs) {
    const Attribute narrowed =
        Narrowed(attrs.at(name), PaddleModel(op.type, name, exact));
    add(name, narrowed);
    if (!IsSameValue(narrowed, exact)) {
      add(name + std::string(kExactSuffix), exact);
    }
  }
  return saved;
}

// 2.6.0, the first release that reads all that is written here.
constexpr int64_t kPaddleRelease = 2'006'000;

// Paddle requires outputs, such as XShape, that a program may leave out here.
// An empty name has InferTypes() make one up.
Program WithEveryOutput(Program program) {
  for (OpDesc& op : program.main().ops) {
    if (!HasOp(op.type)) continue;
    const auto schema = GetOp(op.type)->schema;
    for (const SlotSchema& slot : schema->outputs) {
      if (slot.dispensable && !slot.duplicable &&
          op.outputs[slot.name].empty()) {
        op.outputs[slot.name] = {""};
      }
    }
  }
  return program;
}

// Where a name is assigned twice, InferTypes() leaves it with the first value.
// Outputs get theirs back, by a swap unless the first value is a feed.
void RestoreOutputNames(const Program& original, Program* typed) {
  std::set<std::string> fed(typed->inputs.begin(), typed->inputs.end());
  for (const VarDesc& var : typed->main().vars) {
    if (var.persistable && !var.value.IsInitialized()) fed.insert(var.name);
  }
  std::map<std::string, std::string> new_names;
  std::set<std::string> merged;
  for (size_t i = 0; i < original.outputs.size(); ++i) {
    const std::string& name = original.outputs[i];
    if (typed->outputs[i] == name) continue;
    new_names[typed->outputs[i]] = name;
    if (fed.contains(name)) {
      merged.insert(typed->outputs[i]);
    } else {
      new_names[name] = typed->outputs[i];
    }
  }
  const auto rename = [&](std::string& name) {
    if (new_names.contains(name)) name = new_names.at(name);
  };
  std::erase_if(typed->main().vars,
                [&](const VarDesc& var) { return merged.contains(var.name); });
  for (VarDesc& var : typed->main().vars) rename(var.name);
  for (OpDesc& op : typed->main().ops) {
    for (VariableNameMap* slots : {&op.inputs, &op.outputs}) {
      for (auto& [slot, names] : *slots) std::ranges::for_each(names, rename);
    }
  }
  typed->outputs = original.outputs;
}

// Paddle's batch_norm updates its running statistics in place. Where anything
// else could see that happen, it is given a copy to update.
void UpdateStatisticsInPlace(Program* typed) {
  std::map<std::string, int> readers;
  for (const std::string& name : typed->outputs) ++readers[name];
  for (const OpDesc& op : typed->main().ops) {
    for (const auto& [slot, names] : op.inputs) {
      for (const std::string& name : names) ++readers[name];
    }
  }
  std::vector<OpDesc> ops;
  for (OpDesc& op : typed->main().ops) {
    for (const std::string slot : {"Mean", "Variance"}) {
      if (op.type != "batch_norm") break;
      std::string& before = op.inputs.at(slot).front();
      std::string& after = op.outputs.at(slot + "Out").front();
      if (readers[before] == 1 && readers[after] == 0) after = before;
      if (before == after) continue;
      ops.push_back({"assign", {{"X", {before}}}, {{"Out", {after}}}});
      before = after;
    }
    ops.push_back(std::move(op));
  }
  typed->main().ops = std::move(ops);
}

class Writer {
 public:
  explicit Writer(const Program& program)
      : typed_(InferTypes(WithEveryOutput(program))) {
    RestoreOutputNames(program, &typed_);
    UpdateStatisticsInPlace(&typed_);
    WriteVars(program);
    WriteOps();
  }

  bool Stage(const std::filesystem::path& path, WeightsPathOf weights_path_of,
             StagedFiles* files) const {
    std::string bytes = protobuf::Encode(saved_);
    OARLOCK_ENFORCE_LE(
        bytes.size(), std::numeric_limits<int>::max(),
        errors::OutOfRange("a Paddle program must be smaller than 2 GiB"));
    if (!constants_.empty()) {
      const std::filesystem::path weights = weights_path_of(path);
      const wire::Seal seal = {FingerprintOf(constants_), saved_.release};
      StagePaddleWeights(constants_, weights, seal.fingerprint, files);
      bytes += protobuf::Encode(seal);
    }
    files->Begin(path);
    files->Write(bytes);
    return !constants_.empty();
  }

 private:
  wire::Block& block() { return saved_.blocks.front(); }

  void WriteVars(const Program& original) {
    std::map<std::string, const VarDesc*> declared;
    for (const VarDesc& var : original.main().vars) {
      if (!var.value.IsInitialized()) declared[var.name] = &var;
    }
    for (const VarDesc& var : typed_.main().vars) {
      dtypes_[var.name] = var.dtype;
      const wire::DenseType dense{WriteTensorType(var.dtype, var.dims),
                                  var.lod_level};
      wire::Var saved{
          var.name, {wire::VarType::kDense, dense}, var.persistable};
      if (var.value.IsInitialized()) {
        constants_.push_back(&var);
      } else if (declared.contains(var.name)) {
        saved.notes.push_back({std::string(kTypeNote),
                               TypeSyntax().Print(*declared.at(var.name))});
      }
      if (var.feed_dims) {
        saved.notes.push_back(
            {std::string(kOptionalNote),
             TypeSyntax().Print({.dtype = var.dtype, .dims = *var.feed_dims})});
      }
      if (var.stop_gradient) {
        saved.notes.push_back({std::string(kStopGradientNote), "true"});
      }
      block().vars.push_back(std::move(saved));
    }
  }

  void WriteOps() {
    const std::string feed = AddHolder("feed", wire::VarType::kFeedHolder);
    const std::string fetch = AddHolder("fetch", wire::VarType::kFetchHolder);
    for (int i = 0; i < std::ssize(typed_.inputs); ++i) {
      AddOp({"feed",
             {{"X", {feed}}},
             {{"Out", {typed_.inputs[i]}}},
             {{"col", i}}});
    }
    std::set<std::string> types;
    for (const OpDesc& op : typed_.main().ops) {
      AddOp(op);
      types.insert(op.type);
    }
    for (int i = 0; i < std::ssize(typed_.outputs); ++i) {
      AddOp({"fetch",
             {{"X", {typed_.outputs[i]}}},
             {{"Out", {fetch}}},
             {{"col", i}}});
    }
    for (const std::string& type : types) {
      saved_.op_versions.entries.push_back({type, {GetOp(type)->version()}});
    }
  }

  std::string AddHolder(std::string name, wire::VarType::Kind kind) {
    while (dtypes_.contains(name)) name += '_';
    block().vars.push_back({.name = name, .type = {kind}, .persistable = true});
    return name;
  }

  void AddOp(const OpDesc& op) {
    OARLOCK_ENFORCE(
        op.bodies.empty(),
        errors::Unimplemented("a program with `%s` can be saved only as .oar",
                              op.type));
    block().ops.push_back(WritePaddleOp(
        op, [&](const std::string& name) { return dtypes_.at(name); }));
  }

  Program typed_;
  wire::Program saved_{.blocks = {{.parent = -1}}, .release = {kPaddleRelease}};
  std::map<std::string, DataType> dtypes_;
  std::vector<const VarDesc*> constants_;
};

}  // namespace

bool StagePaddleProgram(const Program& program,
                        const std::filesystem::path& path,
                        WeightsPathOf weights_path_of, StagedFiles* files) {
  return Writer(program).Stage(path, weights_path_of, files);
}

}  // namespace oarlock::formats
