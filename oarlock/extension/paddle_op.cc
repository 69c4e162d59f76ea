// Reads a declaration, and declares it in turn to a maker.

#include "oarlock/extension/paddle_op.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "oarlock/extension/checks.h"

namespace oarlock::extension {

std::string Grad(const std::string& name) {
  return name + std::string(detail::kGradMark);
}
std::string Vec(const std::string& name) { return name + "@VECTOR"; }
std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
std::string New(const std::string& name) { return name + "@NEW"; }

namespace detail {
namespace {

PaddleOp::Slot ParseSlot(const std::string& text) {
  return {absl::StrReplaceAll(
              text, {{Vec(""), ""}, {Optional(""), ""}, {New(""), ""}}),
          absl::StrContains(text, Vec("")),
          absl::StrContains(text, Optional(""))};
}

PaddleOp::Attr ParseAttr(const std::string& text) {
  const std::map<std::string, Attribute> models = {
      {"bool", false},
      {"int", 0},
      {"int64_t", int64_t{0}},
      {"float", 0.0F},
      {"double", 0.0},
      {"std::string", ""},
      {"std::vector<bool>", std::vector<bool>()},
      {"std::vector<int>", std::vector<int>()},
      {"std::vector<int64_t>", std::vector<int64_t>()},
      {"std::vector<float>", std::vector<float>()},
      {"std::vector<double>", std::vector<double>()},
      {"std::vector<std::string>", std::vector<std::string>()}};
  const std::string packed = absl::StrReplaceAll(text, {{" ", ""}, {"\t", ""}});
  const size_t colon = packed.find(':');
  const auto model = colon == std::string::npos
                         ? models.end()
                         : models.find(packed.substr(colon + 1));
  OARLOCK_ENFORCE(
      colon > 0 && model != models.end(),
      errors::InvalidArgument(
          "attribute '%s' must read 'name: type', with bool, int, int64_t, "
          "float, double, std::string or a std::vector of one of those",
          text));
  return {packed.substr(0, colon), model->second};
}

int FindSlot(const std::vector<PaddleOp::Slot>& slots, std::string_view name) {
  const auto slot = std::ranges::find(slots, name, &PaddleOp::Slot::name);
  return slot == slots.end() ? -1 : static_cast<int>(slot - slots.begin());
}

void Refine(SlotBuilder builder, const PaddleOp::Slot& slot) {
  if (slot.is_list) builder.AsDuplicable();
  if (slot.is_optional) builder.AsDispensable();
}

}  // namespace

std::string TypeOf(const std::string& name, int order) {
  return order == 0 ? name : TypeOf(name, order - 1) + "_grad";
}

PaddleOp::PaddleOp(const Declaration& declaration)
    : type(TypeOf(declaration.name, declaration.order)),
      is_gradient(declaration.order > 0),
      kernel(declaration.kernel),
      infer_shape(declaration.infer_shape),
      infer_dtype(declaration.infer_dtype) {
  OARLOCK_ENFORCE(kernel != nullptr,
                  errors::InvalidArgument("it needs SetKernelFn()"));
  OARLOCK_ENFORCE(!declaration.outputs.empty(),
                  errors::InvalidArgument("it needs Outputs()"));
  for (const std::string& text : declaration.inputs) {
    inputs.push_back(ParseSlot(text));
  }
  for (const std::string& text : declaration.attrs) {
    attrs.push_back(ParseAttr(text));
  }
  for (const std::string& text : declaration.outputs) {
    Slot& output = outputs.emplace_back(ParseSlot(text));
    if (!is_gradient) continue;
    OARLOCK_ENFORCE(
        output.name.ends_with(kGradMark),
        errors::InvalidArgument("output %s must be the Grad() of an input",
                                output.name));
    output.gradient_of = FindSlot(
        inputs, output.name.substr(0, output.name.size() - kGradMark.size()));
  }
  for (const auto& [from, to] : declaration.in_place) {
    const int input = FindSlot(inputs, ParseSlot(from).name);
    const int output = FindSlot(outputs, ParseSlot(to).name);
    OARLOCK_ENFORCE(input >= 0 && output >= 0 &&
                        inputs[input].is_list == outputs[output].is_list,
                    errors::InvalidArgument(
                        "SetInplaceMap() pairs %s with %s, which must be an "
                        "input and an output, and both Vec() or neither",
                        from, to));
    outputs[output].updates = input;
    outputs[output].is_optional |= inputs[input].is_optional;
  }
}

void PaddleOp::Declare(OpProtoAndCheckerMaker& maker) const {
  for (const Slot& slot : inputs) Refine(maker.AddInput(slot.name, ""), slot);
  for (const Slot& slot : outputs) {
    const std::string updated =
        slot.updates < 0 ? "" : inputs[slot.updates].name;
    const std::string comment =
        updated.empty() ? "" : "Input " + updated + ", updated.";
    Refine(maker.AddOutput(slot.name, comment).Updates(updated), slot);
  }
  for (const Attr& attr : attrs) {
    std::visit([&]<typename T>(
                   const T& /*model*/) { maker.AddAttr<T>(attr.name, ""); },
               attr.model.value());
  }
  maker.AddComment("A custom operator in Paddle's interface.");
}

}  // namespace detail
}  // namespace oarlock::extension
