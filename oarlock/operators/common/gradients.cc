#include "oarlock/operators/common/gradients.h"

#include <algorithm>

namespace oarlock {

Expr WherePositive(const Expr& test, const Expr& value) {
  return Apply("where_positive", test, value);
}

Expr IfPositive(const Expr& test, const Expr& value, const Expr& otherwise) {
  return WherePositive(test, value) +
         (otherwise - WherePositive(test, otherwise));
}

Expr Within(const Expr& x, double low, double high, const Expr& value) {
  return WherePositive(low == 0 ? x : x - low, WherePositive(high - x, value));
}

Expr Holds(std::string_view comparison, const Expr& x, const Expr& y) {
  return CastTo(Apply(comparison, x, y), x.dtype());
}

Expr SumAlong(const Expr& x, int axis) {
  return Apply("reduce_sum", x, {{"dim", axis}, {"keep_dim", true}});
}

Expr MeanLike(const Expr& x, const Expr& like) {
  return SumLike(x, like) / CountRatio(x, like);
}

Expr CountRatio(const Expr& whole, const Expr& part) {
  const auto count = [](const Expr& x) {
    return Apply("size", {{"Input", x}});
  };
  const Expr parts = count(part);
  return CastTo(
      count(whole) / Apply("elementwise_max", parts, NumberLike(parts, 1)),
      whole.dtype());
}

Expr AsMatrix(const Expr& x, int axes) {
  if (x.dims().size() == 2 && axes == 1) return x;
  return Apply("flatten", x, {{"axis", axes}});
}

Expr AsVector(const Expr& x) {
  return Apply("flatten_contiguous_range", x,
               {{"start_axis", 0}, {"stop_axis", -1}});
}

Expr ApplyAgain(const GradContext& ctx, const ExprInputs& inputs,
                const AttributeMap& attrs) {
  ExprInputs all_inputs = ctx.Inputs();
  std::erase_if(all_inputs, [&](const auto& input) {
    return std::ranges::count(inputs, input.first,
                              &ExprInputs::value_type::first) > 0;
  });
  all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
  AttributeMap all_attrs = attrs;
  all_attrs.insert(ctx.Attrs().begin(), ctx.Attrs().end());
  return Apply(ctx.Type(), all_inputs, all_attrs);
}

void FollowElements(const GradContext& ctx,
                    std::initializer_list<std::string_view> moved,
                    std::string_view output, const AttributeMap& attrs) {
  // Positions are float64, which is exact and which all these operators take.
  const auto fill = [](const Expr& like, int value) {
    return Apply("fill_any_like", like,
                 {{"value", value}, {"dtype", DataType::kFloat64}});
  };
  const Expr grad = AsVector(ctx.OutputGrad(output));
  for (const std::string_view slot : moved) {
    if (!ctx.NeedsGrad(slot)) continue;
    const Expr x = ctx.Input(slot);
    // Positions start at 1, which leaves 0 for whatever is not from `x`.
    ExprInputs inputs = {
        {slot,
         ReshapeLike(Apply("cumsum", fill(x, 1), {{"flatten", true}}), x)}};
    for (const std::string_view other : moved) {
      if (other != slot && ctx.HasInput(other)) {
        inputs.emplace_back(other, fill(ctx.Input(other), 0));
      }
    }
    const Expr sources =
        CastTo(AsVector(ApplyAgain(ctx, inputs, attrs)), DataType::kInt64);
    const Expr zeros =
        Apply("pad", AsVector(FullLike(x, 0)), {{"paddings", {1, 0}}});
    const Expr sums = Apply(
        "index_add", {{"X", zeros}, {"Index", sources}, {"AddValue", grad}});
    ctx.SetInputGrad(
        slot,
        ReshapeLike(
            Apply("slice", {{"Input", sums}},
                  {{"axes", 0}, {"starts", 1}, {"ends", Dim::kUnbounded}}),
            x));
  }
}

void SetSummedGrad(const GradContext& ctx, std::string_view slot,
                   const std::function<Expr()>& make_terms) {
  ctx.SetInputGrad(slot, [&] {
    return ReshapeLike(
        Apply("reduce_sum", make_terms(), {{"reduce_all", true}}),
        ctx.Input(slot));
  });
}

Expr PositionsLike(const Expr& like) {
  // float64 counts exactly.
  const Expr ones = Apply("fill_any_like", like,
                          {{"value", 1}, {"dtype", DataType::kFloat64}});
  return CastTo(Apply("cumsum", ones, {{"exclusive", true}}), like.dtype());
}

void MovingGradient(const GradContext& ctx) {
  FollowElements(ctx, {"X"}, "Out");
}

void ReshapingGradient(const GradContext& ctx) {
  ctx.SetInputGrad("X", ReshapeLike(ctx.OutputGrad("Out"), ctx.Input("X")));
}

void SymmetricGradient(const GradContext& ctx) {
  ctx.SetInputGrad("X", ApplyAgain(ctx, {{"X", ctx.OutputGrad("Out")}}));
}

Standardization::Standardization(const Expr& x, const Expr& moments,
                                 double epsilon)
    : mean(MeanLike(x, moments)) {
  const Expr centred = x - mean;
  inverse_deviation =
      Apply("rsqrt", MeanLike(centred * centred, mean) + epsilon);
  result = centred * inverse_deviation;
}

Expr Standardization::InputGrad(const Expr& grad) const {
  return (grad - MeanLike(grad, mean) -
          (result * MeanLike(grad * result, mean))) *
         inverse_deviation;
}

Expr Standardization::WithMomentGrads(Expr x_grad, const GradContext& ctx,
                                      std::string_view mean_slot,
                                      std::string_view variance_slot,
                                      bool is_inverse_deviation) const {
  const auto share_of = [&](std::string_view slot) {
    return ReshapeLike(ctx.OutputGrad(slot), mean) / CountRatio(result, mean);
  };
  if (ctx.HasOutputGrad(mean_slot)) x_grad = x_grad + share_of(mean_slot);
  if (!ctx.HasOutputGrad(variance_slot)) return x_grad;
  const Expr slope = is_inverse_deviation
                         ? -(inverse_deviation * inverse_deviation)
                         : 2 / inverse_deviation;
  return x_grad + (result * (slope * share_of(variance_slot)));
}

}  // namespace oarlock
