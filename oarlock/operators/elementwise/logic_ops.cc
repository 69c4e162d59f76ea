// The operators that give truth values.

#include <functional>

#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/elementwise/paddle_broadcast.h"

namespace oarlock {
namespace {

struct Equal : PaddleBroadcast<std::equal_to<>> {
  // PyTorch exports expand() with a test of its shape for -1.
  struct ShapeRule : BroadcastOp {
    void InferShape(InferShapeContext* ctx) const override {
      BroadcastOp::InferShape(ctx);
      if (ctx->IsRuntime() || ctx->GetInputDim("X").size() > 1 ||
          ctx->GetInputDim("Y").size() > 1) {
        return;
      }
      const auto x = ctx->GetInputInts("X");
      const auto y = x ? ctx->GetInputInts("Y") : x;
      if (!y || (y->size() != x->size() && y->size() != 1)) return;
      IntList truths(x->size());
      for (size_t i = 0; i < truths.size(); ++i) {
        const SymbolicInt& a = (*x)[i];
        const std::optional<int64_t> b = (*y)[i % y->size()].value();
        if (b && (a.value() || (a.dim().is_symbolic() && *b < 0))) {
          truths[i] = int64_t{a.value() == b};
        }
      }
      ctx->SetOutputInts("Out", truths);
    }
  };
};
using NotEqual = PaddleBroadcast<std::not_equal_to<>>;
using Less = PaddleBroadcast<std::less<>>;
using LessEqual = PaddleBroadcast<std::less_equal<>>;
using Greater = PaddleBroadcast<std::greater<>>;
using GreaterEqual = PaddleBroadcast<std::greater_equal<>>;

using And = std::logical_and<>;
using Or = std::logical_or<>;
using Xor = decltype([](auto x, auto y) { return !x != !y; });
using Not = std::logical_not<>;

constexpr DataTypeSet kLogicTypes =
    kWideFloatTypes | kIndexTypes | kTypes<bool, uint64_t>;

REGISTER_ELEMENTWISE_OP(equal, Equal, "X == Y, exactly.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(not_equal, NotEqual, "X != Y, exactly.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(less_than, Less, "X < Y.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(less_equal, LessEqual, "X <= Y.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(greater_than, Greater, "X > Y.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(greater_equal, GreaterEqual, "X >= Y.", kLogicTypes);

REGISTER_ELEMENTWISE_OP(logical_and, And, "Whether neither X nor Y is zero.",
                        kLogicTypes);
REGISTER_ELEMENTWISE_OP(logical_or, Or, "Whether X or Y is not zero.",
                        kLogicTypes);
REGISTER_ELEMENTWISE_OP(logical_xor, Xor,
                        "Whether just one of X and Y is zero.", kLogicTypes);
REGISTER_ELEMENTWISE_OP(logical_not, Not, "Whether X is zero.", kLogicTypes);

REGISTER_OP_SOURCE(cuda, equal, "x == y");
REGISTER_OP_SOURCE(cuda, not_equal, "x != y");
REGISTER_OP_SOURCE(cuda, less_than, "x < y");
REGISTER_OP_SOURCE(cuda, less_equal, "x <= y");
REGISTER_OP_SOURCE(cuda, greater_than, "x > y");
REGISTER_OP_SOURCE(cuda, greater_equal, "x >= y");
REGISTER_OP_SOURCE(cuda, logical_and, "x && y");
REGISTER_OP_SOURCE(cuda, logical_or, "x || y");
REGISTER_OP_SOURCE(cuda, logical_xor, "!x != !y");
REGISTER_OP_SOURCE(cuda, logical_not, "!x");

constexpr const char* kChangedForceCpu =
    "Paddle changed force_cpu, a back-end switch.";
REGISTER_OP_VERSION(equal).AddCheckpoint(kChangedForceCpu, {});
REGISTER_OP_VERSION(not_equal).AddCheckpoint(kChangedForceCpu, {});
REGISTER_OP_VERSION(less_than).AddCheckpoint(kChangedForceCpu, {});
REGISTER_OP_VERSION(less_equal).AddCheckpoint(kChangedForceCpu, {});
REGISTER_OP_VERSION(greater_than).AddCheckpoint(kChangedForceCpu, {});
REGISTER_OP_VERSION(greater_equal).AddCheckpoint(kChangedForceCpu, {});

}  // namespace
}  // namespace oarlock
