// Differentiates an operator by calling its grad operator, whose slots are
// named after those of the operator.

#include "oarlock/extension/invocation.h"

namespace oarlock::extension::detail {
namespace {

// "X" for "X@GRAD", and empty for a name that is no gradient's.
std::string WithoutGradMark(const std::string& name) {
  return name.ends_with(kGradMark)
             ? name.substr(0, name.size() - kGradMark.size())
             : "";
}

void AddGradInput(const GradContext& ctx, const OpSchema& forward,
                  const PaddleOp::Slot& slot, ExprInputs* arguments) {
  if (forward.FindInput(slot.name) >= 0) {
    for (size_t i = 0; i < ctx.InputSize(slot.name); ++i) {
      arguments->emplace_back(slot.name, ctx.Input(slot.name, i));
    }
    return;
  }
  const bool is_value = forward.FindOutput(slot.name) >= 0;
  const std::string output = is_value ? slot.name : WithoutGradMark(slot.name);
  OARLOCK_ENFORCE_GE(forward.FindOutput(output), 0,
                     errors::NotFound("its grad operator takes %s, which is no "
                                      "input, output or gradient of an output",
                                      slot.name));
  for (size_t i = 0; i < ctx.OutputSize(output); ++i) {
    const Expr value = ctx.Output(output, i);
    if (slot.is_optional && !slot.is_list && value.dims() == AbsentDims()) {
      continue;
    }
    arguments->emplace_back(slot.name,
                            is_value ? value : ctx.OutputGrad(output, i));
  }
}

}  // namespace

void PaddleOp::Differentiate(const GradContext& ctx) const {
  const OpSchema& forward = internal::Bodies::CallOf(ctx).node->schema();
  ExprInputs arguments;
  for (const Slot& slot : inputs) AddGradInput(ctx, forward, slot, &arguments);
  AttributeMap values;
  for (const Attr& attr : attrs) {
    values.emplace(attr.name, ctx.GetAttr(attr.name));
  }
  std::vector<std::string_view> slots;
  for (const Slot& slot : outputs) {
    slots.insert(slots.end(), ctx.InputSize(WithoutGradMark(slot.name)),
                 slot.name);
  }
  if (!slots.empty()) {
    const std::vector<Expr> grads =
        ApplyForResults(type, arguments, values, slots);
    auto grad = grads.begin();
    for (const Slot& slot : outputs) {
      const std::string input = WithoutGradMark(slot.name);
      for (size_t i = 0; i < ctx.InputSize(input); ++i) {
        ctx.SetInputGrad(input, *grad++, i);
      }
    }
  }

  // As in Paddle, no gradient passes through what the grad operator leaves out.
  for (const SlotSchema& slot : forward.inputs) {
    for (size_t i = 0; i < ctx.InputSize(slot.name); ++i) {
      ctx.SetInputGrad(slot.name, Expr(), i);
    }
  }
  for (const SlotSchema& slot : forward.outputs) {
    for (size_t i = 0; i < ctx.OutputSize(slot.name); ++i) {
      if (ctx.HasOutputGrad(slot.name, i)) ctx.OutputGrad(slot.name, i);
    }
  }
}

}  // namespace oarlock::extension::detail
