#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(squared_l2_norm, SumsTheSquares) {
  test.Input("X", {2, 2}, {1, -2, 3, 0.5});
  test.Expect("Out", {1}, {14.25});
}

OP_TEST(squared_l2_norm, IsZeroForNothing) {
  test.Input("X", {0, 2}, {});
  test.Expect("Out", {1}, {0});
}

OP_TEST(clip_by_norm, ShortensALongVector) {
  test.Input("X", {2, 1}, {3, -4});
  test.Attr("max_norm", 2.5);
  test.Expect("Out", {2, 1}, {1.5, -2});
}

OP_TEST(clip_by_norm, LeavesAShortOne) {
  test.Input("X", {2}, {3, -4});
  test.Attr("max_norm", 6);
  test.ExpectExactly("Out", {2}, {3, -4});
}

}  // namespace
}  // namespace oarlock
