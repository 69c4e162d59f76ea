#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

void Resize(OpTest& test, int width, bool align_corners) {
  test.Input("X", {1, 2, 1, 3}, {0, 12, 24, 1, 1, 1});
  test.Attr("out_h", 1);
  test.Attr("out_w", width);
  test.Attr("align_corners", align_corners);
}

OP_TEST(nearest_interp_v2, RepeatsPixelsByTheScale) {
  test.Input("X", {1, 2, 1, 2}, {1, 2, 3, 4});
  test.Attr("scale", {2, 1.5});
  test.Attr("align_corners", false);
  test.Expect("Out", {1, 2, 2, 3}, {1, 1, 2, 1, 1, 2, 3, 3, 4, 3, 3, 4});
}

OP_TEST(nearest_interp_v2, RoundsWithAlignedCorners) {
  Resize(test, 4, true);
  test.Expect("Out", {1, 2, 1, 4}, {0, 12, 12, 24, 1, 1, 1, 1});
}

OP_TEST(nearest_interp_v2, PrefersSizeTensorToAllElse) {
  Resize(test, 9, false);
  test.Input("SizeTensor", {1}, {1}, DataType::kInt32);
  test.Input("SizeTensor", {1}, {2}, DataType::kInt32);
  test.Input("OutSize", {2}, {5, 5}, DataType::kInt32);
  test.Attr("scale", {3, 3});
  test.Expect("Out", {1, 2, 1, 2}, {0, 12, 1, 1});
}

OP_TEST(nearest_interp_v2, TakesAScaleTensorAndChannelsLast) {
  test.Input("X", {1, 1, 2, 2}, {1, 2, 3, 4});
  test.Input("Scale", {2}, {1, 2}, DataType::kFloat32);
  test.Attr("align_corners", false);
  test.Attr("data_layout", "NHWC");
  test.Expect("Out", {1, 1, 4, 2}, {1, 2, 1, 2, 3, 4, 3, 4});
}

OP_TEST(nearest_interp_v2, RefusesToGuessASize, kTypes<float>) {
  test.RandomInput("X", {1, 1, 2, 2});
  test.ExpectError("size must be positive");
}

OP_TEST(nearest_interp, SamplesByTheSizes) {
  test.Input("X", {1, 1, 1, 3}, {1, 2, 3});
  test.Attr("scale", 1.5);
  test.Attr("align_corners", false);
  test.Expect("Out", {1, 1, 1, 4}, {1, 1, 2, 3});
}

OP_TEST(bilinear_interp, AlignsCorners) {
  Resize(test, 5, true);
  test.Expect("Out", {1, 2, 1, 5}, {0, 6, 12, 18, 24, 1, 1, 1, 1, 1});
}

OP_TEST(bilinear_interp_v2, MapsCentresInModeZero) {
  Resize(test, 6, false);
  test.Attr("align_mode", 0);
  test.Expect("Out", {1, 2, 1, 6}, {0, 3, 9, 15, 21, 24, 1, 1, 1, 1, 1, 1});
}

OP_TEST(bilinear_interp_v2, MapsCornersInModeOne) {
  test.Input("X", {1, 1, 2, 2}, {0, 4, 8, 12});
  test.Input("OutSize", {2}, {4, 4}, DataType::kInt32);
  test.Attr("align_corners", false);
  test.Expect("Out", {1, 1, 4, 4},
              {0, 2, 4, 4, 4, 6, 8, 8, 8, 10, 12, 12, 8, 10, 12, 12});
}

// From two pixels to three, along the only axis that is longer than 1.
void Stretch(OpTest& test, int axes) {
  DDim dims(std::vector(axes + 2, 1));
  dims[2] = 2;
  test.Input("X", dims, {2, 6});
  dims[2] = 3;
  test.Input("OutSize", {axes}, dims.Slice(2, axes + 2).ToVector());
  test.Expect("Out", dims, {2, 4, 6});
}

OP_TEST(linear_interp, FindsTheMiddle) { Stretch(test, 1); }
OP_TEST(linear_interp_v2, FindsTheMiddle) { Stretch(test, 1); }
OP_TEST(bicubic_interp, FindsTheMiddle) { Stretch(test, 2); }
OP_TEST(bicubic_interp_v2, FindsTheMiddle) { Stretch(test, 2); }
OP_TEST(trilinear_interp, FindsTheMiddle) { Stretch(test, 3); }
OP_TEST(trilinear_interp_v2, FindsTheMiddle) { Stretch(test, 3); }

OP_TEST(resize, MixesChannelsToo) {
  test.Input("X", {1, 2, 1, 2}, {0, 4, 8, 12});
  test.Input("Sizes", {4}, {1, 3, 1, 3});
  test.Attr("mode", "linear");
  test.Attr("coordinate_transformation_mode", "align_corners");
  test.Expect("Out", {1, 3, 1, 3}, {0, 2, 4, 4, 6, 8, 8, 10, 12});
}

OP_TEST(resize, TakesAFloatScaleAsItWasMeant) {
  test.Input("X", {5}, {0, 1, 2, 3, 4});
  test.Input("Scales", {1}, {1.2}, DataType::kFloat32);
  test.Attr("coordinate_transformation_mode", "asymmetric");
  test.Attr("nearest_mode", "round_prefer_ceil");
  test.Expect("Out", {6}, {0, 1, 2, 3, 3, 4});
}

// Two pixels that became three, with the corners aligned.
void CheckResampling(OpTest& test) {
  test.Input("X", RowDims(2, 2), {0, 0});
  test.Input("Grad", RowDims(2, 3), {1, 4, 10});
  test.Expect("Out", RowDims(2, 2), {3, 12});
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
