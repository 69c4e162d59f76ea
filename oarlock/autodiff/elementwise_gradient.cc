// What REGISTER_ELEMENTWISE_GRADIENT does around its expressions.

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/autodiff/gradient.h"

namespace oarlock::internal {
namespace {

constexpr std::array<std::string_view, 3> kOperandSlots = {"X", "Y", "Z"};

// Whether `other` could make the result larger than `dims`.
bool MayStretch(const DDim& other, const DDim& dims) {
  if (other.size() > dims.size()) return true;
  return !std::equal(
      other.begin(), other.end(), dims.end() - other.size(),
      [](Dim theirs, Dim own) { return theirs == 1 || own > 1; });
}

void MakeElementwise(std::span<const Partial> partials,
                     const GradContext& ctx) {
  MapValues values = {{}, {}, {}, ctx.Output("Out"), ctx.OutputGrad("Out")};
  const int rank = values.out.dims().size();
  const int axis =
      partials.size() == 2 && ctx.HasAttr("axis") ? ctx.Attr<int>("axis") : -1;
  const std::array operands = {&values.x, &values.y, &values.z};
  std::array<Expr, 3> given;
  for (size_t i = 0; i < given.size() && ctx.HasInput(kOperandSlots[i]); ++i) {
    given[i] = ctx.Input(kOperandSlots[i]);
    const bool is_placed = axis != -1 && given[i].dims().size() < rank;
    *operands[i] = is_placed ? StartingAt(given[i], axis, rank) : given[i];
  }
  for (size_t i = 0; i < partials.size(); ++i) {
    if (!ctx.NeedsGrad(kOperandSlots[i])) continue;
    const Expr& operand = *operands[i];
    Expr grad = partials[i](ctx, values);
    const auto stretches = [&](const Expr* other) {
      return other != &operand && *other &&
             MayStretch(other->dims(), operand.dims());
    };
    if (grad && std::ranges::any_of(operands, stretches)) {
      grad = SumLike(grad, operand);
    }
    if (grad && operand.dims().size() != given[i].dims().size()) {
      grad = ReshapeLike(grad, given[i]);
    }
    ctx.SetInputGrad(kOperandSlots[i], grad);
  }
}

}  // namespace

GradientFunction ElementwiseGradient(std::vector<Partial> partials) {
  return [partials = std::move(partials)](const GradContext& ctx) {
    MakeElementwise(partials, ctx);
  };
}

}  // namespace oarlock::internal
