// What a maker has declared.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_OP_SCHEMA_H_
#define OARLOCK_FRAMEWORK_REGISTRY_OP_SCHEMA_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/framework/attribute.h"
#include "oarlock/framework/op_proto_maker.h"
#include "oarlock/platform/data_type.h"

namespace oarlock {

enum class InputUse : uint8_t { kData, kShapeOnly, kOnHost, kDecidesShape };

struct SlotSchema {
  std::string name = {};
  std::string comment = {};
  bool dispensable = false;
  bool duplicable = false;
  bool intermediate = false;
  bool has_gradient = true;
  bool takes_tensors = true;
  bool takes_containers = false;
  bool takes_any_layout = false;
  InputUse use = InputUse::kData;
  // Empty unless a type variable gives its dtype.
  std::string type_var = {};
  DataTypeSet dtypes = kEveryType;
  // For an output: the input that Paddle updates in place, if any.
  std::string updates = {};
};

struct AttrSchema {
  std::string name = {};
  std::string comment = {};
  // Has the attribute's type, and its default if there is one.
  Attribute model = {};
  bool has_default = false;
  std::vector<std::function<void(const Attribute&)>> checkers = {};
  // Empty unless these are the only values that it takes.
  std::vector<Attribute> choices = {};
  // For a dtype attribute: the variable it sets, and the input that -1 means.
  std::string type_var = {};
  std::string inherits_from = {};
};

struct TypeVarSchema {
  std::string name;
  DataTypeSet allowed;
};

// Dtypes that no wider kernel may serve.
struct RefusedTypes {
  DataTypeSet dtypes;
  std::string reason;
};

struct OpSample {
  std::vector<SampleInput> inputs = {};
  AttributeMap attrs = {};
};

struct OpSchema {
  // Runs `maker`, and throws if what it declares contradicts itself.
  static OpSchema From(OpProtoAndCheckerMaker& maker);

  // Null or -1 if there is none of that name.
  const AttrSchema* FindAttr(std::string_view name) const;
  int FindInput(std::string_view name) const;
  int FindOutput(std::string_view name) const;
  int FindTypeVar(std::string_view name) const;

  // These throw instead, suggesting the nearest name.
  const AttrSchema& GetAttr(std::string_view name) const;
  int GetInput(std::string_view name) const;
  int GetOutput(std::string_view name) const;

  // `given` in their declared types, checked, and with defaults for the rest.
  AttributeMap CheckAttrs(const AttributeMap& given) const;

  // Whether it needs a body or a container, which only a program can give it.
  bool NeedsProgram() const;

  std::string comment;
  std::vector<TypeVarSchema> type_vars;
  std::vector<RefusedTypes> refusals;
  std::vector<SlotSchema> inputs;
  std::vector<SlotSchema> outputs;
  std::vector<AttrSchema> attrs;
  std::vector<std::string> bodies;
  // Those after the first so many may be left out.
  size_t required_bodies = 0;
  std::vector<OpSample> samples;
  bool is_random = false;
  bool has_surrogate_gradient = false;
  // Unless empty, the attribute without which the gradient is the true one.
  std::string surrogate_only_if;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_OP_SCHEMA_H_
