#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "oarlock/operators/common/piecewise.h"
#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

using Pair = std::array<int, 2>;

struct Conv {
  int images = 1;
  int in = 3;
  int out = 4;
  Pair size = {6, 7};
  Pair filter = {3, 3};
  Pair strides = {1, 1};
  Pair dilations = {1, 1};
  // Top, bottom, left and right, as the reference applies them.
  std::vector<int> paddings = {0, 0, 0, 0};
  int groups = 1;
  Pair out_size = {};
  bool has_bias = false;
  bool channels_last = false;
  bool is_transposed = false;
  std::function<double(double)> activation = [](double x) { return x; };
};

// The definition: every tap joins one pixel of the smaller image to one of the
// larger, and a transposed convolution sends the product the other way.
void CheckConv(OpTest& test, const Conv& c) {
  const auto dims = [&](int channels, Pair size) {
    return c.channels_last ? DDim{c.images, size[0], size[1], channels}
                           : DDim{c.images, channels, size[0], size[1]};
  };
  const auto at = [&](int channels, Pair size, int n, int channel, Pair p) {
    const int pixel = (p[0] * size[1]) + p[1];
    const int pixels = size[0] * size[1];
    return (n * channels * pixels) + (c.channels_last
                                          ? (pixel * channels) + channel
                                          : (channel * pixels) + pixel);
  };
  const int small_channels = c.is_transposed ? c.in : c.out;
  const int per_group = (c.is_transposed ? c.out : c.in) / c.groups;
  const Pair small = c.is_transposed ? c.size : c.out_size;
  const Pair large = c.is_transposed ? c.out_size : c.size;
  const int taps = c.filter[0] * c.filter[1];

  const auto x = test.RandomInput("Input", dims(c.in, c.size));
  const auto w = test.RandomInput(
      "Filter", {small_channels, per_group, c.filter[0], c.filter[1]});
  const auto bias = c.has_bias ? test.RandomInput("Bias", {c.out})
                               : std::vector<double>(c.out);
  test.Attr("strides", {c.strides[0], c.strides[1]});
  test.Attr("dilations", {c.dilations[0], c.dilations[1]});
  test.Attr("paddings", c.paddings);
  test.Attr("groups", c.groups);
  test.Attr("data_format", c.channels_last ? "NHWC" : "NCHW");

  std::vector<double> y(dims(c.out, c.out_size).numel());
  for (int index = 0; index < std::ssize(w); ++index) {
    const int a = index / taps / per_group;
    const int b = (a / (small_channels / c.groups) * per_group) +
                  (index / taps % per_group);
    const Pair tap = {index % taps / c.filter[1], index % c.filter[1]};
    for (int i = 0; i < c.images * small[0] * small[1]; ++i) {
      const int n = i / (small[0] * small[1]);
      const Pair p = {i / small[1] % small[0], i % small[1]};
      const Pair q = {
          (p[0] * c.strides[0]) + (tap[0] * c.dilations[0]) - c.paddings[0],
          (p[1] * c.strides[1]) + (tap[1] * c.dilations[1]) - c.paddings[2]};
      if (q[0] < 0 || q[0] >= large[0] || q[1] < 0 || q[1] >= large[1]) {
        continue;
      }
      if (c.is_transposed) {
        y[at(c.out, large, n, b, q)] += w[index] * x[at(c.in, small, n, a, p)];
      } else {
        y[at(c.out, small, n, a, p)] += w[index] * x[at(c.in, large, n, b, q)];
      }
    }
  }
  for (int i = 0; i < std::ssize(y); ++i) {
    const int channel =
        (c.channels_last ? i : i / (c.out_size[0] * c.out_size[1])) % c.out;
    y[i] = c.activation(y[i] + bias[channel]);
  }
  test.Expect("Output", dims(c.out, c.out_size), y);
}

OP_TEST(conv2d, SumsAKnownWindow) {
  test.Input("Input", {1, 1, 2, 3}, {1, 2, 3, 4, 5, 6});
  test.Input("Filter", {1, 1, 2, 2}, {1, 10, 100, 1000});
  test.Expect("Output", {1, 1, 1, 2}, {5421, 6532});
}

OP_TEST(conv2d, PadsEachSideItsOwnWay) {
  CheckConv(test, {.images = 2,
                   .paddings = {1, 0, 2, 1},
                   .out_size = {5, 8},
                   .has_bias = true});
}

OP_TEST(conv2d, StridesAndDilates) {
  CheckConv(test, {.size = {11, 12},
                   .filter = {3, 2},
                   .strides = {2, 3},
                   .dilations = {2, 3},
                   .paddings = {2, 2, 1, 1},
                   .out_size = {6, 4}});
}

OP_TEST(conv2d, GivesTheBiasWhereAllIsPadding) {
  CheckConv(test, {.size = {2, 2},
                   .filter = {1, 2},
                   .paddings = {2, 2, 3, 3},
                   .out_size = {6, 7},
                   .has_bias = true});
}

// These numbers of channels take one, two and three vectors, whole and ragged.
OP_TEST(conv2d, WithOneOutputChannel) {
  CheckConv(test, {.out = 1, .out_size = {4, 5}});
}
OP_TEST(conv2d, With16OutputChannels) {
  CheckConv(test, {.out = 16, .out_size = {4, 5}});
}
OP_TEST(conv2d, With22OutputChannels) {
  CheckConv(test, {.out = 22, .out_size = {4, 5}});
}
OP_TEST(conv2d, With48OutputChannels) {
  CheckConv(test, {.out = 48, .out_size = {4, 5}});
}

OP_TEST(conv2d, PointwiseOverManyBlocksAndPanels) {
  CheckConv(test, {.images = 2,
                   .in = 17,
                   .out = 107,
                   .size = {9, 11},
                   .filter = {1, 1},
                   .out_size = {9, 11},
                   .has_bias = true});
}

OP_TEST(conv2d, SplitsIntoGroups) {
  CheckConv(test, {.in = 6,
                   .out = 9,
                   .paddings = {1, 1, 1, 1},
                   .groups = 3,
                   .out_size = {6, 7},
                   .has_bias = true});
}

OP_TEST(conv2d, TakesChannelsLast) {
  CheckConv(test, {.images = 2,
                   .out_size = {4, 5},
                   .has_bias = true,
                   .channels_last = true});
}

OP_TEST(conv2d, SamePaddingPutsTheOddCellAtTheEnd) {
  test.Attr("padding_algorithm", "SAME");
  CheckConv(test,
            {.strides = {2, 2}, .paddings = {0, 1, 1, 1}, .out_size = {3, 4}});
  test.Attr("paddings", {5, 5});
}

OP_TEST(conv2d, ValidPaddingIgnoresPaddings) {
  test.Attr("padding_algorithm", "VALID");
  CheckConv(test, {.out_size = {4, 5}});
  test.Attr("paddings", {5, 5});
}

OP_TEST(conv2d, TakesAnEmptyBatch) {
  CheckConv(test, {.images = 0, .out_size = {4, 5}});
}

OP_TEST(conv2d, RefusesTheWrongChannels, kTypes<float>) {
  test.RandomInput("Input", {1, 2, 4, 4});
  test.RandomInput("Filter", {1, 3, 1, 1});
  test.ExpectError("Input has 2 channels");
}

OP_TEST(conv2d, RefusesAnImageSmallerThanTheFilter, kTypes<float>) {
  test.RandomInput("Input", {1, 1, 2, 4});
  test.RandomInput("Filter", {1, 1, 3, 3});
  test.ExpectError("too small");
}

OP_TEST(conv2d, RefusesAnOutputLargerThanMemory, kTypes<float>) {
  test.RandomInput("Input", {1, 1, 1, 1});
  test.RandomInput("Filter", {1, 1, 1, 1});
  test.Attr("paddings", {200000000, 200000000});
  test.ExpectError("out of memory");
}

OP_TEST(depthwise_conv2d, WithRaggedChannels) {
  CheckConv(test, {.images = 2,
                   .in = 29,
                   .out = 29,
                   .size = {7, 13},
                   .filter = {5, 5},
                   .strides = {2, 1},
                   .paddings = {2, 2, 2, 2},
                   .groups = 29,
                   .out_size = {4, 13},
                   .has_bias = true});
}

OP_TEST(depthwise_conv2d, WithAChannelMultiplier) {
  CheckConv(test, {.in = 3, .out = 6, .groups = 3, .out_size = {4, 5}});
}

OP_TEST(conv2d_transpose, DoublesWithoutOverlap) {
  CheckConv(test, {.in = 5,
                   .out = 9,
                   .filter = {2, 2},
                   .strides = {2, 2},
                   .out_size = {12, 14},
                   .has_bias = true,
                   .is_transposed = true});
}

OP_TEST(conv2d_transpose, OverlapsPadsAndDilates) {
  test.Attr("output_padding", {1, 2});
  CheckConv(test, {.images = 2,
                   .in = 4,
                   .out = 6,
                   .size = {4, 5},
                   .filter = {4, 3},
                   .strides = {2, 4},
                   .dilations = {1, 2},
                   .paddings = {1, 2, 0, 1},
                   .groups = 2,
                   .out_size = {8, 22},
                   .has_bias = true,
                   .is_transposed = true});
}

OP_TEST(conv2d_transpose, TakesAnOutputSizeAndChannelsLast) {
  test.Attr("output_size", {14, 9});
  CheckConv(test, {.strides = {2, 1},
                   .out_size = {14, 9},
                   .channels_last = true,
                   .is_transposed = true});
}

OP_TEST(conv2d_transpose, RefusesAnOutputSizeOutOfReach, kTypes<float>) {
  test.RandomInput("Input", {1, 1, 2, 2});
  test.RandomInput("Filter", {1, 1, 2, 2});
  test.Attr("output_size", {3, 9});
  test.ExpectError("output_size asks for a size of 9");
}

OP_TEST(depthwise_conv2d_transpose, Upsamples) {
  CheckConv(test, {.in = 10,
                   .out = 10,
                   .filter = {4, 4},
                   .strides = {2, 2},
                   .paddings = {1, 1, 1, 1},
                   .groups = 10,
                   .out_size = {12, 14},
                   .has_bias = true,
                   .is_transposed = true});
}

void Activate(OpTest& test, const char* type, Conv conv) {
  const auto attr = [](std::string_view name) {
    return name == "offset" ? 0.5F : 2.0F;
  };
  test.Attr("activation", ToAttribute(*AsActivation(type, attr)));
  conv.has_bias = true;
  CheckConv(test, conv);
}

OP_TEST(activated_conv2d, Clamps) {
  Activate(test, "relu6",
           {.out = 19, .out_size = {4, 5}, .activation = [](double x) {
              return std::clamp(x, 0.0, 2.0);
            }});
}

OP_TEST(activated_conv2d, Gates) {
  Activate(test, "hard_swish",
           {.out = 32, .out_size = {4, 5}, .activation = [](double x) {
              return x * std::clamp(x + 0.5, 0.0, 2.0) / 2;
            }});
}

OP_TEST(activated_conv2d, RampsDepthwise) {
  Activate(test, "hard_sigmoid",
           {.in = 21,
            .out = 21,
            .groups = 21,
            .out_size = {4, 5},
            .activation = [](double x) {
              return std::clamp((2 * x) + 0.5, 0.0, 1.0);
            }});
}

OP_TEST(activated_conv2d_transpose, Leaks) {
  Activate(test, "leaky_relu",
           {.out_size = {8, 9},
            .is_transposed = true,
            .activation = [](double x) { return x < 0 ? 2 * x : x; }});
}

OP_TEST(conv3d, SlidesThroughTheDepth) {
  test.Input("Input", {1, 1, 3, 1, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Filter", {2, 1, 2, 1, 1}, {1, 10, -1, 0});
  test.Attr("paddings", {1, 0, 0});
  test.Attr("strides", {2, 1, 1});
  test.Expect("Output", {1, 2, 2, 1, 2}, {10, 20, 53, 64, 0, 0, -3, -4});
}

OP_TEST(conv3d_transpose, SpreadsThroughTheDepth) {
  test.Input("Input", {1, 1, 2, 1, 1}, {1, 2});
  test.Input("Filter", {1, 2, 3, 1, 1}, {1, 10, 100, 3, 4, 5});
  test.Attr("strides", {2, 1, 1});
  test.Expect("Output", {1, 2, 5, 1, 1},
              {1, 10, 102, 20, 200, 3, 4, 11, 8, 10});
}

OP_TEST(conv2d_transpose, SamePaddingMayBeNegative) {
  test.Input("Input", {1, 1, 1, 2}, {1, 2});
  test.Input("Filter", {1, 2, 1, 1}, {1, 3});
  test.Attr("strides", {2, 3});
  test.Attr("padding_algorithm", "SAME_UPPER");
  test.Expect("Output", {1, 2, 2, 6}, {0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 2, 0,  //
                                       0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 6, 0});
}

OP_TEST(activated_conv2d, GatesEachImage) {
  test.Input("Input", {2, 2, 1, 2}, {1, 2, 3, 4, 1, 2, 3, 4});
  test.Input("Gate", {2, 2, 1, 1}, {1, 0, 0.5, 2});
  test.Input("Filter", {1, 2, 1, 1}, {2, 10});
  test.Input("Bias", {1}, {100});
  test.Expect("Output", {2, 1, 1, 2}, {102, 104, 161, 182});
}

OP_TEST(activated_conv2d, RefusesAGateForALargerFilter) {
  test.RandomInput("Input", {1, 2, 3, 3});
  test.RandomInput("Gate", {1, 2, 1, 1});
  test.RandomInput("Filter", {1, 2, 3, 3});
  test.ExpectError("Filter");
}

OP_TEST(conv2d, GroupsOfTwo) {
  CheckConv(test, {.in = 10, .out = 10, .groups = 5, .out_size = {4, 5}});
}

OP_TEST(conv2d, GroupsOfFour) {
  CheckConv(test, {.in = 20, .out = 20, .groups = 5, .out_size = {4, 5}});
}

OP_TEST(conv2d, GroupsOfEight) {
  CheckConv(test, {.in = 40, .out = 40, .groups = 5, .out_size = {4, 5}});
}

}  // namespace
}  // namespace oarlock
