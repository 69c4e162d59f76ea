#include "oarlock/autodiff/gradient.h"
#include "oarlock/operators/elementwise.h"

struct SquaredDifference {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return (x - y) * (x - y);
  }
};

REGISTER_ELEMENTWISE_OP(squared_difference, SquaredDifference,
                        "(X - Y) squared.", oarlock::kFloatTypes);
REGISTER_ELEMENTWISE_GRADIENT(squared_difference, 2 * (x - y) * grad,
                              2 * (y - x) * grad);
REGISTER_OP_SOURCE(cuda, squared_difference, "(x - y) * (x - y)");
