#include "oarlock/formats/paddle/arrays.h"

#include <algorithm>
#include <utility>

#include "oarlock/formats/import/unsupported.h"
#include "oarlock/formats/paddle/attributes.h"

namespace oarlock::formats {

namespace {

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
  return {"fill_constant",
          {},
          {{"Out", {name}}},
          {{"shape", 0}, {"dtype", DataType::kUInt8}}};
}

}  // namespace oarlock::formats
