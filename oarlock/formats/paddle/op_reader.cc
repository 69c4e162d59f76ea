#include "oarlock/formats/paddle/op_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_replace.h"
#include "oarlock/formats/import/unsupported.h"
#include "oarlock/formats/paddle/attributes.h"
#include "oarlock/formats/paddle/paddle_program.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats {
namespace {

VariableNameMap ReadSlots(const std::vector<wire::Slot>& saved,
                          const std::vector<SlotSchema>& declared,
                          std::string_view role) {
  VariableNameMap slots;
  for (const wire::Slot& slot : saved) {
    if (slot.vars.empty()) continue;
    // A custom operator's slots say in their names what they hold.
    const std::string name =
        absl::StrReplaceAll(slot.name, {{"@VECTOR", ""}, {"@OPTIONAL", ""}});
    OARLOCK_ENFORCE(
        std::ranges::count(declared, name, &SlotSchema::name) != 0,
        errors::Unimplemented("%s %s is not supported", role, slot.name));
    slots[name] = slot.vars;
  }
  return slots;
}

// Null unless the attribute names variables, and an input can take them.
const char* SlotFor(const wire::Attr& attr, const OpSchema& schema) {
  static constexpr auto kSlots =
      std::to_array<std::pair<const char*, const char*>>(
          {{"axes", "AxesTensor"},
           {"axis", "AxisTensor"},
           {"dim", "AxisTensor"},
           {"dim", "AxisTensorList"},
           {"ksize", "KsizeTensor"},
           {"output_size", "OutputSize"},
           {"pad_value", "PadValue"},
           {"repeat_times", "RepeatTimes"},
           {"repeat_times", "repeat_times_tensor"}});
  for (const auto& [name, slot] : kSlots) {
    const int index = schema.FindInput(slot);
    if (!attr.vars.empty() && attr.name == name && index >= 0 &&
        (attr.vars.size() == 1 || schema.inputs[index].duplicable)) {
      return slot;
    }
  }
  return nullptr;
}

// Paddle's back ends fold other operators into this one by such attributes.
bool IsFusionSwitchedOn(std::string_view name, const Attribute& value) {
  if (!name.starts_with("fuse_") && !name.starts_with("fused_")) return false;
  const std::string text = value.ToString();
  if (value.TypeName() == "float") {
    // The others only set up a fusion that something else switches on.
    return name == "fused_output_scale" && text != "1.0";
  }
  return text != "false" && text != "0" && text != "[]" && text != "\"\"" &&
         text != "\"identity\"";
}

DataType FillDataType(const OpDesc& op, const AttrSchema& attr,
                      const PaddleVars& vars) {
  const auto given = op.attrs.find(attr.name);
  const int code = (given == op.attrs.end() ? attr.model : given->second)
                       .ConvertedLike(attr.model)
                       .Get<int>();
  if (code != -1) return DataTypeFromCode(code);
  const auto input = op.inputs.find(attr.inherits_from);
  if (input == op.inputs.end()) return DataType::kUndefined;
  const auto var = vars.find(input->second.front());
  if (var == vars.end() || !var->second->type.dense) {
    return DataType::kUndefined;
  }
  return DataTypeFromCode(var->second->type.dense->tensor.dtype);
}

void MendFillValue(const OpSchema& schema, const PaddleVars& vars, OpDesc* op) {
  const AttrSchema* dtype_attr = schema.FindAttr("dtype");
  if (!op->type.starts_with("fill_") || dtype_attr == nullptr ||
      dtype_attr->type_var.empty()) {
    return;
  }
  const DataType dtype = FillDataType(*op, *dtype_attr, vars);
  for (auto& [name, value] : op->attrs) {
    if (name == "value") {
      const Scalar given = value.ConvertedLike(Scalar()).Get<Scalar>();
      if (const auto meant = IntendedFillValue(given, dtype)) value = *meant;
    } else if (name == "str_value" && !(value == "")) {
      const Scalar given = Scalar::Parse(value.Get<std::string>());
      if (const auto meant = IntendedFillValue(given, dtype)) {
        value = meant->ToString();
      }
    }
  }
}

Attribute ArrayAttr(const wire::Op& saved, const char* name,
                    const Attribute& fallback) {
  const auto attr = std::ranges::find(saved.attrs, name, &wire::Attr::name);
  return attr == saved.attrs.end() ? fallback : ReadAttribute(*attr);
}

int DtypeOf(const std::string& name, const PaddleVars& vars) {
  OARLOCK_ENFORCE(vars.contains(name) && vars.at(name)->type.dense,
                  Refusal("a result that is no tensor"));
  return vars.at(name)->type.dense->tensor.dtype;
}

std::string IndexOfSlice(const wire::Op& saved, std::vector<OpDesc>* ops) {
  for (const char* slot : {"StartsTensor", "StartsTensorList"}) {
    if (std::string name = NameIn(saved.inputs, slot); !name.empty()) {
      return name;
    }
  }
  std::string name = NameIn(saved.outputs, "Out") + "@index";
  ops->push_back({"assign_value",
                  {},
                  {{"Out", {name}}},
                  {{"shape", 1},
                   {"dtype", DataType::kInt64},
                   {"values", ArrayAttr(saved, "starts", 0)}}});
  return name;
}

}  // namespace

bool IsArrayOp(const std::string& type) {
  return type == "write_to_array" || type == "read_from_array" ||
         type == "lod_array_length" || type == "tensor_array_to_tensor";
}

bool WorksOnAnArray(const wire::Op& saved, const PaddleVars& vars) {
  if (IsArrayOp(saved.type)) return true;
  return saved.type != "assign" &&
         std::ranges::any_of(saved.inputs, [&](const wire::Slot& slot) {
           return std::ranges::any_of(slot.vars, [&](const std::string& name) {
             return vars.contains(name) &&
                    vars.at(name)->type.kind == wire::VarType::kArray;
           });
         });
}

void ReadArrayOp(const wire::Op& saved, const PaddleVars& vars,
                 std::vector<OpDesc>* ops) {
  const std::string x = NameIn(saved.inputs, "X");
  const std::string index = NameIn(saved.inputs, "I");
  const std::string out = NameIn(saved.outputs, "Out");
  OpDesc op{.inputs = {{"Array", {x}}}, .outputs = {{"Out", {out}}}};
  if (saved.type == "write_to_array") {
    op.type = "array_write";
    op.inputs = {{"Array", {out}}, {"X", {x}}, {"I", {index}}};
  } else if (saved.type == "lod_array_length") {
    op.type = "array_length";
  } else if (saved.type == "tensor_array_to_tensor") {
    op.type = "array_to_tensor";
    if (std::string sizes = NameIn(saved.outputs, "OutIndex"); !sizes.empty()) {
      op.outputs["OutIndex"] = {sizes};
    }
    op.attrs = {{"dtype", DtypeOf(out, vars)},
                {"axis", ArrayAttr(saved, "axis", 0)},
                {"use_stack", ArrayAttr(saved, "use_stack", false)}};
  } else if (saved.type == "read_from_array" || saved.type == "slice") {
    op.type = "array_read";
    op.attrs["dtype"] = DtypeOf(out, vars);
    op.inputs["I"] = {index};
    if (saved.type == "slice") {
      op.inputs = {{"Array", {NameIn(saved.inputs, "Input")}},
                   {"I", {IndexOfSlice(saved, ops)}}};
    }
  } else {
    throw Refusal("a tensor array");
  }
  ops->push_back(std::move(op));
  if (saved.type == "lod_array_length") {
    ops->push_back(
        {"reshape2", {{"X", {out}}}, {{"Out", {out}}}, {{"shape", 1}}});
  }
}

OpDesc EmptyArray(const std::string& name) {
  return {"array_of", {}, {{"Out", {name}}}};
}

std::optional<Scalar> IntendedFillValue(Scalar value, DataType dtype) {
  const auto real = value.To<double>();
  if (!kEveryNumberType.contains(dtype) || value.FitsIn(dtype)) {
    return std::nullopt;
  }
  if (dtype == DataType::kInt32 && real == 0x1p31) {
    return std::numeric_limits<int32_t>::max();
  }
  if (dtype == DataType::kInt64 && real == 0x1p63) {
    return std::numeric_limits<int64_t>::max();
  }
  if (kTypes<float16, bfloat16>.contains(dtype)) {
    return std::copysign(std::numeric_limits<double>::infinity(), real);
  }
  return std::nullopt;
}

std::string NameIn(const std::vector<wire::Slot>& slots, const char* name) {
  const auto slot = std::ranges::find(slots, name, &wire::Slot::name);
  return slot == slots.end() || slot->vars.empty() ? "" : slot->vars.front();
}

std::string OwnType(const std::string& saved_type) {
  return saved_type.substr(
      saved_type.starts_with(kExtendedPrefix) ? kExtendedPrefix.size() : 0);
}

OpDesc ReadPaddleOp(const wire::Op& saved, int64_t saved_version,
                    const PaddleVars& vars) {
  const std::shared_ptr<const OpSchema> schema =
      GetOp(OwnType(saved.type))->schema;
  OpDesc op{.type = OwnType(saved.type)};
  op.inputs = ReadSlots(saved.inputs, schema->inputs, "input");
  for (const wire::Attr& attr : saved.attrs) {
    const std::string& name = attr.name;
    if (const char* slot = SlotFor(attr, *schema)) {
      op.inputs[slot] = attr.vars;
    } else if (name.ends_with(kExactSuffix)) {
      op.attrs[name.substr(0, name.size() - kExactSuffix.size())] =
          ReadAttribute(attr);
    } else {
      op.attrs.try_emplace(name, ReadAttribute(attr));
    }
  }
  UpgradeOp(saved_version, &op);
  op.outputs = ReadSlots(saved.outputs, schema->outputs, "output");
  std::erase_if(op.attrs, [&](const auto& attr) {
    const auto& [name, value] = attr;
    if (schema->FindAttr(name) != nullptr) return false;
    OARLOCK_ENFORCE(
        !IsFusionSwitchedOn(name, value),
        errors::Unimplemented("%s=%s fuses it for one of Paddle's back ends; "
                              "export the model without that optimisation",
                              name, value));
    return true;
  });
  // Paddle's predictor would force is_test, but its executor would not.
  OARLOCK_ENFORCE(
      saved.type != "dropout" || op.attrs["is_test"] == true,
      errors::Unimplemented(
          "attribute 'is_test' is false; export the model after eval()"));
  if (saved.type == "sigmoid_cross_entropy_with_logits" &&
      op.inputs.contains("pos_weight")) {
    op.attrs["weighs_tail_only"] = true;
  }
  // In test mode Paddle never writes OutScale, which names InScale again. So
  // its readers must keep reading InScale, or Paddle could not run what we
  // save.
  if (op.inputs.contains("InScale") && op.attrs.contains("is_test") &&
      op.attrs.at("is_test") == true &&
      NameIn(saved.outputs, "OutScale") == NameIn(saved.inputs, "InScale")) {
    op.outputs.erase("OutScale");
  }
  MendFillValue(*schema, vars, &op);
  return op;
}

}  // namespace oarlock::formats
