#include "oarlock/formats/paddle/op_writer.h"

#include <map>
#include <utility>
#include <vector>

#include "oarlock/formats/paddle/attributes.h"
#include "oarlock/formats/paddle/extensions.h"
#include "oarlock/formats/paddle/paddle_program.h"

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

}  // namespace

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

}  // namespace oarlock::formats
