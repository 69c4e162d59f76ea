#ifndef OARLOCK_AUTODIFF_GRADIENT_H_
#define OARLOCK_AUTODIFF_GRADIENT_H_

// How an operator is differentiated. A grad maker calls other operators, so one
// serves programs and eager calls, on any device:
//
//   class Grad : public oarlock::GradOpMaker {
//    public:
//     void Make(const oarlock::GradContext& ctx) const override {
//       const float factor = ctx.Attr<float>("factor");
//       ctx.SetInputGrad("X", ctx.OutputGrad("Out") * factor);
//     }
//   };
//   REGISTER_OPERATOR(my_scale, Op, Maker, Grad);

#include <concepts>
#include <cstddef>
#include <string_view>
#include <vector>

#include "oarlock/autodiff/expr.h"          // IWYU pragma: export
#include "oarlock/framework/op_registry.h"  // IWYU pragma: export

// Gives a gradient to an operator that is registered elsewhere. The second
// argument is a function of a `const GradContext&`.
#define REGISTER_OP_GRADIENT(op_type, ...) \
  OARLOCK_INTERNAL_REGISTER(               \
      AddGradient(#op_type, __VA_ARGS__, OARLOCK_INTERNAL_HERE))

// For an elementwise operator: the gradient of each operand in turn, as an
// expression in x, y, z, out, grad (that of out) and ctx. Expr() is zero.
// Broadcasting is undone afterwards.
//
//   REGISTER_ELEMENTWISE_GRADIENT(elementwise_mul, grad * y, grad * x);
#define REGISTER_ELEMENTWISE_GRADIENT(op_type, of_x, ...)                 \
  REGISTER_OP_GRADIENT(                                                   \
      op_type,                                                            \
      ::oarlock::internal::ElementwiseGradient({OARLOCK_INTERNAL_PARTIAL( \
          of_x) __VA_OPT__(, OARLOCK_INTERNAL_PARTIALS(__VA_ARGS__))}))

#define OARLOCK_INTERNAL_PARTIALS(of_y, ...) \
  OARLOCK_INTERNAL_PARTIAL(of_y)             \
  __VA_OPT__(, OARLOCK_INTERNAL_PARTIAL(__VA_ARGS__))
#define OARLOCK_INTERNAL_PARTIAL(expression)                            \
  []([[maybe_unused]] const ::oarlock::GradContext& ctx,                \
     const ::oarlock::internal::MapValues& values) -> ::oarlock::Expr { \
    [[maybe_unused]] const auto& [x, y, z, out, grad] = values;         \
    return expression;                                                  \
  }

namespace oarlock {

namespace internal {
class Differentiation;
}  // namespace internal

// One use of an operator. All its tensors have a known rank, and float16 and
// bfloat16 arrive as float32. `index` counts within a slot that holds a list.
//
// It is an error to leave a gradient that is needed unset, or to overlook one
// that has reached an output. Slots that have none say NoGradient().
class GradContext : public OpContext {
 public:
  // Nothing, for a slot that is left out. Every optional output is there.
  Expr Input(std::string_view slot, size_t index = 0) const;
  Expr Output(std::string_view slot, size_t index = 0) const;

  // The operator's own arguments, to call it again.
  ExprInputs Inputs() const;
  const AttributeMap& Attrs() const;

  bool HasOutputGrad(std::string_view slot, size_t index = 0) const;
  // Zeros, unless HasOutputGrad().
  Expr OutputGrad(std::string_view slot, size_t index = 0) const;

  bool NeedsGrad(std::string_view slot, size_t index = 0) const;
  // `grad` has the input's shape. Nothing stands for zeros.
  void SetInputGrad(std::string_view slot, const Expr& grad,
                    size_t index = 0) const;
  // Calls `make_grad` only if NeedsGrad().
  template <std::invocable Function>
  void SetInputGrad(std::string_view slot, const Function& make_grad,
                    size_t index = 0) const {
    if (NeedsGrad(slot, index)) SetInputGrad(slot, make_grad(), index);
  }

 private:
  friend class internal::Differentiation;

  GradContext(const OpCall& call, internal::Differentiation* state)
      : OpContext(call), state_(state) {}

  internal::Differentiation* state_;
};

namespace internal {

struct MapValues {
  Expr x, y, z, out, grad;
};
using Partial = Expr (*)(const GradContext&, const MapValues&);
GradientFunction ElementwiseGradient(std::vector<Partial> partials);

}  // namespace internal

}  // namespace oarlock

#endif  // OARLOCK_AUTODIFF_GRADIENT_H_
