#ifndef OARLOCK_OPERATORS_ELEMENTWISE_PADDLE_BROADCAST_H_
#define OARLOCK_OPERATORS_ELEMENTWISE_PADDLE_BROADCAST_H_

#include "oarlock/operators/elementwise.h"  // IWYU pragma: export

namespace oarlock {

// A binary functor whose operands line up as Paddle's attribute `axis` says.
template <typename Functor>
struct PaddleBroadcast : Functor {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker
        .AddAttr<int>("axis",
                      "Where the operand of lower rank starts in the other's "
                      "shape. -1 lines up their last axes.")
        .SetDefault(-1);
  }
};

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_ELEMENTWISE_PADDLE_BROADCAST_H_
