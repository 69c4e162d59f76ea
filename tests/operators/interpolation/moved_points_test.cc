#include <limits>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(grid_sampler, PadsWithZerosHoweverFar) {
  const double inf = std::numeric_limits<double>::infinity();
  test.Input("X", {1, 1, 2, 2}, {1, 2, 3, 4});
  test.Input("Grid", {1, 1, 4, 2}, {0, 0, 1, -1, 2, 1, inf, -1e30});
  test.Expect("Output", {1, 1, 1, 4}, {2.5, 2, 2, 0});
}

OP_TEST(affine_grid, MapsPixelCentres) {
  test.Input("Theta", {1, 2, 3}, {2, 0, 10, 4, 1, 20});
  test.Attr("output_shape", {1, 1, 1, 2});
  test.Attr("align_corners", false);
  test.Expect("Output", {1, 1, 2, 2}, {9, 18, 11, 22});
}

// The first tap moves half a pixel across, and the second half out of the
// image.
void MoveTaps(OpTest& test) {
  test.Input("Input", {1, 1, 1, 2}, {2, 4});
  test.Input("Filter", {1, 1, 1, 2}, {1, 10});
  test.Input("Offset", {1, 4, 1, 1}, {0, 0.5, -0.5, 0});
}

OP_TEST(deformable_conv_v1, SamplesBetweenPixels) {
  MoveTaps(test);
  test.Expect("Output", {1, 1, 1, 1}, {23});
}

OP_TEST(deformable_conv, WeighsEachTap) {
  MoveTaps(test);
  test.Input("Mask", {1, 2, 1, 1}, {2, 0.5});
  test.Expect("Output", {1, 1, 1, 1}, {16});
}

}  // namespace
}  // namespace oarlock
