#include "oarlock/framework/op_proto_maker.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "oarlock/framework/registry/op_schema.h"

namespace oarlock {
namespace {

// Comments are often raw strings, with their own line breaks around them.
std::string Trimmed(std::string_view comment) {
  std::string text(comment);
  absl::StripAsciiWhitespace(&text);
  return text;
}

}  // namespace

SlotBuilder& SlotBuilder::AsDispensable() {
  slot_->dispensable = true;
  return *this;
}

SlotBuilder& SlotBuilder::AsDuplicable() {
  slot_->duplicable = true;
  return *this;
}

SlotBuilder& SlotBuilder::AsIntermediate() {
  slot_->intermediate = true;
  return *this;
}

SlotBuilder& SlotBuilder::OfType(std::string_view type_var) {
  slot_->type_var = type_var;
  return *this;
}

SlotBuilder& SlotBuilder::OfType(DataTypeSet dtypes) {
  slot_->dtypes = dtypes;
  return *this;
}

SlotBuilder& SlotBuilder::AsContainer() {
  slot_->takes_tensors = false;
  return OrContainer();
}

SlotBuilder& SlotBuilder::OrContainer() {
  slot_->takes_containers = true;
  return *this;
}

SlotBuilder& SlotBuilder::ShapeOnly() {
  slot_->use = InputUse::kShapeOnly;
  return *this;
}

SlotBuilder& SlotBuilder::InAnyLayout() {
  slot_->takes_any_layout = true;
  return *this;
}

SlotBuilder& SlotBuilder::Updates(std::string_view input) {
  slot_->updates = input;
  return *this;
}

SlotBuilder& SlotBuilder::NoGradient() {
  slot_->has_gradient = false;
  return *this;
}

SlotBuilder& SlotBuilder::OnHost() {
  if (slot_->use != InputUse::kDecidesShape) slot_->use = InputUse::kOnHost;
  return *this;
}

SlotBuilder& SlotBuilder::DecidesShape() {
  slot_->use = InputUse::kDecidesShape;
  return *this;
}

namespace internal {

void SetAttrDefault(AttrSchema* attr, const Attribute& value) {
  attr->model = value;
  attr->has_default = true;
}

void AddAttrChecker(AttrSchema* attr,
                    std::function<void(const Attribute&)> checker) {
  attr->checkers.push_back(std::move(checker));
}

void RequireAttrBound(AttrSchema* attr, Scalar bound, bool may_equal) {
  AddAttrChecker(attr, [bound, may_equal](const Attribute& value) {
    const Attribute list = value.ConvertedLike(std::vector<double>());
    const auto least = bound.To<double>();
    for (const double item : list.Get<std::vector<double>>()) {
      OARLOCK_ENFORCE(item > least || (may_equal && item == least),
                      errors::InvalidArgument("must be %s %s, got %s",
                                              may_equal ? "at least" : "above",
                                              bound, value));
    }
  });
}

void RequireAttrOneOf(AttrSchema* attr, std::vector<Attribute> choices) {
  attr->choices = choices;
  AddAttrChecker(attr, [choices = std::move(choices)](const Attribute& value) {
    OARLOCK_ENFORCE(
        std::ranges::find(choices, value) != choices.end(),
        errors::InvalidArgument(
            "must be one of %s, got %s",
            absl::StrJoin(choices, ", ", absl::StreamFormatter()), value));
  });
}

}  // namespace internal

DtypeAttrBuilder& DtypeAttrBuilder::SetDefault(DataType dtype) {
  internal::SetAttrDefault(attr_, dtype);
  return *this;
}

DtypeAttrBuilder& DtypeAttrBuilder::InheritsFrom(std::string_view input) {
  attr_->inherits_from = input;
  return attr_->has_default ? *this : SetDefault(DataType::kUndefined);
}

void OpProtoAndCheckerMaker::AddTypeVar(std::string_view name,
                                        DataTypeSet allowed) {
  schema_->type_vars.push_back({std::string(name), allowed});
}

void OpProtoAndCheckerMaker::RefuseTypes(DataTypeSet dtypes,
                                         std::string_view reason) {
  schema_->refusals.push_back({dtypes, Trimmed(reason)});
}

SlotBuilder OpProtoAndCheckerMaker::AddInput(std::string_view name,
                                             std::string_view comment) {
  schema_->inputs.push_back({std::string(name), Trimmed(comment)});
  return SlotBuilder(&schema_->inputs.back());
}

SlotBuilder OpProtoAndCheckerMaker::AddOutput(std::string_view name,
                                              std::string_view comment) {
  schema_->outputs.push_back({std::string(name), Trimmed(comment)});
  return SlotBuilder(&schema_->outputs.back());
}

DtypeAttrBuilder OpProtoAndCheckerMaker::AddDtypeAttr(
    std::string_view name, std::string_view type_var,
    std::string_view comment) {
  AttrSchema* attr = DeclareAttr(name, comment, 0);
  attr->type_var = type_var;
  return DtypeAttrBuilder(attr);
}

void OpProtoAndCheckerMaker::AddComment(std::string_view comment) {
  schema_->comment = Trimmed(comment);
}

void OpProtoAndCheckerMaker::MarkRandom() { schema_->is_random = true; }

void OpProtoAndCheckerMaker::MarkSurrogateGradient(std::string_view only_if) {
  schema_->has_surrogate_gradient = true;
  schema_->surrogate_only_if = only_if;
}

void OpProtoAndCheckerMaker::AddSample(const std::vector<SampleInput>& inputs,
                                       const AttributeMap& attrs) {
  schema_->samples.push_back({inputs, attrs});
}

AttrSchema* OpProtoAndCheckerMaker::DeclareAttr(std::string_view name,
                                                std::string_view comment,
                                                const Attribute& model) {
  schema_->attrs.push_back({std::string(name), Trimmed(comment), model});
  return &schema_->attrs.back();
}

}  // namespace oarlock
