// Where there is a GPU, check-op compares its results with the CPU's.

#include "oarlock/kernels/math.h"
#include "oarlock/operators/elementwise.h"

struct AllOfMath {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x) const {
    namespace math = oarlock::math;
    const T unit = math::Sigmoid(x);
    return math::Exp(unit) + math::Expm1(unit) + math::Log(1 + unit) +
           math::Log1p(unit) + math::Tanh(x) + math::Erf(x) + math::Silu(x) +
           math::Softplus(x) + math::Gelu(x);
  }
};

REGISTER_ELEMENTWISE_OP(all_of_math, AllOfMath, "Each function of math.h.",
                        oarlock::kFloatTypes);
