#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

// 1 2 3
// 4 5 6
// 7 8 9
void PoolGrid(OpTest& test, const char* type, int size, int stride) {
  test.Input("X", {1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  test.Attr("pooling_type", type);
  test.Attr("ksize", {size, size});
  test.Attr("strides", {stride, stride});
}

OP_TEST(pool2d, TakesTheMaximum) {
  PoolGrid(test, "max", 2, 1);
  test.Expect("Out", {1, 1, 2, 2}, {5, 6, 8, 9});
}

OP_TEST(pool2d, CeilModeAddsAClippedWindow) {
  PoolGrid(test, "avg", 2, 2);
  test.Attr("ceil_mode", true);
  test.Attr("exclusive", false);
  test.Expect("Out", {1, 1, 2, 2}, {3, 4.5, 7.5, 9});
}

OP_TEST(pool2d, ExclusiveLeavesPaddingOut) {
  PoolGrid(test, "avg", 2, 2);
  test.Attr("paddings", {1, 1});
  test.Expect("Out", {1, 1, 2, 2}, {1, 2.5, 5.5, 7});
}

OP_TEST(pool2d, InclusiveCountsPadding) {
  PoolGrid(test, "avg", 2, 2);
  test.Attr("paddings", {1, 1});
  test.Attr("exclusive", false);
  test.Expect("Out", {1, 1, 2, 2}, {0.25, 1.25, 2.75, 7});
}

// As PaddlePaddle 2.6 computes it.
OP_TEST(pool2d, InclusiveCountsOnlyAsMuchPaddingAsComesFirst) {
  PoolGrid(test, "avg", 2, 2);
  test.Attr("paddings", {0, 1, 0, 1});
  test.Attr("exclusive", false);
  test.Expect("Out", {1, 1, 2, 2}, {3, 4.5, 7.5, 9});
}

OP_TEST(pool2d, SamePaddingGoesAtTheEnd) {
  PoolGrid(test, "max", 2, 2);
  test.Attr("padding_algorithm", "SAME");
  test.Expect("Out", {1, 1, 2, 2}, {5, 6, 8, 9});
}

OP_TEST(pool2d, AdaptiveCellsOverlap) {
  PoolGrid(test, "avg", 2, 5);
  test.Attr("adaptive", true);
  test.Expect("Out", {1, 1, 2, 2}, {3, 4, 6, 7});
}

OP_TEST(pool2d, GivesOneWindowToASlightlySmallImage) {
  PoolGrid(test, "max", 4, 2);
  test.Expect("Out", {1, 1, 1, 1}, {9});
}

OP_TEST(pool2d, RefusesAMuchSmallerImage, kTypes<float>) {
  PoolGrid(test, "max", 5, 2);
  test.ExpectError("too small");
}

OP_TEST(pool2d, GlobalIgnoresKsize) {
  const auto x = test.RandomInput("X", {2, 29, 25, 31});
  test.Attr("pooling_type", "avg");
  test.Attr("ksize", {-1, -1});
  test.Attr("global_pooling", true);
  std::vector<double> means;
  for (auto plane = x.begin(); plane != x.end(); plane += 25 * 31) {
    means.push_back(std::accumulate(plane, plane + (25 * 31), 0.0) / (25 * 31));
  }
  test.Expect("Out", {2, 29, 1, 1}, means);
}

OP_TEST(pool2d, TakesChannelsLast) {
  const auto x = test.RandomInput("X", {1, 1, 3, 29}, -2, -1);
  test.Attr("pooling_type", "max");
  test.Attr("ksize", {1, 3});
  test.Attr("data_format", "NHWC");
  std::vector<double> greatest(29);
  for (int c = 0; c < 29; ++c) {
    greatest[c] = std::max({x[c], x[29 + c], x[58 + c]});
  }
  test.Expect("Out", {1, 1, 1, 29}, greatest);
}

OP_TEST(pool2d, KeepsNanWhereverItIs) {
  test.Input("X", {1, 4, 1, 3},
             {kNan, 1, 2, 1, kNan, 2, 1, 2, kNan, -kInf, -kInf, -kInf});
  test.Attr("pooling_type", "max");
  test.Attr("ksize", {1, 3});
  test.Expect("Out", {1, 4, 1, 1}, {kNan, kNan, kNan, -kInf});
}

OP_TEST(pool2d, DilatesTheWindow) {
  PoolGrid(test, "avg", 2, 1);
  test.Attr("dilations", {2, 1});
  test.Expect("Out", {1, 1, 1, 2}, {4.5, 5.5});
}

OP_TEST(pool2d, ExactPaddingCountsWhatComesLast) {
  PoolGrid(test, "avg", 2, 2);
  test.Attr("paddings", {0, 1, 0, 1});
  test.Attr("exclusive", false);
  test.Attr("exact_padding", true);
  test.Expect("Out", {1, 1, 2, 2}, {3, 2.25, 3.75, 2.25});
}

// Two slices, of two lines of one pixel.
void PoolSlices(OpTest& test) {
  test.Input("X", {1, 1, 2, 2, 1}, {3, 12, 4, 5});
  test.Attr("ksize", {2, 1, 1});
}

OP_TEST(pool3d, TakesTheMean) {
  PoolSlices(test);
  test.Attr("pooling_type", "avg");
  test.Expect("Out", {1, 1, 1, 2, 1}, {3.5, 8.5});
}

OP_TEST(lp_pool3d, TakesTheNorm) {
  PoolSlices(test);
  test.Expect("Out", {1, 1, 1, 2, 1}, {5, 13});
}

OP_TEST(max_pool3d_with_index, FindsTheMaxima) {
  PoolSlices(test);
  test.Expect("Out", {1, 1, 1, 2, 1}, {4, 12});
  test.Expect("Mask", {1, 1, 1, 2, 1}, {2, 1});
}

OP_TEST(lp_pool2d, TakesTheNorm) {
  test.Input("X", {1, 2, 1, 2}, {3, 4, 5, -12});
  test.Attr("ksize", {1, 2});
  test.Expect("Out", {1, 2, 1, 1}, {5, 13});
}

OP_TEST(max_pool2d_with_index, FindsTheFirstMaximumOrNan) {
  test.Input("X", {1, 3, 1, 3}, {1, 7, 7, 2, kNan, 9, -kInf, -kInf, -kInf});
  test.Attr("ksize", {1, 3});
  test.Expect("Out", {1, 3, 1, 1}, {7, kNan, -kInf});
  test.Expect("Mask", {1, 3, 1, 1}, {1, 1, 0});
}

OP_TEST(unpool, PutsMaximaBack) {
  test.Input("X", {1, 2, 1, 1}, {7, 8});
  test.Input("Indices", {1, 2, 1, 1}, {3, 0});
  test.Attr("ksize", {2, 2});
  test.Expect("Out", {1, 2, 2, 2}, {0, 0, 0, 7, 8, 0, 0, 0});
}

OP_TEST(unpool3d, RefusesAnIndexOutside) {
  test.Input("X", {1, 1, 1, 1, 1}, {7});
  test.Input("Indices", {1, 1, 1, 1, 1}, {8});
  test.Attr("ksize", {2, 2, 2});
  test.ExpectError("index 8 is not in [0, 8)");
}

OP_TEST(unpool3d, TakesItsSize) {
  test.Input("X", {1, 1, 1, 1, 1}, {7});
  test.Input("Indices", {1, 1, 1, 1, 1}, {2});
  test.Attr("output_size", {3, 1, 1});
  test.Expect("Out", {1, 1, 3, 1, 1}, {0, 0, 7});
}

OP_TEST(pool2d, TakesItsSizeFromATensor) {
  PoolGrid(test, "avg", 2, 1);
  test.Input("KsizeTensor", {2}, {1, 3});
  test.Attr("adaptive", true);
  test.Expect("Out", {1, 1, 1, 3}, {4, 5, 6});
}

OP_TEST(pool2d, AMeanBeyondTheEndIsZero) {
  test.Input("X", {1, 1, 1, 5}, {1, 2, 3, 4, 5});
  test.Attr("pooling_type", "avg");
  test.Attr("strides", {1, 3});
  test.Attr("ceil_mode", true);
  test.Expect("Out", {1, 1, 1, 3}, {1, 4, 0});
}

OP_TEST(pool3d, AMeanBeyondTheEndIsZero) {
  test.Input("X", {1, 1, 5, 1, 1}, {1, 2, 3, 4, 5});
  test.Attr("pooling_type", "avg");
  test.Attr("strides", {3, 1, 1});
  test.Attr("ceil_mode", true);
  test.Attr("exclusive", false);
  test.Expect("Out", {1, 1, 3, 1, 1}, {1, 4, 0});
}

// Three windows of two, which overlap.
void SetUpPooling(OpTest& test, int axes, const std::string& type) {
  std::vector<int> window(axes, 1);
  window.back() = 2;
  test.Input("X", RowDims(axes, 4), {1, 5, 2, 3});
  test.Input("Grad", RowDims(axes, 3), {2, 4, 8});
  test.Attr("ksize", window);
  test.Attr("pooling_type", type);
}

OP_TEST(pool2d_grad, GoesToTheMaxima) {
  SetUpPooling(test, 2, "max");
  test.Expect("Out", RowDims(2, 4), {0, 6, 0, 8});
}

OP_TEST(pool3d_grad, GoesToTheMaxima) {
  SetUpPooling(test, 3, "max");
  test.Expect("Out", RowDims(3, 4), {0, 6, 0, 8});
}

OP_TEST(pool2d_grad, IsSharedByAnAverage) {
  SetUpPooling(test, 2, "avg");
  test.Expect("Out", RowDims(2, 4), {1, 3, 6, 4});
}

OP_TEST(pool2d_grad, GoesToTheFirstOfEqualMaxima) {
  test.Input("X", {1, 1, 2, 2}, {0, 7, 7, 7});
  test.Input("Grad", {1, 1, 1, 1}, {3});
  test.Attr("ksize", {2, 2});
  test.Attr("pooling_type", "max");
  test.Expect("Out", {1, 1, 2, 2}, {0, 3, 0, 0});
}

// The windows are {0, 1} and {2, 3, 4}.
OP_TEST(fractional_max_pool2d, TilesARowUnevenly) {
  test.Input("x", {1, 1, 1, 5}, {3, 1, 2, 5, 4});
  test.Attr("output_size", {1, 2});
  test.Attr("random_u", 0.125);
  test.Expect("out", {1, 1, 1, 2}, {3, 5});
  test.Expect("mask", {1, 1, 1, 2}, {0, 3}, DataType::kInt32);
}

OP_TEST(fractional_max_pool3d, SpreadsWindowsOfOneSize) {
  test.Input("x", {1, 1, 5, 1, 1}, {1, 3, 9, 5, 4});
  test.Attr("output_size", {2, 1, 1});
  test.Attr("kernel_size", {2, 1, 1});
  test.Attr("random_u", 0.5);
  test.Expect("out", {1, 1, 2, 1, 1}, {3, 5});
}

}  // namespace
}  // namespace oarlock
