#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(copysign, TakesTheSignOfAZeroToo) {
  test.Input("X", {3}, {-1, 2, 3});
  test.Input("Y", {3}, {5, -4, -0.0});
  test.Expect("Out", {3}, {1, -2, -3});
}

}  // namespace
}  // namespace oarlock
