#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(unfold, CopiesWindows) {
  test.Input("X", {1, 1, 1, 3}, {1, 2, 3});
  test.Attr("kernel_sizes", {1, 2});
  test.Attr("paddings", {0, 1, 0, 0});
  test.Expect("Y", {1, 2, 3}, {0, 1, 2, 1, 2, 3});
}

OP_TEST(fold, AddsOverlaps) {
  test.Input("X", {1, 2, 2}, {1, 2, 30, 40});
  test.Input("OutputSizes", {2}, {1, 3});
  test.Attr("kernel_sizes", {1, 2});
  test.Expect("Y", {1, 1, 1, 3}, {1, 32, 40});
}

}  // namespace
}  // namespace oarlock
