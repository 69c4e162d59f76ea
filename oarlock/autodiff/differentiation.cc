#include "oarlock/autodiff/differentiation.h"

namespace oarlock {

namespace internal {

bool CarriesGradient(const SlotSchema& slot, DataType dtype) {
  return kFloatTypes.contains(dtype) && slot.has_gradient &&
         slot.use != InputUse::kShapeOnly;
}

Expr AddGradients(const Expr& a, const Expr& b) {
  if (!a || !b) return a ? a : b;
  return a + b;
}

void Differentiation::Run(const Node& node, std::span<Argument> arguments) {
  try {
    Differentiation(node, arguments).Make();
  } catch (...) {
    RethrowIn(node.origin + ": the gradient of " + node.op->type);
  }
}

void Differentiation::Make() {
  OARLOCK_ENFORCE(node_.op->gradient.make,
                  errors::Unimplemented(
                      "the operator has no grad maker; give it one with "
                      "REGISTER_OP_GRADIENT, or stop the gradient after it"));
  OpCall call(node_, CPUPlace(),
              [](ValueId /*id*/) -> Tensor* { return nullptr; });
  ForEachArgument(node_, [&](const SlotSchema& slot, int i) {
    call.tensors[i] = &ExprState::Of(arguments_[i].value).tensor;
    OARLOCK_ENFORCE(
        call.tensors[i]->dims().has_rank(),
        errors::Unimplemented(
            "the rank of %s is not known; declare the sizes that it depends on",
            slot.name));
  });
  node_.op->gradient.make(GradContext(call, this));
  ForEachArgument(node_, [&](const SlotSchema& slot, int i) {
    OARLOCK_ENFORCE(
        !arguments_[i].is_due || slot.use != InputUse::kDecidesShape,
        errors::Unimplemented("input %s, which decides a shape, has none; stop "
                              "the gradient before it",
                              slot.name));
    OARLOCK_ENFORCE(
        !arguments_[i].is_due,
        errors::PreconditionNotMet("its grad maker does not %s %s; if that has "
                                   "none, declare it with NoGradient()",
                                   i < std::ssize(node_.Inputs())
                                       ? "set the gradient of input"
                                       : "read the gradient of output",
                                   slot.name));
  });
}

Differentiation::Argument* Differentiation::Input(std::string_view slot,
                                                  size_t index) const {
  return Among(node_.Input(node_.schema().GetInput(slot)), index);
}

Differentiation::Argument* Differentiation::Output(std::string_view slot,
                                                   size_t index) const {
  return Among(node_.Output(node_.schema().GetOutput(slot)), index);
}

Differentiation::Argument* Differentiation::Among(
    std::span<const ValueId> values, size_t index) const {
  if (index >= values.size()) return nullptr;
  return &arguments_[&values[index] - node_.arguments.data()];
}

}  // namespace internal

Expr GradContext::Input(std::string_view slot, size_t index) const {
  const auto* input = state_->Input(slot, index);
  return input == nullptr ? Expr() : internal::Widened(input->value);
}

Expr GradContext::Output(std::string_view slot, size_t index) const {
  const auto* output = state_->Output(slot, index);
  return output == nullptr ? Expr() : internal::Widened(output->value);
}

ExprInputs GradContext::Inputs() const {
  ExprInputs inputs;
  call().node->ForEachInput([&](const SlotSchema& slot, ValueId /*id*/) {
    inputs.emplace_back(
        slot.name, internal::Widened(state_->arguments_[inputs.size()].value));
  });
  return inputs;
}

const AttributeMap& GradContext::Attrs() const { return call().node->attrs; }

bool GradContext::HasOutputGrad(std::string_view slot, size_t index) const {
  const auto* output = state_->Output(slot, index);
  return output != nullptr && output->grad;
}

Expr GradContext::OutputGrad(std::string_view slot, size_t index) const {
  auto* output = state_->Output(slot, index);
  OARLOCK_ENFORCE_NOT_NULL(
      output, errors::NotFound("output %s has no tensor %d", slot, index));
  output->is_due = false;
  return internal::Widened(output->grad ? output->grad
                                        : internal::FullLike(output->value, 0));
}

bool GradContext::NeedsGrad(std::string_view slot, size_t index) const {
  const auto* input = state_->Input(slot, index);
  return input != nullptr && input->is_due;
}

void GradContext::SetInputGrad(std::string_view slot, const Expr& grad,
                               size_t index) const {
  if (!NeedsGrad(slot, index)) return;
  auto& input = *state_->Input(slot, index);
  input.is_due = false;
  if (!grad) return;
  const DDim& dims = input.value.dims();
  OARLOCK_ENFORCE(
      Compatible(grad.dims(), dims),
      errors::PreconditionNotMet("input %s has shape %s, but its gradient %s",
                                 slot, dims, grad.dims()));
  input.grad = internal::CastTo(
      grad.dims().has_rank()
          ? grad
          : Apply("ensure_rank", grad, {{"rank", dims.size()}}),
      input.value.dtype());
}

}  // namespace oarlock
