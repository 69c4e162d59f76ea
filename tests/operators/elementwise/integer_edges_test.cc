// Where a wider integer's kernel could give another result than a dtype's own.

#include <cstdint>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(elementwise_add, WrapsInUInt16, kTypes<uint16_t>) {
  test.Input("X", {2}, {65535, 40000});
  test.Input("Y", {2}, {1, 40000});
  test.ExpectExactly("Out", {2}, {0, 14464});
}

OP_TEST(elementwise_mul, WrapsInUInt32, kTypes<uint32_t>) {
  test.Input("X", {1}, {UINT32_MAX});
  test.Input("Y", {1}, {UINT32_MAX});
  test.ExpectExactly("Out", {1}, {1});
}

OP_TEST(elementwise_div, IsUnsignedInUInt32, kTypes<uint32_t>) {
  test.Input("X", {1}, {UINT32_MAX});
  test.Input("Y", {1}, {2});
  test.ExpectExactly("Out", {1}, {INT32_MAX});
}

OP_TEST(elementwise_div, IsUnsignedInUInt64, kTypes<uint64_t>) {
  test.Input("X", {2}, {UINT64_MAX, 5});
  test.Input("Y", {2}, {2, UINT64_MAX});
  test.ExpectExactly("Out", {2}, {INT64_MAX, 0});
}

OP_TEST(elementwise_max, IsUnsignedInUInt64, kTypes<uint64_t>) {
  test.Input("X", {1}, {UINT64_MAX});
  test.Input("Y", {1}, {2});
  test.ExpectExactly("Out", {1}, {UINT64_MAX});
}

OP_TEST(abs, WrapsInInt8, kTypes<int8_t>) {
  test.Input("X", {2}, {-128, -127});
  test.ExpectExactly("Out", {2}, {-128, 127});
}

OP_TEST(bitwise_not, FlipsSixteenBits, kTypes<uint16_t>) {
  test.Input("X", {2}, {0, 255});
  test.ExpectExactly("Out", {2}, {65535, 65280});
}

OP_TEST(bitwise_not, FlipsUnsignedBits, kTypes<uint32_t, uint64_t>) {
  const uint64_t ones =
      test.dtype() == DataType::kUInt32 ? UINT32_MAX : UINT64_MAX;
  test.Input("X", {2}, {0, ones - 1});
  test.ExpectExactly("Out", {2}, {ones, 1});
}

OP_TEST(bitwise_left_shift, DropsTheHighBitsOfInt8, kTypes<int8_t>) {
  test.Input("X", {3}, {1, 3, 1});
  test.Input("Y", {3}, {7, 7, 8});
  test.ExpectExactly("Out", {3}, {-128, -128, 0});
}

OP_TEST(bitwise_right_shift, BringsZerosIntoInt8, kTypes<int8_t>) {
  test.Input("X", {2}, {-1, -1});
  test.Input("Y", {2}, {1, 8});
  test.Attr("is_arithmetic", false);
  test.ExpectExactly("Out", {2}, {127, 0});
}

OP_TEST(clip, StopsAtTheEndOfInt8, kTypes<int8_t>) {
  test.Input("X", {2}, {-5, 5});
  test.Attr("min", 300.0F);
  test.ExpectExactly("Out", {2}, {127, 127});
}

OP_TEST(reduce_max, OfNothingIsTheLeastInt8, kTypes<int8_t>) {
  test.Input("X", {0}, {});
  test.ExpectExactly("Out", {}, {-128});
}

OP_TEST(reduce_min, OfNothingIsTheGreatestUInt16, kTypes<uint16_t>) {
  test.Input("X", {0}, {});
  test.ExpectExactly("Out", {}, {65535});
}

OP_TEST(reduce_mean, IsUnsignedInUInt64, kTypes<uint64_t>) {
  test.Input("X", {2}, {UINT64_MAX - 1, 0});
  test.ExpectExactly("Out", {}, {INT64_MAX});
}

OP_TEST(dot, WrapsInUInt64, kTypes<uint64_t>) {
  test.Input("X", {2}, {UINT64_MAX, 1});
  test.Input("Y", {2}, {3, 1});
  test.ExpectExactly("Out", {}, {UINT64_MAX - 1});
}

OP_TEST(arg_max, IsUnsignedInUInt64, kTypes<uint64_t>) {
  test.Input("X", {3}, {1, UINT64_MAX, 0});
  test.Attr("axis", 0);
  test.ExpectExactly("Out", {}, {1}, DataType::kInt64);
}

OP_TEST(one_hot_v2, KeepsAnOutputOfTheSameNarrowDtype, kTypes<uint8_t>) {
  test.Input("X", {2}, {1, 0});
  test.Attr("depth", 2);
  test.Attr("dtype", DataType::kUInt8);
  test.ExpectExactly("Out", {2, 2}, {0, 1, 1, 0});
}

}  // namespace
}  // namespace oarlock
