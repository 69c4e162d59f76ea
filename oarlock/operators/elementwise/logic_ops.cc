// The operators that give truth values.

#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

#define DEFINE_COMPARISON(Name, op)   \
  struct Name : Comparison {          \
    template <typename T>             \
    bool operator()(T x, T y) const { \
      return x op y;                  \
    }                                 \
  }

struct Comparison {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker
        .AddAttr<int>("axis",
                      "Where the operand of lower rank starts in the other's "
                      "shape. -1 lines up their last axes.")
        .SetDefault(-1);
  }
};

DEFINE_COMPARISON(Equal, ==);
DEFINE_COMPARISON(NotEqual, !=);
DEFINE_COMPARISON(Less, <);
DEFINE_COMPARISON(LessEqual, <=);
DEFINE_COMPARISON(Greater, >);
DEFINE_COMPARISON(GreaterEqual, >=);

struct And {
  template <typename T>
  bool operator()(T x, T y) const {
    return static_cast<bool>(x) && static_cast<bool>(y);
  }
};

struct Or {
  template <typename T>
  bool operator()(T x, T y) const {
    return static_cast<bool>(x) || static_cast<bool>(y);
  }
};

struct Xor {
  template <typename T>
  bool operator()(T x, T y) const {
    return static_cast<bool>(x) != static_cast<bool>(y);
  }
};

struct Not {
  template <typename T>
  bool operator()(T x) const {
    return !static_cast<bool>(x);
  }
};

constexpr DataTypeSet kLogicTypes =
    kWideFloatTypes | kIndexTypes | kTypes<bool>;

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
