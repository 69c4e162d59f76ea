// The arithmetic operators.

#include <type_traits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

// A GPU cannot throw.
template <typename T>
T Divisor(T y) {
  OARLOCK_ENFORCE(!std::is_integral_v<T> || y != 0,
                  errors::InvalidArgument("integer division by zero"));
  return y;
}

struct PaddleBroadcast {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker
        .AddAttr<int>("axis",
                      "Where the operand of lower rank starts in the other's "
                      "shape. -1 lines up their last axes.")
        .SetDefault(-1);
  }
};

// Has float32 go through a Highway loop.
template <auto kLoop>
struct Vectorized : PaddleBroadcast {
  static void Loop(const float* x, const float* y, float* out, int64_t count) {
    kLoop(x, y, out, count);
  }
};

struct Add : Vectorized<kernels::VectorAdd> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Plus(x, y);
  }
};

struct Sub : Vectorized<kernels::VectorSub> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Minus(x, y);
  }
};

struct Mul : Vectorized<kernels::VectorMul> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Times(x, y);
  }
};

struct Div : Vectorized<kernels::VectorDiv> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Quotient(x, Divisor(y));
  }
};

struct Mod : PaddleBroadcast {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Modulo(x, Divisor(y));
  }
};

struct FloorDiv : PaddleBroadcast {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::FlooredQuotient(x, Divisor(y));
  }
};

struct Max : Vectorized<kernels::VectorMax> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Greatest(x, y);
  }
};

struct Min : Vectorized<kernels::VectorMin> {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Least(x, y);
  }
};

struct Pow : PaddleBroadcast {
  template <typename T>
  T operator()(T x, T y) const {
    return kernels::Raised(x, y);
  }
};

struct Abs {
  template <typename T>
  T operator()(T x) const {
    return kernels::Magnitude(x);
  }
};

REGISTER_ELEMENTWISE_OP(abs, Abs, "The magnitude of X. Integers wrap.",
                        kFloatTypes | kIndexTypes);
REGISTER_OP_SOURCE(cuda, abs, "Magnitude(x)");

// Paddle's one checkpoint for each added a switch of its oneDNN kernels.
#define REGISTER_ARITHMETIC_OP(op_type, source, ...) \
  REGISTER_ELEMENTWISE_OP(op_type, __VA_ARGS__);     \
  REGISTER_OP_SOURCE(cuda, op_type, source);         \
  REGISTER_OP_VERSION(op_type).AddCheckpoint(        \
      "Paddle added Scale_y, a back-end switch.", OpVersionDesc())

REGISTER_ARITHMETIC_OP(elementwise_add, "Plus(x, y)", Add,
                       "X + Y. Integers wrap.", kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_sub, "Minus(x, y)", Sub,
                       "X - Y. Integers wrap.", kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_mul, "Times(x, y)", Mul,
                       "X * Y. Integers wrap.", kNumberTypes);
REGISTER_ARITHMETIC_OP(
    elementwise_div, "Quotient(x, y)", Div,
    "X / Y. Integers round toward zero; dividing one by zero "
    "is an error on the CPU, and gives 0 on a GPU.",
    kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_floordiv, "FlooredQuotient(x, y)", FloorDiv,
                       "X / Y, rounded toward negative infinity.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_mod, "Modulo(x, y)", Mod,
                       "The remainder of X / Y that has the sign of Y.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_max, "Greatest(x, y)", Max,
                       "The greater of X and Y, or NaN if either is.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_min, "Least(x, y)", Min,
                       "The lesser of X and Y, or NaN if either is.",
                       kNumberTypes);
REGISTER_ARITHMETIC_OP(elementwise_pow, "Raised(x, y)", Pow,
                       "X to the power of Y.", kFloatTypes | kIndexTypes);

// Equal operands share it.
Expr GradOfGreater(const Expr& x, const Expr& y, const Expr& grad) {
  return grad * (Holds("greater_than", x, y) + Holds("greater_equal", x, y)) /
         2;
}

// Neither is NaN at a base of 0.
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
