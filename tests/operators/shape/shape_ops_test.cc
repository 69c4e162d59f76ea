#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

constexpr int64_t kPastInt32 = int64_t{1} << 31;

OP_TEST(shape, GivesInt32Sizes) {
  test.RandomInput("Input", {2, 3, 1, 4});
  test.Expect("Out", {4}, {2, 3, 1, 4}, DataType::kInt32);
}

OP_TEST(shape, IsEmptyForA0DTensor, kTypes<float>) {
  test.Input("Input", {}, {1});
  test.Expect("Out", {0}, {}, DataType::kInt32);
}

OP_TEST(shape, RefusesASizePastInt32, kTypes<float>) {
  test.Input("Input", {0, kPastInt32}, {});
  test.ExpectError("does not fit in int32");
}

OP_TEST(shape64, GivesSizesPastInt32) {
  test.Input("Input", {0, kPastInt32}, {});
  test.Expect("Out", {2}, {0, kPastInt32}, DataType::kInt64);
}

}  // namespace
}  // namespace oarlock
