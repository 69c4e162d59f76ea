// Cases whose values fit the dtypes that these operators' other cases do not.

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(assign, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Expect("Out", {1, 2, 2}, {1, 2, 0, 7});
}

OP_TEST(concat, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axis", 0);
  test.Expect("Out", {2, 2, 2}, {1, 2, 0, 7, 1, 2, 0, 7});
}

OP_TEST(ensure_rank, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("rank", 3);
  test.Expect("Out", {1, 2, 2}, {1, 2, 0, 7});
}

OP_TEST(flatten, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axis", 1);
  test.Expect("Out", {1, 4}, {1, 2, 0, 7});
}

OP_TEST(flatten2, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axis", 1);
  test.Expect("Out", {1, 4}, {1, 2, 0, 7});
}

OP_TEST(flatten_contiguous_range, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("start_axis", 1);
  test.Attr("stop_axis", 2);
  test.Expect("Out", {1, 4}, {1, 2, 0, 7});
}

OP_TEST(reshape, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("shape", {4, 1});
  test.Expect("Out", {4, 1}, {1, 2, 0, 7});
}

OP_TEST(reshape2, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("shape", {4, 1});
  test.Expect("Out", {4, 1}, {1, 2, 0, 7});
}

OP_TEST(squeeze2, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axes", 0);
  test.Expect("Out", {2, 2}, {1, 2, 0, 7});
}

OP_TEST(unsqueeze2, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axes", 3);
  test.Expect("Out", {1, 2, 2, 1}, {1, 2, 0, 7});
}

OP_TEST(transpose2, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("axis", {0, 2, 1});
  test.Expect("Out", {1, 2, 2}, {1, 0, 2, 7});
}

OP_TEST(slice, TakesSmallNumbers, kFourBitTypes) {
  test.Input("Input", {3}, {1, 2, 7});
  test.Attr("axes", 0);
  test.Attr("starts", 1);
  test.Attr("ends", 3);
  test.Expect("Out", {2}, {2, 7});
}

OP_TEST(split, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {1, 2, 2}, {1, 2, 0, 7});
  test.Attr("num", 2);
  test.Attr("axis", 2);
  test.Expect("Out", {1, 2, 1}, {1, 0});
  test.Expect("Out", {1, 2, 1}, {2, 7});
}

OP_TEST(pad, TakesSmallNumbers, kFourBitTypes) {
  test.Input("X", {2}, {1, 2});
  test.Attr("paddings", {1, 0});
  test.Attr("pad_value", 7);
  test.Expect("Out", {3}, {7, 1, 2});
}

OP_TEST(set_value, TakesSmallNumbers, kFourBitTypes) {
  test.Input("Input", {3}, {1, 2, 3});
  test.Input("ValueTensor", {1}, {7});
  test.Attr("axes", 0);
  test.Attr("starts", 1);
  test.Attr("ends", 2);
  test.Attr("steps", 1);
  test.Expect("Out", {3}, {1, 7, 3});
}

OP_TEST(cumprod, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {1, 3}, {2, 3, 4});
  test.Expect("Out", {1, 3}, {2, 6, 24});
}

OP_TEST(dot, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("Y", {2}, {2, 3});
  test.Expect("Out", {}, {14});
}

OP_TEST(elementwise_div, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("Y", {2}, {2, 3});
  test.Expect("Out", {2}, {3, 0});
}

OP_TEST(elementwise_fmod, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("Y", {2}, {2, 3});
  test.Expect("Out", {2}, {1, 0});
}

OP_TEST(elementwise_heaviside, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("Y", {2}, {2, 3});
  test.Expect("Out", {2}, {1, 3});
}

OP_TEST(elementwise_pow, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("Y", {2}, {2, 3});
  test.Expect("Out", {2}, {49, 0});
}

OP_TEST(reduce_mean, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Expect("Out", {}, {3});
}

OP_TEST(sum, TakesSmallNumbers, kIndexTypes) {
  test.Input("X", {2}, {7, 0});
  test.Input("X", {2}, {7, 0});
  test.Expect("Out", {2}, {14, 0});
}

OP_TEST(grid_sampler, TakesSmallNumbers, kTypes<float>) {
  test.Input("X", {1, 1, 2, 2}, {1, 2, 3, 4});
  test.Input("Grid", {1, 1, 2, 2}, {0, 0, 1, -1});
  test.Expect("Output", {1, 1, 1, 2}, {2.5, 2});
}

OP_TEST(sequence_softmax, TakesSmallNumbers, kTypes<float>) {
  test.Input("X", {3, 1}, {2, 2, 5});
  test.SetLoD("X", {{0, 2, 3}});
  test.Expect("Out", {3, 1}, {0.5, 0.5, 1});
}

}  // namespace
}  // namespace oarlock
