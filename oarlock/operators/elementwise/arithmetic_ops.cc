// The arithmetic operators.

#include <type_traits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

// Only the CPU reports a division by zero, since a GPU kernel cannot throw.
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

// Runs float32 through a Highway loop.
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

REGISTER_ELEMENTWISE_OP(elementwise_add, Add, "X + Y. Integers wrap.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_sub, Sub, "X - Y. Integers wrap.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_mul, Mul, "X * Y. Integers wrap.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(
    elementwise_div, Div,
    "X / Y. Integers round toward zero; dividing one by zero "
    "is an error on the CPU, and gives 0 on a GPU.",
    kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_floordiv, FloorDiv,
                        "X / Y, rounded toward negative infinity.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_mod, Mod,
                        "The remainder of X / Y that has the sign of Y.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_max, Max,
                        "The greater of X and Y, or NaN if either is.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_min, Min,
                        "The lesser of X and Y, or NaN if either is.",
                        kNumberTypes);
REGISTER_ELEMENTWISE_OP(elementwise_pow, Pow, "X to the power of Y.",
                        kFloatTypes | kIndexTypes);

REGISTER_OP_SOURCE(cuda, elementwise_add, "Plus(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_sub, "Minus(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_mul, "Times(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_div, "Quotient(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_floordiv, "FlooredQuotient(x, y)");
REGISTER_OP_SOURCE(cuda, elementwise_mod, "Modulo(x, y)");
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
