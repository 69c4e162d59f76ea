#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

// Output is {x0 w0 + x1 w1, x1 w0 + x2 w1}.
void SetUpConvolution(OpTest& test, int axes) {
  test.Input("Input", RowDims(axes, 3), {1, 2, 3});
  test.Input("Filter", RowDims(axes, 2), {10, 100});
  test.Input("OutputGrad", RowDims(axes, 2), {4, 5});
}

OP_TEST(conv2d_input_grad, SpreadsThroughTheFilter) {
  SetUpConvolution(test, 2);
  test.Expect("Out", RowDims(2, 3), {40, 450, 500});
}

OP_TEST(conv3d_input_grad, SpreadsThroughTheFilter) {
  SetUpConvolution(test, 3);
  test.Expect("Out", RowDims(3, 3), {40, 450, 500});
}

OP_TEST(conv2d_input_grad, LeavesZeroWhereNoWindowReaches) {
  test.Input("Input", RowDims(2, 4), {1, 2, 3, 4});
  test.Input("Filter", RowDims(2, 1), {10});
  test.Input("OutputGrad", RowDims(2, 2), {4, 5});
  test.Attr("strides", {1, 2});
  test.Expect("Out", RowDims(2, 4), {40, 0, 50, 0});
}

OP_TEST(conv2d_filter_grad, SumsOverPositions) {
  SetUpConvolution(test, 2);
  test.Expect("Out", RowDims(2, 2), {14, 23});
}

OP_TEST(conv3d_filter_grad, SumsOverPositions) {
  SetUpConvolution(test, 3);
  test.Expect("Out", RowDims(3, 2), {14, 23});
}

}  // namespace
}  // namespace oarlock
