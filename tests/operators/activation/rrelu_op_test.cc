#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(rrelu, LeaksByTheMeanSlope) {
  test.Input("X", {3}, {-8, 0, 2});
  test.Attr("lower", 0.25);
  test.Attr("upper", 0.5);
  test.Expect("Out", {3}, {-3, 0, 2});
}

}  // namespace
}  // namespace oarlock
