// The gradients of the operators that reduce a set of axes.

#include <cmath>
#include <vector>

#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

// One use of any of them, whichever way it spells its axes.
class ReductionUse {
 public:
  explicit ReductionUse(const GradContext& ctx) : x(ctx.Input("X")) {
    const auto is_set = [&](const char* name) {
      return ctx.HasAttr(name) && ctx.Attr<bool>(name);
    };
    is_all_ =
        ctx.Type() == "mean" || is_set("reduce_all") || is_set("asvector");
    if (!is_all_) {
      axes_ = ctx.GetAttr(ctx.HasAttr("dim") ? "dim" : "axis")
                  .ConvertedLike(axes_)
                  .Get<std::vector<int64_t>>();
      tensors_ = ctx.Inputs();
      tensors_.erase(tensors_.begin());
    }
    out = Kept(ctx.Output("Out"));
    grad = Kept(CastTo(ctx.OutputGrad("Out"), x.dtype()));
  }

  // Along the same axes, which stay.
  Expr Reduce(std::string_view type, const Expr& operand) const {
    ExprInputs inputs = tensors_;
    inputs.emplace_back("X", operand);
    return Apply(type, inputs,
                 {{"dim", axes_}, {"reduce_all", is_all_}, {"keep_dim", true}});
  }

  Expr Spread(const Expr& reduced) const {
    return Apply("expand_as_v2", reduced, x);
  }

  // Equal extremes share it.
  Expr GradOfExtreme(const Expr& operand) const {
    const Expr is_extreme = Holds("equal", operand, out);
    return is_extreme * (grad / Reduce("reduce_sum", is_extreme));
  }

  Expr x;
  // These broadcast against `x`.
  Expr out;
  Expr grad;

 private:
  Expr Kept(const Expr& result) const {
    if (result.dims().empty() || result.dims().size() == x.dims().size()) {
      return result;
    }
    return tensors_.empty() ? Unsqueeze(result, axes_)
                            : ReshapeLike(result, Reduce("reduce_sum", x));
  }

  bool is_all_;
  std::vector<int64_t> axes_;
  ExprInputs tensors_;
};

// The product of the others, which dividing would not give where one is zero.
Expr GradOfProduct(const ReductionUse& use) {
  const Expr& x = use.x;
  const Expr is_zero = Holds("equal", x, NumberLike(x, 0));
  const Expr zeros = x * is_zero;
  const Expr factors = x - zeros + is_zero;
  const Expr other_zeros = use.Reduce("reduce_sum", is_zero) - is_zero;
  // One zero among the others counts by its value, for the next derivative.
  const Expr with_zeros = Holds("equal", other_zeros, NumberLike(x, 0)) +
                          (Holds("equal", other_zeros, NumberLike(x, 1)) *
                           (use.Reduce("reduce_sum", zeros) - zeros));
  return use.grad * use.Reduce("reduce_prod", factors) / factors * with_zeros;
}

Expr GradOfNorm(const ReductionUse& use, float order) {
  if (order == 0) return {};
  if (order == 2) return use.x * WherePositive(use.out, use.grad / use.out);
  const Expr size = Apply("abs", use.x);
  const Expr sign = Apply("sign", use.x);
  if (std::isinf(order)) return sign * use.GradOfExtreme(size);
  const Expr slope =
      Apply("elementwise_pow", size / use.out, NumberLike(size, order - 1.0));
  return sign * use.grad * WherePositive(size, slope);
}

#define REGISTER_REDUCTION_GRADIENT(op_type, expression)     \
  REGISTER_OP_GRADIENT(op_type, [](const GradContext& ctx) { \
    const ReductionUse use(ctx);                             \
    ctx.SetInputGrad("X", expression);                       \
  })

REGISTER_REDUCTION_GRADIENT(reduce_sum, use.Spread(use.grad));
REGISTER_REDUCTION_GRADIENT(reduce_mean,
                            use.Spread(use.grad / CountRatio(use.x, use.out)));
REGISTER_REDUCTION_GRADIENT(mean,
                            use.Spread(use.grad / CountRatio(use.x, use.out)));
REGISTER_REDUCTION_GRADIENT(reduce_max, use.GradOfExtreme(use.x));
REGISTER_REDUCTION_GRADIENT(reduce_min, use.GradOfExtreme(use.x));
REGISTER_REDUCTION_GRADIENT(reduce_amax, use.GradOfExtreme(use.x));
REGISTER_REDUCTION_GRADIENT(reduce_amin, use.GradOfExtreme(use.x));
REGISTER_REDUCTION_GRADIENT(reduce_prod, GradOfProduct(use));
REGISTER_REDUCTION_GRADIENT(logsumexp,
                            (use.grad * Apply("exp", use.x - use.out)));
REGISTER_REDUCTION_GRADIENT(frobenius_norm, GradOfNorm(use, 2));
REGISTER_REDUCTION_GRADIENT(p_norm, GradOfNorm(use, ctx.Attr<float>("porder")));

REGISTER_OP_GRADIENT(sum_like, [](const GradContext& ctx) {
  ctx.SetInputGrad(
      "X", Apply("expand_as_v2", ctx.OutputGrad("Out"), ctx.Input("X")));
});

}  // namespace
}  // namespace oarlock
