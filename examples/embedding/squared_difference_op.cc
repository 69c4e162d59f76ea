#include "oarlock/operators/elementwise.h"

struct SquaredDifference {
  template <typename T>
  OARLOCK_HOST_DEVICE T operator()(T x, T y) const {
    return (x - y) * (x - y);
  }
};

REGISTER_ELEMENTWISE_OP(squared_difference, SquaredDifference,
                        "(X - Y) squared.", oarlock::kFloatTypes);
REGISTER_OP_SOURCE(cuda, squared_difference, "(x - y) * (x - y)");
