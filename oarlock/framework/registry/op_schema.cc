#include "oarlock/framework/registry/op_schema.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "oarlock/platform/text.h"

namespace oarlock {
namespace {

template <typename T>
int IndexOf(const std::vector<T>& items, std::string_view name) {
  const auto item = std::ranges::find(items, name, &T::name);
  return item == items.end() ? -1 : static_cast<int>(item - items.begin());
}

template <typename T>
int CheckedIndexOf(const std::vector<T>& items, std::string_view name,
                   std::string_view kind) {
  const int index = IndexOf(items, name);
  if (index >= 0) return index;
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const T& item : items) names.push_back(item.name);
  std::string hint = DidYouMean(name, names);
  if (hint.empty() && !names.empty()) {
    hint = "; it has " + absl::StrJoin(names, ", ");
  }
  throw errors::NotFound("no %s '%s'%s", kind, name, hint);
}

// Inputs and attributes share one namespace in text programs.
void CheckDeclarations(const OpSchema& schema) {
  std::set<std::string_view> names;
  const auto check = [&](const auto& item) {
    OARLOCK_ENFORCE(names.insert(item.name).second,
                    errors::AlreadyExists("'%s' is declared twice", item.name));
    if (!item.type_var.empty()) {
      CheckedIndexOf(schema.type_vars, item.type_var, "type variable");
    }
  };
  std::ranges::for_each(schema.inputs, check);
  std::ranges::for_each(schema.attrs, check);
  names.clear();
  std::ranges::for_each(schema.outputs, check);
  for (const AttrSchema& attr : schema.attrs) {
    if (!attr.inherits_from.empty()) schema.GetInput(attr.inherits_from);
  }
  for (const OpSample& sample : schema.samples) {
    for (const SampleInput& input : sample.inputs) schema.GetInput(input.slot);
    for (const auto& [name, value] : sample.attrs) schema.GetAttr(name);
  }
}

}  // namespace

OpSchema OpSchema::From(OpProtoAndCheckerMaker& maker) {
  OpSchema schema;
  maker.schema_ = &schema;
  maker.Make();
  maker.schema_ = nullptr;
  CheckDeclarations(schema);
  return schema;
}

const AttrSchema* OpSchema::FindAttr(std::string_view name) const {
  const int index = IndexOf(attrs, name);
  return index < 0 ? nullptr : &attrs[index];
}

bool OpSchema::NeedsProgram() const {
  return required_bodies > 0 ||
         !std::ranges::all_of(inputs, &SlotSchema::takes_tensors) ||
         !std::ranges::all_of(outputs, &SlotSchema::takes_tensors);
}

int OpSchema::FindInput(std::string_view name) const {
  return IndexOf(inputs, name);
}

int OpSchema::FindOutput(std::string_view name) const {
  return IndexOf(outputs, name);
}

int OpSchema::FindTypeVar(std::string_view name) const {
  return IndexOf(type_vars, name);
}

const AttrSchema& OpSchema::GetAttr(std::string_view name) const {
  return attrs[CheckedIndexOf(attrs, name, "attribute")];
}

int OpSchema::GetInput(std::string_view name) const {
  return CheckedIndexOf(inputs, name, "input");
}

int OpSchema::GetOutput(std::string_view name) const {
  return CheckedIndexOf(outputs, name, "output");
}

AttributeMap OpSchema::CheckAttrs(const AttributeMap& given) const {
  for (const auto& [name, value] : given) GetAttr(name);
  AttributeMap checked;
  for (const AttrSchema& attr : attrs) {
    const auto found = given.find(attr.name);
    OARLOCK_ENFORCE(found != given.end() || attr.has_default,
                    errors::NotFound("attribute '%s' is required", attr.name));
    try {
      Attribute value = found == given.end()
                            ? attr.model
                            : found->second.ConvertedLike(attr.model);
      for (const auto& check : attr.checkers) check(value);
      checked.emplace(attr.name, std::move(value));
    } catch (const Error& error) {
      throw error.In("attribute '" + attr.name + "'");
    }
  }
  return checked;
}

}  // namespace oarlock
