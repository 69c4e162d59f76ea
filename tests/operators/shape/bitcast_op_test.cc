#include <array>
#include <bit>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(bitcast, KeepsTheBitsOfZero) {
  test.Input("X", {2}, {0, 0});
  const std::array unsigned_types = {DataType::kUInt8, DataType::kUInt16,
                                     DataType::kUInt32, DataType::kUInt64};
  const DataType bits = unsigned_types[std::countr_zero(SizeOf(test.dtype()))];
  test.Attr("dtype", bits);
  test.Expect("Out", {2}, {0, 0}, bits);
}

OP_TEST(bitcast, ShowsTheBitsOfAFloat, kTypes<float>) {
  test.Input("X", {2}, {1, -2}, DataType::kFloat32);
  test.Attr("dtype", DataType::kUInt32);
  test.Expect("Out", {2}, {0x3F800000, 0xC0000000}, DataType::kUInt32);
}

}  // namespace
}  // namespace oarlock
