// The gradients of the operators that reduce a set of axes.

#include <cmath>
#include <vector>

#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

// The operands of any reduction's gradient, however it gives its axes.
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

  // Applies reduction `type` along the same axes, and keeps them with size 1.
  Expr Reduce(std::string_view type, const Expr& operand) const {
    ExprInputs inputs = tensors_;
    inputs.emplace_back("X", operand);
    return Apply(type, inputs,
                 {{"dim", axes_}, {"reduce_all", is_all_}, {"keep_dim", true}});
  }

  // Elements that tie for the maximum or minimum share the gradient equally.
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

// Each element gets the product of the others. Dividing the result by the
// element would fail at a zero.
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

void ReduceSumGradient(const GradContext& ctx) {
  const ReductionUse use(ctx);
  const bool is_sum = ctx.Type() == "reduce_sum";
  const Expr grad = is_sum ? use.grad : use.grad / CountRatio(use.x, use.out);
  ctx.SetInputGrad("X", Apply("expand_as_v2", grad, use.x));
}

void ReduceExtremeGradient(const GradContext& ctx) {
  const ReductionUse use(ctx);
  ctx.SetInputGrad("X", use.GradOfExtreme(use.x));
}

REGISTER_OP_GRADIENT(reduce_sum, ReduceSumGradient);
REGISTER_OP_GRADIENT(reduce_mean, ReduceSumGradient);
REGISTER_OP_GRADIENT(mean, ReduceSumGradient);
REGISTER_OP_GRADIENT(reduce_max, ReduceExtremeGradient);
REGISTER_OP_GRADIENT(reduce_min, ReduceExtremeGradient);
REGISTER_OP_GRADIENT(reduce_amax, ReduceExtremeGradient);
REGISTER_OP_GRADIENT(reduce_amin, ReduceExtremeGradient);
REGISTER_OP_GRADIENT(reduce_prod, [](const GradContext& ctx) {
  ctx.SetInputGrad("X", GradOfProduct(ReductionUse(ctx)));
});
REGISTER_OP_GRADIENT(logsumexp, [](const GradContext& ctx) {
  const ReductionUse use(ctx);
  ctx.SetInputGrad("X", use.grad * Apply("exp", use.x - use.out));
});
REGISTER_OP_GRADIENT(frobenius_norm, [](const GradContext& ctx) {
  ctx.SetInputGrad("X", GradOfNorm(ReductionUse(ctx), 2));
});
REGISTER_OP_GRADIENT(p_norm, [](const GradContext& ctx) {
  ctx.SetInputGrad("X",
                   GradOfNorm(ReductionUse(ctx), ctx.Attr<float>("porder")));
});

REGISTER_OP_GRADIENT(sum_like, [](const GradContext& ctx) {
  ctx.SetInputGrad(
      "X", Apply("expand_as_v2", ctx.OutputGrad("Out"), ctx.Input("X")));
});

}  // namespace
}  // namespace oarlock
