#include <functional>
#include <type_traits>
#include <utility>

#include "oarlock/operators/elementwise.h"

namespace oarlock {
namespace {

template <typename Operation>
struct Bitwise {
  template <typename T>
  T operator()(T x, T y) const {
    return static_cast<T>(Operation()(x, y));
  }
};

struct Complement {
  bool operator()(bool x) const { return !x; }
  template <typename T>
  T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

template <typename T>
bool ShiftsAllOut(T distance) {
  return std::cmp_less(distance, 0) ||
         std::cmp_greater_equal(distance, 8 * sizeof(T));
}

struct LeftShift {
  template <typename T>
  T operator()(T x, T y) const {
    return ShiftsAllOut(y) ? 0 : static_cast<T>(static_cast<uint64_t>(x) << y);
  }
};

struct RightShift {
  static void AddAttrs(OpProtoAndCheckerMaker& maker) {
    maker.AddAttr<bool>("is_arithmetic", "Whether the sign bit is copied.")
        .SetDefault(true);
  }
  explicit RightShift(const OpContext& ctx)
      : is_arithmetic(ctx.Attr<bool>("is_arithmetic")) {}

  template <typename T>
  T operator()(T x, T y) const {
    if (ShiftsAllOut(y)) {
      return static_cast<T>(is_arithmetic && std::cmp_less(x, 0) ? -1 : 0);
    }
    if (is_arithmetic) return static_cast<T>(x >> y);
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(x) >> y);
  }

  bool is_arithmetic;
};

constexpr DataTypeSet kShiftTypes = kIndexTypes | kTypes<uint8_t, uint64_t>;
constexpr DataTypeSet kBitTypes = kShiftTypes | kTypes<bool>;

REGISTER_ELEMENTWISE_OP(bitwise_and, Bitwise<std::bit_and<>>, "X & Y.",
                        kBitTypes);
REGISTER_ELEMENTWISE_OP(bitwise_or, Bitwise<std::bit_or<>>, "X | Y.",
                        kBitTypes);
REGISTER_ELEMENTWISE_OP(bitwise_xor, Bitwise<std::bit_xor<>>, "X ^ Y.",
                        kBitTypes);
REGISTER_ELEMENTWISE_OP(bitwise_not, Complement, "X with every bit flipped.",
                        kBitTypes);
REGISTER_ELEMENTWISE_OP(
    bitwise_left_shift, LeftShift,
    "X << Y. A Y that is negative or too large shifts all out.", kShiftTypes);
// Through int32, a logical shift would bring in copies of the sign bit.
REGISTER_ELEMENTWISE_OP(
    bitwise_right_shift, RightShift,
    "X >> Y. A Y that is negative or too large shifts all out.",
    kShiftTypes | kTypes<int8_t, int16_t>);

}  // namespace
}  // namespace oarlock
