#include "oarlock/kernels/math.h"
#include "oarlock/operators/elementwise.h"

struct FastSilu {
  auto operator()(auto x) const { return x / (1 + oarlock::math::Exp(-x)); }
};

REGISTER_ELEMENTWISE_OP(fast_silu, FastSilu, "X * sigmoid(X).",
                        oarlock::kFloatTypes);
