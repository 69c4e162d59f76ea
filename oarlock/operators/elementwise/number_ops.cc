// The less common arithmetic, most of which takes integers too.

#include <cmath>
#include <type_traits>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

struct Sign {
  template <typename T>
  T operator()(T x) const {
    if (x > 0) return 1;
    return kernels::SignsDiffer(x, T{0}) ? static_cast<T>(-1) : x;
  }
};

using Square = decltype([](auto x) { return kernels::Times(x, x); });

struct Increment {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<float>("step", "The addend; truncated for integers.")
        .SetDefault(1);
  }
  explicit Increment(const OpContext& ctx) : step(ctx.Attr<float>("step")) {}

  template <typename T>
  T operator()(T x) const {
    // A negative step must not saturate at 0.
    if (std::is_unsigned_v<T> && step < 0) {
      return kernels::Minus(x, Cast<T>(-step));
    }
    return kernels::Plus(x, Cast<T>(step));
  }

  float step;
};

struct Round {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<int>("decimals", "How many decimal places to keep.")
        .SetDefault(0);
    maker
        .AddAttr<bool>(
            "half_to_even",
            "Whether ties go to the even neighbour, and not away from zero.")
        .SetDefault(false);
  }
  explicit Round(const OpContext& ctx)
      : decimals(ctx.Attr<int>("decimals")),
        power(std::pow(10.0, std::abs(static_cast<double>(decimals)))),
        half_to_even(ctx.Attr<bool>("half_to_even")) {}

  template <typename T>
  T operator()(T x) const {
    const auto whole = [&](T y) {
      return half_to_even ? std::nearbyint(y) : std::round(y);
    };
    const auto factor = static_cast<T>(power);
    if (decimals < 0) return whole(x / factor) * factor;
    return std::isfinite(x * factor) ? whole(x * factor) / factor : x;
  }

  int decimals;
  double power;
  bool half_to_even;
};

struct Fmod {
  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      OARLOCK_ENFORCE(y != 0,
                      errors::InvalidArgument("integer division by zero"));
      // Dividing the least integer by -1 traps.
      return kernels::IsMinusOne(y) ? 0 : x % y;
    } else {
      return std::fmod(x, y);
    }
  }
};

using Fmax =
    decltype([](auto x, auto y) { return x < y || std::isnan(x) ? y : x; });
using Fmin =
    decltype([](auto x, auto y) { return x > y || std::isnan(x) ? y : x; });

struct Heaviside {
  template <typename T>
  T operator()(T x, T y) const {
    return x == 0 ? y : static_cast<T>(x > 0);
  }
};

using CopySign = decltype([](auto x, auto y) { return std::copysign(x, y); });

constexpr DataTypeSet kWideTypes =
    kWideFloatTypes | kIndexTypes | kTypes<uint64_t>;

REGISTER_ELEMENTWISE_OP(sign, Sign, "-1, 0 or 1. NaN stays NaN.", kWideTypes);
REGISTER_ELEMENTWISE_OP(square, Square, "X * X. Integers wrap.", kWideTypes);
REGISTER_ELEMENTWISE_OP(increment, Increment, "X + step.", kWideTypes);
REGISTER_ELEMENTWISE_OP(round, Round, "X, rounded to nearest.",
                        kWideFloatTypes);
REGISTER_ELEMENTWISE_OP(elementwise_fmod, Fmod,
                        "The remainder of X / Y that has the sign of X.",
                        kWideTypes);
REGISTER_ELEMENTWISE_OP(elementwise_fmax, Fmax,
                        "The greater of X and Y, passing over a NaN.",
                        kWideTypes);
REGISTER_ELEMENTWISE_OP(elementwise_fmin, Fmin,
                        "The lesser of X and Y, passing over a NaN.",
                        kWideTypes);
REGISTER_ELEMENTWISE_OP(
    elementwise_heaviside, Heaviside,
    "1 where X is positive, Y where it is zero, and else 0.", kWideTypes);

REGISTER_ELEMENTWISE_OP(copysign, CopySign, "The size of X with the sign of Y.",
                        kWideFloatTypes);

REGISTER_OP_SOURCE(cuda, copysign, "copysign(x, y)");
REGISTER_OP_SOURCE(cuda, square, "Times(x, x)");
REGISTER_OP_SOURCE(cuda, sign, "x > 0 ? 1 : x < 0 ? -1 : x");

REGISTER_ELEMENTWISE_GRADIENT(sign, Expr());
REGISTER_ELEMENTWISE_GRADIENT(round, Expr());
REGISTER_ELEMENTWISE_GRADIENT(copysign,
                              (Apply("sign", x) * Apply("sign", out) * grad),
                              Expr());
REGISTER_ELEMENTWISE_GRADIENT(square, 2 * x * grad);
REGISTER_ELEMENTWISE_GRADIENT(increment, grad);
REGISTER_ELEMENTWISE_GRADIENT(elementwise_fmod, grad,
                              -grad* Apply("round", (x - out) / y));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_fmax, (grad * Holds("equal", out, x)),
                              (grad * Holds("not_equal", out, x)));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_fmin, (grad * Holds("equal", out, x)),
                              (grad * Holds("not_equal", out, x)));
REGISTER_ELEMENTWISE_GRADIENT(elementwise_heaviside, Expr(),
                              (grad * Holds("equal", x, NumberLike(x, 0))));

}  // namespace
}  // namespace oarlock
