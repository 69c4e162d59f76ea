#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(lookup_table, DropsTheLastDim) {
  test.Input("W", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Ids", {2, 1}, {2, 0});
  test.Expect("Out", {2, 2}, {5, 6, 1, 2});
}

OP_TEST(lookup_table_v2, GivesZerosForPadding) {
  test.Input("W", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Ids", {2, 1}, {2, 1}, DataType::kInt32);
  test.Attr("padding_idx", 1);
  test.Expect("Out", {2, 1, 2}, {5, 6, 0, 0});
}

OP_TEST(lookup_table_v2, RefusesANegativeId, kTypes<float>) {
  test.RandomInput("W", {3, 2});
  test.Input("Ids", {1}, {-1});
  test.ExpectError("id -1 is not in [0, 3)");
}

OP_TEST(pixel_shuffle, MakesBlocks) {
  test.Input("X", {1, 4, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Attr("upscale_factor", 2);
  test.Expect("Out", {1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8});
}

OP_TEST(pixel_unshuffle, MakesChannels) {
  test.Input("X", {1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8});
  test.Attr("downscale_factor", 2);
  test.Expect("Out", {1, 4, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
}

void Interleave(OpTest& test, const char* attr) {
  test.Input("X", {1, 6, 1, 1}, {1, 2, 3, 4, 5, 6});
  test.Attr(attr, 2);
  test.Expect("Out", {1, 6, 1, 1}, {1, 4, 2, 5, 3, 6});
}

OP_TEST(shuffle_channel, Interleaves) { Interleave(test, "group"); }
OP_TEST(channel_shuffle, Interleaves) { Interleave(test, "groups"); }

OP_TEST(temporal_shift, MovesChannelsBothWays) {
  test.Input("X", {2, 4, 1, 1}, {1, 2, 3, 4, 5, 6, 7, 8});
  test.Attr("seg_num", 2);
  test.Expect("Out", {2, 4, 1, 1}, {0, 6, 3, 4, 1, 0, 7, 8});
}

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
