// The operators that grad makers call. The cases of the forward operators run
// them too, against finite differences.

#include <string>
#include <vector>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

OP_TEST(where_positive, HidesEvenANan) {
  test.Input("X", {4}, {2, 0, -1, 0.5});
  test.Input("Y", {4}, {3, 4, kNan, -5});
  test.Expect("Out", {4}, {3, 0, 0, -5});
}

OP_TEST(sum_like, SumsLeadingAxesAndOnes) {
  test.Input("X", {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Input("Like", {2, 1}, {0, 0});
  test.Expect("Out", {2, 1}, {14, 22});
}

OP_TEST(sum_like, SumsEachChannel) {
  test.Input("X", {1, 2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Input("Like", {2, 1, 1}, {0, 0});
  test.Expect("Out", {2, 1, 1}, {10, 26});
}

OP_TEST(sum_like, RefusesAShapeThatDoesNotBroadcast) {
  test.Input("X", {2}, {1, 2});
  test.Input("Like", {3}, {0, 0, 0});
  test.ExpectError("not broadcast");
}

// One row, as an image or as a volume.
DDim Row(int axes, int length) {
  return axes == 2 ? DDim{1, 1, 1, length} : DDim{1, 1, 1, 1, length};
}

// Output is {x0 w0 + x1 w1, x1 w0 + x2 w1}.
void SetUpConvolution(OpTest& test, int axes) {
  test.Input("Input", Row(axes, 3), {1, 2, 3});
  test.Input("Filter", Row(axes, 2), {10, 100});
  test.Input("OutputGrad", Row(axes, 2), {4, 5});
}

OP_TEST(conv2d_input_grad, SpreadsThroughTheFilter) {
  SetUpConvolution(test, 2);
  test.Expect("Out", Row(2, 3), {40, 450, 500});
}

OP_TEST(conv3d_input_grad, SpreadsThroughTheFilter) {
  SetUpConvolution(test, 3);
  test.Expect("Out", Row(3, 3), {40, 450, 500});
}

OP_TEST(conv2d_input_grad, LeavesZeroWhereNoWindowReaches) {
  test.Input("Input", Row(2, 4), {1, 2, 3, 4});
  test.Input("Filter", Row(2, 1), {10});
  test.Input("OutputGrad", Row(2, 2), {4, 5});
  test.Attr("strides", {1, 2});
  test.Expect("Out", Row(2, 4), {40, 0, 50, 0});
}

OP_TEST(conv2d_filter_grad, SumsOverPositions) {
  SetUpConvolution(test, 2);
  test.Expect("Out", Row(2, 2), {14, 23});
}

OP_TEST(conv3d_filter_grad, SumsOverPositions) {
  SetUpConvolution(test, 3);
  test.Expect("Out", Row(3, 2), {14, 23});
}

// Three windows of two, which overlap.
void SetUpPooling(OpTest& test, int axes, const std::string& type) {
  std::vector<int> window(axes, 1);
  window.back() = 2;
  test.Input("X", Row(axes, 4), {1, 5, 2, 3});
  test.Input("Grad", Row(axes, 3), {2, 4, 8});
  test.Attr("ksize", window);
  test.Attr("pooling_type", type);
}

OP_TEST(pool2d_grad, GoesToTheMaxima) {
  SetUpPooling(test, 2, "max");
  test.Expect("Out", Row(2, 4), {0, 6, 0, 8});
}

OP_TEST(pool3d_grad, GoesToTheMaxima) {
  SetUpPooling(test, 3, "max");
  test.Expect("Out", Row(3, 4), {0, 6, 0, 8});
}

OP_TEST(pool2d_grad, IsSharedByAnAverage) {
  SetUpPooling(test, 2, "avg");
  test.Expect("Out", Row(2, 4), {1, 3, 6, 4});
}

OP_TEST(pool2d_grad, GoesToTheFirstOfEqualMaxima) {
  test.Input("X", {1, 1, 2, 2}, {0, 7, 7, 7});
  test.Input("Grad", {1, 1, 1, 1}, {3});
  test.Attr("ksize", {2, 2});
  test.Attr("pooling_type", "max");
  test.Expect("Out", {1, 1, 2, 2}, {0, 3, 0, 0});
}

// Two pixels that became three, with the corners aligned.
void CheckResampling(OpTest& test) {
  test.Input("X", Row(2, 2), {0, 0});
  test.Input("Grad", Row(2, 3), {1, 4, 10});
  test.Expect("Out", Row(2, 2), {3, 12});
}

OP_TEST(interp_grad, SharesByTheWeights) {
  test.Attr("out_h", 1);
  test.Attr("out_w", 3);
  CheckResampling(test);
}

OP_TEST(interp_v2_grad, SharesByTheWeights) {
  test.Input("OutSize", {2}, {1, 3});
  CheckResampling(test);
}

OP_TEST(resize_grad, SharesByTheWeights) {
  test.Input("Sizes", {4}, {1, 1, 1, 3});
  test.Attr("mode", "linear");
  test.Attr("coordinate_transformation_mode", "align_corners");
  CheckResampling(test);
}

}  // namespace
}  // namespace oarlock
