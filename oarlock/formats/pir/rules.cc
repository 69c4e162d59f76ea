#include "oarlock/formats/pir/rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats::pir {

namespace {

constexpr int64_t kMostConstants = 1024;

std::map<std::string, Rule>& Rules() {
  static auto* const rules = new std::map<std::string, Rule>;
  return *rules;
}

// Nullopt if the attribute cannot hold the numbers.
std::optional<Attribute> AsAttribute(const std::vector<Scalar>& numbers,
                                     const Attribute& model) {
  const bool is_list = model.TypeName().ends_with("[]");
  if (!is_list && numbers.size() != 1) return std::nullopt;
  try {
    return (is_list ? Attribute(numbers) : Attribute(numbers[0]))
        .ConvertedLike(model);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool AddRule(const std::string& name, Rule rule) {
  const auto [entry, is_new] = Rules().emplace(name, std::move(rule));
  if (!is_new) {
    entry->second = [](Translation& /*op*/) {
      throw errors::PreconditionNotMet("it has two rules");
    };
  }
  return true;
}

bool AddMappings(const std::vector<Mapping>& mappings) {
  for (const Mapping& mapping : mappings) {
    AddRule(mapping.name, [mapping](Translation& op) { op.Map(mapping); });
  }
  return true;
}

const Rule* FindRule(const std::string& name) {
  auto rule = Rules().find(name);
  if (rule == Rules().end() && name.ends_with('_')) {
    rule = Rules().find(name.substr(0, name.size() - 1));
  }
  return rule == Rules().end() ? nullptr : &rule->second;
}

Translation::Translation(const Operation& op, std::vector<Argument> operands)
    : op_(op),
      operands_(std::move(operands)),
      // These are for debugging and training, and do not affect results.
      read_{"struct_name", "op_callstack", "origin_id", "stop_gradient",
            "persistable", "trainable", "op_role", "chunk_id",
            // Quantisation tools leave these notes on ordinary operators.
            "out_threshold", "Input_scale", "X_scale", "with_quant_attr",
            "skip_quant", "quantization_type", "activation_bits",
            "weight_bits"},
      results_(op.results.size()) {
  if (!op.unreadable.empty()) Refuse(op.unreadable);
}

const Expr& Translation::In(size_t index) const {
  OARLOCK_ENFORCE(Optional(index),
                  errors::InvalidArgument("operand %d is required", index));
  return operands_[index].tensors.front();
}

Expr Translation::Optional(size_t index) const {
  OARLOCK_ENFORCE(!IsList(index),
                  Refusal(absl::StrCat("a list as operand ", index)));
  const Exprs list = List(index);
  return list.empty() ? Expr() : list.front();
}

Exprs Translation::List(size_t index) const {
  return index < operands_.size() ? operands_[index].tensors : Exprs();
}

std::optional<std::vector<Scalar>> Translation::Constants(size_t index) const {
  std::vector<Scalar> numbers;
  for (const Expr& operand : List(index)) {
    const Tensor* contents = Contents(operand);
    if (contents == nullptr || contents->numel() > kMostConstants) {
      return std::nullopt;
    }
    for (int64_t i = 0; i < contents->numel(); ++i) {
      numbers.push_back(contents->at(i));
    }
  }
  return numbers;
}

Expr Translation::Ints(size_t index) const {
  Exprs parts = List(index);
  if (parts.empty()) return Expr(Tensor(DataType::kInt64, {0}));
  for (Expr& part : parts) {
    part = CastTo(part, DataType::kInt64);
    if (part.dims().size() != 1) part = Reshape(part, {-1});
  }
  return parts.size() == 1 ? parts.front() : Concat(parts);
}

Attribute Translation::Read(const std::string& name, const Attribute& model) {
  OARLOCK_ENFORCE(Has(name),
                  errors::NotFound("attribute '%s' is required", name));
  Ignore(name);
  return op_.attrs.at(name).ConvertedLike(model);
}

AttributeMap Translation::TakeAttrs() {
  AttributeMap unread;
  for (const auto& [name, value] : op_.attrs) {
    if (read_.insert(name).second) unread.emplace(name, value);
  }
  return unread;
}

const Result& Translation::Declared(size_t index) const {
  OARLOCK_ENFORCE_LT(index, op_.results.size(),
                     errors::InvalidArgument("it has no result %d", index));
  return op_.results[index];
}

const DDim& Translation::StatedDims(size_t index) const {
  In(index);
  return operands_[index].stated_dims;
}

void Translation::Set(size_t index, const Exprs& list) {
  if (index < results_.size()) results_[index] = list;
}

void Translation::Place(size_t index, const std::string& choices,
                        const OpSchema& schema, ExprInputs* inputs,
                        AttributeMap* attrs) const {
  std::string_view chosen;
  for (const absl::string_view choice : absl::StrSplit(choices, '|')) {
    const std::string name(choice);
    if (const AttrSchema* attr = schema.FindAttr(name)) {
      const auto numbers = Constants(index);
      if (auto value =
              numbers ? AsAttribute(*numbers, attr->model) : std::nullopt) {
        attrs->insert_or_assign(name, *std::move(value));
        return;
      }
      continue;
    }
    const SlotSchema& slot = schema.inputs[schema.GetInput(name)];
    if (slot.duplicable || !IsList(index)) chosen = slot.name;
    if (slot.duplicable == IsList(index)) break;
  }
  if (chosen.empty()) Refuse(choices + " that is computed in a run");
  for (const Expr& operand : operands_[index].tensors) {
    inputs->emplace_back(chosen, operand);
  }
}

Expr Translation::Map(const Mapping& mapping, AttributeMap attrs,
                      ExprInputs inputs) {
  const auto schema = GetOp(mapping.type)->schema;
  for (auto& [name, value] : TakeAttrs()) {
    const auto renamed = std::ranges::find_if(
        mapping.renamed,
        [&, &old = name](const auto& pair) { return old == pair.first; });
    const std::string own =
        renamed == mapping.renamed.end() ? name : renamed->second;
    if (!own.empty()) attrs.try_emplace(own, std::move(value));
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (operands_[i].tensors.empty()) continue;
    if (i >= mapping.operands.size()) Refuse(absl::StrCat("operand ", i));
    if (*mapping.operands[i] != '\0') {
      Place(i, mapping.operands[i], *schema, &inputs, &attrs);
    }
  }

  std::vector<std::string> wanted(mapping.results.begin(),
                                  mapping.results.end());
  if (wanted.empty()) {
    for (const SlotSchema& slot : schema->outputs) wanted.push_back(slot.name);
  }
  std::vector<std::string_view> slots;
  std::vector<size_t> owners;
  for (size_t i = 0; i < std::min(wanted.size(), results_.size()); ++i) {
    if (wanted[i].empty()) continue;
    results_[i].clear();
    slots.insert(slots.end(), op_.results[i].types.size(), wanted[i]);
    owners.resize(slots.size(), i);
  }
  const Exprs made =
      Importer::Current().Call(mapping.type, inputs, attrs, slots);
  for (size_t i = 0; i < slots.size(); ++i) {
    results_[owners[i]].push_back(made[i]);
  }
  return made.front();
}

const std::vector<Exprs>& Translation::Finish() {
  for (const auto& [name, value] : TakeAttrs()) {
    Refuse(absl::StrCat(name, "=", value.ToString()));
  }
  return results_;
}

}  // namespace oarlock::formats::pir
