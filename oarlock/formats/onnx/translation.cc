#include "oarlock/formats/onnx/translation.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "oarlock/formats/import/ranks.h"
#include "oarlock/formats/protobuf/protobuf.h"

namespace oarlock::formats::onnx {

namespace {

using Type = wire::Attribute::Type;

std::map<std::string, Rule>& Rules() {
  static auto* const rules = new std::map<std::string, Rule>;
  return *rules;
}

}  // namespace

bool AddRule(const std::string& type, Rule rule) {
  const auto [entry, is_new] = Rules().emplace(type, std::move(rule));
  if (!is_new) {
    entry->second = [](Translation& /*node*/) {
      throw errors::PreconditionNotMet("it has two rules");
    };
  }
  return true;
}

const Rule* FindRule(const std::string& type) {
  const auto rule = Rules().find(type);
  return rule == Rules().end() ? nullptr : &rule->second;
}

Translation::Translation(const Surroundings& around, const wire::Node& node,
                         Attributes attrs, Exprs inputs)
    : around_(around),
      node_(node),
      attrs_(std::move(attrs)),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()) {}

const Expr& Translation::In(size_t index) const {
  OARLOCK_ENFORCE(Optional(index),
                  errors::InvalidArgument("input %d is required", index));
  return inputs_[index];
}

Expr Translation::Optional(size_t index) const {
  return index < inputs_.size() ? inputs_[index] : Expr();
}

bool Translation::Wants(size_t index) const {
  return index < outputs_.size() && !node_.outputs[index].empty();
}

void Translation::Set(size_t index, const Expr& value) {
  if (Wants(index)) outputs_[index] = value;
}

void Translation::SetAll(const Exprs& values) {
  for (size_t i = 0; i < values.size(); ++i) Set(i, values[i]);
}

const wire::Attribute* Translation::Find(std::string_view name, Type type,
                                         bool is_required) {
  const auto attr = attrs_.find(name);
  if (attr == attrs_.end()) {
    OARLOCK_ENFORCE(!is_required,
                    errors::NotFound("attribute '%s' is required", name));
    return nullptr;
  }
  OARLOCK_ENFORCE(
      attr->second->type == type,
      errors::InvalidArgument("attribute '%s' has the wrong type", name));
  Ignore(name);
  return attr->second;
}

int64_t Translation::Int(std::string_view name,
                         std::optional<int64_t> fallback) {
  const wire::Attribute* attr = Find(name, Type::kInt, !fallback);
  return attr != nullptr ? attr->integer : *fallback;
}

float Translation::Float(std::string_view name, std::optional<float> fallback) {
  const wire::Attribute* attr = Find(name, Type::kFloat, !fallback);
  return attr != nullptr ? attr->real : *fallback;
}

std::string Translation::String(std::string_view name,
                                std::optional<std::string> fallback) {
  const wire::Attribute* attr = Find(name, Type::kString, !fallback);
  return attr != nullptr ? std::string(attr->text) : *std::move(fallback);
}

std::string Translation::OneOf(std::string_view name,
                               const std::vector<std::string>& choices) {
  std::string value = String(name, choices.front());
  if (std::ranges::count(choices, value) == 0) {
    Refuse(std::string(name) + "=" + value);
  }
  return value;
}

DataType Translation::Dtype(std::string_view name,
                            std::optional<DataType> fallback) {
  return Has(name) || !fallback ? DataTypeOf(Int(name)) : *fallback;
}

Expr Translation::TensorAttr(std::string_view name) {
  return around_.AddStored(Find(name, Type::kTensor, true)->tensor);
}

VarDesc Translation::TypeAttr(std::string_view name) {
  const auto type =
      protobuf::Decode<wire::Type>(Find(name, Type::kType, true)->value_type);
  OARLOCK_ENFORCE(type,
                  errors::InvalidArgument("attribute '%s' is damaged", name));
  return ReadType({"", *type});
}

Int64s Translation::Ints(std::string_view name, Int64s fallback) {
  const wire::Attribute* attr = Find(name, Type::kInts, false);
  if (attr == nullptr) return fallback;
  return attr->integers;
}

std::vector<float> Translation::Floats(std::string_view name) {
  const wire::Attribute* attr = Find(name, Type::kFloats, false);
  return attr != nullptr ? attr->reals : std::vector<float>();
}

std::vector<std::string> Translation::Strings(std::string_view name) {
  const wire::Attribute* attr = Find(name, Type::kStrings, false);
  return attr != nullptr ? attr->texts : std::vector<std::string>();
}

AttributeMap Translation::AllAttrs() {
  AttributeMap all;
  for (const auto& [name, attr] : attrs_) {
    if (attr->type == Type::kInt) all[name] = Int(name);
    if (attr->type == Type::kFloat) all[name] = Float(name);
    if (attr->type == Type::kString) all[name] = String(name);
    if (attr->type == Type::kInts) all[name] = Ints(name);
    if (attr->type == Type::kFloats) all[name] = Floats(name);
    if (attr->type == Type::kStrings) all[name] = Strings(name);
  }
  return all;
}

Expr Translation::IntsOrInput(std::string_view name, size_t index) {
  return Has(name) ? IntList(Ints(name)) : Optional(index);
}

Exprs Translation::Inline(std::string_view name, const Exprs& arguments) {
  return around_.Inline(Find(name, Type::kGraph, true)->graph, arguments);
}

Expr Translation::As(const std::string& type, Exprs inputs) {
  return RunAs(type, std::move(inputs), {"result"}).front();
}

Exprs Translation::AllAs(const std::string& type, Exprs inputs) {
  return RunAs(type, std::move(inputs), node_.outputs);
}

Exprs Translation::RunAs(const std::string& type, Exprs inputs,
                         std::vector<std::string> outputs) {
  wire::Node node;
  node.type = type;
  node.outputs = std::move(outputs);
  Translation other(around_, node, attrs_, std::move(inputs));
  other.Run(Rules().at(type));
  read_.merge(other.read_);
  return other.outputs_;
}

void Translation::Run(const Rule& rule) {
  Expr unranked;
  try {
    return rule(*this);
  } catch (const UnknownRank& unknown) {
    // If the value is derived from an input, take any input without a rank.
    auto input = std::ranges::find(inputs_, unknown.id(), IdOf);
    if (input == inputs_.end()) {
      input = std::ranges::find_if(
          inputs_, [](const Expr& in) { return in && !in.dims().has_rank(); });
    }
    if (input == inputs_.end()) throw;
    unranked = *input;
  }
  RunForEachRank(rule, unranked);
}

void Translation::RunForEachRank(const Rule& rule, const Expr& input) {
  const Exprs results = ForEachRank(input, [&](const Expr& ranked) {
    const absl::Cleanup restore = [this, given = inputs_] { inputs_ = given; };
    for (Expr& in : inputs_) {
      if (IdOf(in) == IdOf(input)) in = ranked;
    }
    outputs_.assign(outputs_.size(), Expr());
    Run(rule);
    return WantedOutputs();
  });
  for (size_t i = 0, next = 0; i < outputs_.size(); ++i) {
    if (Wants(i)) outputs_[i] = results[next++];
  }
}

Exprs Translation::WantedOutputs() const {
  Exprs wanted;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!Wants(i)) continue;
    if (!outputs_[i]) Refuse(absl::StrCat("output ", i));
    wanted.push_back(outputs_[i]);
  }
  return wanted;
}

const Exprs& Translation::Finish() const {
  for (const auto& [name, attr] : attrs_) {
    if (!read_.contains(name)) Refuse("attribute '" + name + "'");
  }
  WantedOutputs();
  return outputs_;
}

}  // namespace oarlock::formats::onnx
