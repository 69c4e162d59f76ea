#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void Slopes(OpTest& test, const char* mode, const DDim& dims,
            const Values& alpha) {
  test.Input("X", {1, 2, 1, 2}, {-1, -2, -3, 4});
  test.Input("Alpha", dims, alpha);
  test.Attr("mode", mode);
}

OP_TEST(prelu, SharesOneSlope) {
  Slopes(test, "all", {1}, {2});
  test.Expect("Out", {1, 2, 1, 2}, {-2, -4, -6, 4});
}

OP_TEST(prelu, HasASlopePerChannel) {
  Slopes(test, "channel", {1, 2, 1, 1}, {2, 3});
  test.Expect("Out", {1, 2, 1, 2}, {-2, -4, -9, 4});
}

OP_TEST(prelu, TakesChannelsLast) {
  Slopes(test, "channel", {2}, {2, 3});
  test.Attr("data_format", "NHWC");
  test.Expect("Out", {1, 2, 1, 2}, {-2, -6, -6, 4});
}

OP_TEST(prelu, HasASlopePerElement) {
  Slopes(test, "element", {1, 2, 1, 2}, {2, 3, 4, 5});
  test.Expect("Out", {1, 2, 1, 2}, {-2, -6, -12, 4});
}

OP_TEST(prelu, RefusesTheWrongNumberOfSlopes, kTypes<float>) {
  Slopes(test, "channel", {3}, {1, 2, 3});
  test.ExpectError("Alpha must hold 2 slopes");
}

}  // namespace
}  // namespace oarlock
