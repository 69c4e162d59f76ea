#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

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

}  // namespace
}  // namespace oarlock
