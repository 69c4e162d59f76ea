#ifndef OARLOCK_OPERATORS_COMMON_GRADIENTS_H_
#define OARLOCK_OPERATORS_COMMON_GRADIENTS_H_

// What the built-in grad makers share.

#include <functional>
#include <initializer_list>
#include <string_view>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/autodiff/gradient.h"  // IWYU pragma: export

namespace oarlock {

// NOLINTBEGIN(misc-unused-using-decls)
using internal::CastTo;
using internal::FullLike;
using internal::StartingAt;
using internal::Unsqueeze;
// NOLINTEND(misc-unused-using-decls)

// `value` where `test` is positive, and elsewhere 0, even if `value` is NaN.
Expr WherePositive(const Expr& test, const Expr& value);
// `otherwise` must be finite.
Expr IfPositive(const Expr& test, const Expr& value, const Expr& otherwise);
// `value` where `x` is strictly between the bounds, and elsewhere 0.
Expr Within(const Expr& x, double low, double high, const Expr& value);
// 1 where a comparison, such as "equal", holds, and elsewhere 0.
Expr Holds(std::string_view comparison, const Expr& x, const Expr& y);

// The reduced axis stays, with size 1.
Expr SumAlong(const Expr& x, int axis);
// The mean of the elements that SumLike() would add up.
Expr MeanLike(const Expr& x, const Expr& like);
// How many elements `whole` has for each of `part`, in the dtype of `whole`.
Expr CountRatio(const Expr& whole, const Expr& part);
// Flattens `x` to a matrix whose rows are its first `axes` axes.
Expr AsMatrix(const Expr& x, int axes);
Expr AsVector(const Expr& x);

// Calls the operator again, with those inputs and attributes changed.
Expr ApplyAgain(const GradContext& ctx, const ExprInputs& inputs,
                const AttributeMap& attrs = {});

// The gradient of an operator that only moves elements. Each element of its
// first output, `output`, must come from the `moved` inputs or be a constant
// that `attrs` makes zero. Running it on positions shows where each came from.
void FollowElements(const GradContext& ctx,
                    std::initializer_list<std::string_view> moved,
                    std::string_view output, const AttributeMap& attrs = {});

// Gives an input of one element the sum of what `make_terms` returns.
void SetSummedGrad(const GradContext& ctx, std::string_view slot,
                   const std::function<Expr()>& make_terms);

// 0, 1, 2 and so on, in the dtype and the shape of the 1-D `like`.
Expr PositionsLike(const Expr& like);

// Complete grad makers, for operators with input X and output Out.
void MovingGradient(const GradContext& ctx);
void ReshapingGradient(const GradContext& ctx);
// For an operator that is its own transpose.
void SymmetricGradient(const GradContext& ctx);

// For (x - mean) / sqrt(variance + epsilon), where the moments have the shape
// of `moments` and `grad` is that of the result.
struct Standardization {
  Standardization(const Expr& x, const Expr& moments, double epsilon);
  Expr InputGrad(const Expr& grad) const;
  // Adds to `x_grad` what has reached the operator's outputs of the mean, and
  // of the variance or else the inverse deviation.
  Expr WithMomentGrads(Expr x_grad, const GradContext& ctx,
                       std::string_view mean_slot,
                       std::string_view variance_slot,
                       bool is_inverse_deviation) const;

  Expr mean;
  Expr inverse_deviation;
  Expr result;
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_GRADIENTS_H_
