#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(kron, ScalesABlockForEachElement) {
  test.Input("X", {2}, {1, 3});
  test.Input("Y", {2, 2}, {1, 2, 3, 4});
  test.Expect("Out", {2, 4}, {1, 2, 3, 6, 3, 4, 9, 12});
}

}  // namespace
}  // namespace oarlock
