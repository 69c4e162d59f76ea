// The arithmetic operators.

#include <type_traits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/simd/halves.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise/paddle_broadcast.h"

namespace oarlock {
namespace {

template <typename T>
T Divisor(T y) {
  OARLOCK_ENFORCE(!std::is_integral_v<T> || y != 0,
                  errors::InvalidArgument("integer division by zero"));
  return y;
}

// Runs float32 through a Highway loop.
template <auto kLoop, typename Functor>
struct Vectorized : PaddleBroadcast<Functor> {
  static void Loop(const float* x, const float* y, float* out, int64_t count) {
    kLoop(x, y, out, count);
  }
};

// Runs float16 and bfloat16 through one too.
template <auto kLoop, kernels::HalfOperation kOperation, typename Functor>
struct WithHalves : Vectorized<kLoop, Functor> {
  using Vectorized<kLoop, Functor>::Loop;

  template <typename Half>
    requires kIsSmallFloat<Half>
  static void Loop(const Half* x, const Half* y, Half* out, int64_t count) {
    kernels::CombineHalves(kOperation, x, y, out, count);
  }
};

// The functor for a call on x and y of a function in kernels/arithmetic.h.
#define OARLOCK_FORMULA(call) \
  decltype([](auto x, auto y) { return kernels::call; })

using Add = WithHalves<kernels::VectorAdd, kernels::HalfOperation::kAdd,
                       OARLOCK_FORMULA(Plus(x, y))>;
using Sub = WithHalves<kernels::VectorSub, kernels::HalfOperation::kSubtract,
                       OARLOCK_FORMULA(Minus(x, y))>;
using Mul = WithHalves<kernels::VectorMul, kernels::HalfOperation::kMultiply,
                       OARLOCK_FORMULA(Times(x, y))>;
using Div =
    Vectorized<kernels::VectorDiv, OARLOCK_FORMULA(Quotient(x, Divisor(y)))>;
using Max = Vectorized<kernels::VectorMax, OARLOCK_FORMULA(Greatest(x, y))>;
using Min = Vectorized<kernels::VectorMin, OARLOCK_FORMULA(Least(x, y))>;
using Mod = PaddleBroadcast<OARLOCK_FORMULA(Modulo(x, Divisor(y)))>;
using FloorDiv =
    PaddleBroadcast<OARLOCK_FORMULA(FlooredQuotient(x, Divisor(y)))>;
using Pow = PaddleBroadcast<OARLOCK_FORMULA(Raised(x, y))>;
using Abs = decltype([](auto x) { return kernels::Magnitude(x); });

// No wider dtype can stand in for uint64.
constexpr DataTypeSet kArithmeticTypes = kNumberTypes | kTypes<uint64_t>;

REGISTER_ELEMENTWISE_OP(abs, Abs, "The magnitude of X. Integers wrap.",
                        kFloatTypes | kIndexTypes | kTypes<uint64_t>);
REGISTER_OP_SOURCE(cuda, abs, "Magnitude(x)");

REGISTER_ELEMENTWISE_OP(elementwise_add, Add, "X + Y. Integers wrap.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_sub, Sub, "X - Y. Integers wrap.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_mul, Mul, "X * Y. Integers wrap.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(
    elementwise_div, Div,
    "X / Y. Integers round toward zero; dividing one by zero is an error.",
    kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_floordiv, FloorDiv,
                        "X / Y, rounded toward negative infinity.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_mod, Mod,
                        "The remainder of X / Y that has the sign of Y.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_max, Max,
                        "The greater of X and Y, or NaN if either is.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_min, Min,
                        "The lesser of X and Y, or NaN if either is.",
                        kArithmeticTypes);
REGISTER_ELEMENTWISE_OP(elementwise_pow, Pow, "X to the power of Y.",
                        kFloatTypes | kIndexTypes | kTypes<uint64_t>);

REGISTER_OP_SOURCE(cuda, elementwise_add, "Plus(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_sub, "Minus(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_mul, "Times(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_div,
                   "Quotient(x, args.CheckedDivisor(y))");
REGISTER_OP_SOURCE(cuda, elementwise_floordiv,
                   "FlooredQuotient(x, args.CheckedDivisor(y))");
REGISTER_OP_SOURCE(cuda, elementwise_mod, "Modulo(x, args.CheckedDivisor(y))");
REGISTER_OP_SOURCE(cuda, elementwise_max, "Greatest(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_min, "Least(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_pow, "Raised(x, y)");

constexpr const char* kAddedScaleY = "Paddle added Scale_y, a back-end switch.";
REGISTER_OP_VERSION(elementwise_add).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_sub).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_mul).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_div).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_floordiv).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_mod).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_max).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_min).AddCheckpoint(kAddedScaleY, {});
REGISTER_OP_VERSION(elementwise_pow).AddCheckpoint(kAddedScaleY, {});

// The gradient of max(x, y) for x. Equal operands each get half.
Expr GradOfGreater(const Expr& x, const Expr& y, const Expr& grad) {
  return grad * (Holds("greater_than", x, y) + Holds("greater_equal", x, y)) /
         2;
}

// The gradients of x^y, arranged so that neither is NaN at x = 0.
Expr GradOfBase(const Expr& x, const Expr& y, const Expr& grad) {
  const Expr lower = y - Holds("not_equal", y, NumberLike(y, 0));
  return grad * y * Apply("elementwise_pow", x, lower);
}
Expr GradOfExponent(const Expr& x, const Expr& out, const Expr& grad) {
  return grad * out * Apply("log", IfPositive(x, x, NumberLike(x, 1)));
}

REGISTER_ELEMENTWISE_GRADIENT(abs, grad* Apply("sign", x));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_add, grad, grad);
REGISTER_ELEMENTWISE_GRADIENT(elementwise_sub, grad, -grad);
REGISTER_ELEMENTWISE_GRADIENT(elementwise_mul, (grad * y), (grad * x));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_div, grad / y, -grad* out / y);
REGISTER_ELEMENTWISE_GRADIENT(elementwise_floordiv, Expr(), Expr());
REGISTER_ELEMENTWISE_GRADIENT(elementwise_mod, grad,
                              -grad* Apply("elementwise_floordiv", x, y));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_max, GradOfGreater(x, y, grad),
                              GradOfGreater(y, x, grad));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_min, GradOfGreater(y, x, grad),
                              GradOfGreater(x, y, grad));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_pow, GradOfBase(x, y, grad),
                              GradOfExponent(x, out, grad));

}  // namespace
}  // namespace oarlock
