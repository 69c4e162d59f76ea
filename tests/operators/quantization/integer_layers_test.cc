// The integer layers against sums in int64, bit for bit. The suite runs on each
// instruction set, and constant weights take another method than fed ones.

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

using Integers = std::vector<int64_t>;

enum class Draw : uint8_t {
  // Small, with a few that must be split off.
  kTrained,
  // Twice as wide.
  kWide,
  kUniform,
  // The two ends of the range, or the upper one alone.
  kExtremes,
  kGreatest,
};

int64_t LeastOf(DataType dtype) { return dtype == DataType::kInt8 ? -128 : 0; }

Integers DrawBytes(int64_t count, DataType dtype, Draw draw) {
  std::mt19937 random(count);
  std::normal_distribution<double> normal(128, draw == Draw::kWide ? 32 : 16);
  Integers bytes(count);
  for (int64_t& byte : bytes) {
    const int64_t uniform = random() % 256;
    byte = draw == Draw::kGreatest   ? 255
           : draw == Draw::kExtremes ? uniform % 2 * 255
           : draw == Draw::kUniform || random() % 512 == 0
               ? uniform
               : std::clamp<int64_t>(std::lround(normal(random)), 0, 255);
    byte += LeastOf(dtype);
  }
  return bytes;
}

struct Layer {
  int images = 1;
  int height = 5;
  int width = 6;
  int inputs = 8;
  int outputs = 16;
  int groups = 1;
  int window = 3;
  int stride = 1;
  int dilation = 1;
  int padding = 1;
  DataType weights = DataType::kInt8;
  Draw draw = Draw::kTrained;
};

struct Sums {
  DDim dims;
  Integers values;

  size_t ChannelOf(size_t index) const {
    return index / (dims[2] * dims[3]) % dims[1];
  }
};

Sums SetUpLayer(OpTest& test, const Layer& l) {
  const int inputs = l.inputs / l.groups;
  const DDim image = {l.images, l.inputs, l.height, l.width};
  const DDim filter = {l.outputs, inputs, l.window, l.window};
  const bool is_extreme =
      l.draw == Draw::kExtremes || l.draw == Draw::kGreatest;
  const Integers x = DrawBytes(image.numel(), test.dtype(),
                               is_extreme ? l.draw : Draw::kUniform);
  const Integers w = DrawBytes(filter.numel(), l.weights, l.draw);
  const int64_t x_zero = LeastOf(test.dtype()) + (is_extreme ? 0 : 101);
  Integers w_zeros;
  for (int o = 0; o < l.outputs; ++o) {
    w_zeros.push_back(LeastOf(l.weights) + (is_extreme
                                                ? std::min(o % 3 * 128, 255)
                                                : 126 + (o % 5)));
  }
  test.Input("Input", image, x);
  test.Input("Filter", filter, w, l.weights);
  test.Input("InputZeroPoint", {}, {x_zero});
  test.Input("WeightZeroPoint", {l.outputs}, w_zeros, l.weights);
  test.Attr("groups", l.groups);
  test.Attr("strides", {l.stride, l.stride});
  test.Attr("dilations", {l.dilation, l.dilation});
  test.Attr("paddings", {l.padding, l.padding});

  const auto size = [&](int input) {
    return ((input + (2 * l.padding) - (l.dilation * (l.window - 1)) - 1) /
            l.stride) +
           1;
  };
  Sums sums = {{l.images, l.outputs, size(l.height), size(l.width)}, {}};
  const int64_t taps = int64_t{l.window} * l.window;
  for (int64_t i = 0; i < sums.dims.numel(); ++i) {
    const auto o = static_cast<int64_t>(sums.ChannelOf(i));
    const int64_t first = (i / (sums.dims.numel() / l.images) * l.inputs) +
                          (o / (l.outputs / l.groups) * inputs);
    int64_t sum = 0;
    for (int64_t k = 0; k < inputs * taps; ++k) {
      const int64_t row = (i / sums.dims[3] % sums.dims[2] * l.stride) +
                          (k % taps / l.window * l.dilation) - l.padding;
      const int64_t column = (i % sums.dims[3] * l.stride) +
                             (k % l.window * l.dilation) - l.padding;
      if (row < 0 || row >= l.height || column < 0 || column >= l.width) {
        continue;
      }
      sum +=
          (x[((((first + (k / taps)) * l.height) + row) * l.width) + column] -
           x_zero) *
          (w[(o * inputs * taps) + k] - w_zeros[o]);
    }
    sums.values.push_back(sum);
  }
  return sums;
}

void ExpectSums(OpTest& test, const Layer& layer) {
  const Sums sums = SetUpLayer(test, layer);
  test.Expect("Output", sums.dims, sums.values, DataType::kInt32);
}

OP_TEST(quantized_conv2d, SumsTrainedWeights) {
  ExpectSums(test, {.images = 2, .inputs = 24, .outputs = 72});
}
OP_TEST(quantized_conv2d, SumsWideWeights) {
  ExpectSums(test, {.inputs = 20, .outputs = 40, .draw = Draw::kWide});
}
OP_TEST(quantized_conv2d, SumsUniformWeights) {
  ExpectSums(test, {.outputs = 19, .draw = Draw::kUniform});
}
OP_TEST(quantized_conv2d, SumsUnsignedWeights) {
  ExpectSums(test, {.weights = DataType::kUInt8});
}
OP_TEST(quantized_conv2d, SumsExtremes) {
  ExpectSums(test, {.outputs = 21, .draw = Draw::kExtremes});
}
OP_TEST(quantized_conv2d, NeverSaturates) {
  ExpectSums(test, {.inputs = 32, .draw = Draw::kGreatest});
}
// Without VNNI, constant 3x3 filters of these sizes take Winograd's method.
OP_TEST(quantized_conv2d, CoversOddSizesWithTiles) {
  ExpectSums(test, {.images = 2,
                    .height = 9,
                    .width = 13,
                    .inputs = 33,
                    .outputs = 70,
                    .draw = Draw::kUniform});
}
OP_TEST(quantized_conv2d, TilesAWideImageWithoutPadding) {
  ExpectSums(test, {.height = 4,
                    .width = 70,
                    .inputs = 32,
                    .outputs = 32,
                    .padding = 0,
                    .weights = DataType::kUInt8,
                    .draw = Draw::kExtremes});
}
OP_TEST(quantized_conv2d, TilesTheLargestSums) {
  ExpectSums(test, {.height = 4,
                    .width = 4,
                    .inputs = 900,
                    .outputs = 32,
                    .padding = 0,
                    .draw = Draw::kGreatest});
}
OP_TEST(quantized_conv2d, TakesThreeChannels) {
  ExpectSums(test, {.height = 12,
                    .width = 17,
                    .inputs = 3,
                    .window = 7,
                    .stride = 2,
                    .padding = 3});
}
OP_TEST(quantized_conv2d, ReadsPointwiseInPlace) {
  ExpectSums(test, {.height = 9,
                    .width = 15,
                    .inputs = 12,
                    .outputs = 40,
                    .window = 1,
                    .padding = 0});
}
OP_TEST(quantized_conv2d, StridesWithoutPadding) {
  ExpectSums(test, {.stride = 2, .padding = 0});
}
OP_TEST(quantized_conv2d, Dilates) {
  ExpectSums(test, {.inputs = 5, .dilation = 2, .padding = 2});
}
OP_TEST(quantized_conv2d, PadsBeyondTheWindow) {
  ExpectSums(test, {.window = 1, .stride = 3, .padding = 4});
}
OP_TEST(quantized_conv2d, SplitsIntoGroups) {
  ExpectSums(test, {.inputs = 18, .outputs = 60, .groups = 3});
}
OP_TEST(quantized_conv2d, MergesNarrowGroups) {
  ExpectSums(test, {.inputs = 6, .outputs = 12, .groups = 6});
}
OP_TEST(quantized_conv2d, IsDepthwise) {
  ExpectSums(test, {.inputs = 75,
                    .outputs = 75,
                    .groups = 75,
                    .stride = 2,
                    .draw = Draw::kUniform});
}
OP_TEST(quantized_conv2d, IsDepthwiseAtTheExtremes) {
  ExpectSums(
      test, {.inputs = 16, .groups = 16, .window = 4, .draw = Draw::kExtremes});
}

// Powers of two make the float32 arithmetic exact, and ties frequent.
std::vector<double> SetUpScaling(OpTest& test, const Sums& sums) {
  std::vector<double> scales;
  Integers biases;
  for (int o = 0; o < sums.dims[1]; ++o) {
    scales.push_back(std::ldexp(1, -5 - (o % 3)));
    biases.push_back((o * 37) - 500);
  }
  test.Input("Scale", {sums.dims[1]}, scales, DataType::kFloat32);
  test.Input("IntegerBias", {sums.dims[1]}, biases, DataType::kInt32);
  std::vector<double> scaled;
  for (size_t i = 0; i < sums.values.size(); ++i) {
    const size_t o = sums.ChannelOf(i);
    scaled.push_back(static_cast<double>(sums.values[i] + biases[o]) *
                     scales[o]);
  }
  return scaled;
}

OP_TEST(quantized_conv2d, RequantizesWithTiesToEven) {
  const Sums sums = SetUpLayer(test, {.outputs = 45});
  std::vector<double> out = SetUpScaling(test, sums);
  const auto least = static_cast<double>(LeastOf(test.dtype()));
  for (double& y : out) {
    y = least + std::clamp(std::nearbyint(y) + 77, 3.0, 255.0);
  }
  test.Attr("dtype", test.dtype());
  test.Attr("zero_point", LeastOf(test.dtype()) + 77);
  test.Attr("min", LeastOf(test.dtype()) + 3);
  test.Expect("Output", sums.dims, out);
}

OP_TEST(quantized_conv2d, LooksUpAndAddsAResidual, kTypes<uint8_t>) {
  const Sums sums = SetUpLayer(test, {.height = 9, .width = 9, .outputs = 70});
  std::vector<double> out = SetUpScaling(test, sums);
  const std::vector<double> table =
      test.Input("Table", {256}, DrawBytes(256, test.dtype(), Draw::kUniform));
  const std::vector<double> residual =
      test.Input("Residual", sums.dims,
                 DrawBytes(sums.dims.numel(), test.dtype(), Draw::kUniform));
  for (size_t i = 0; i < out.size(); ++i) {
    const double own = table[static_cast<size_t>(
        std::clamp(std::nearbyint(out[i]) + 128, 0.0, 255.0))];
    out[i] = std::clamp(
        std::nearbyint((((own - 9) * 0.5) + ((residual[i] - 200) * 2)) / 4) +
            50,
        50.0, 255.0);
  }
  for (const auto& [name, value] : AttributeMap{{"dtype", DataType::kUInt8},
                                                {"zero_point", 128},
                                                {"x_scale", 0.5},
                                                {"x_zero_point", 9},
                                                {"y_scale", 2},
                                                {"y_zero_point", 200},
                                                {"out_scale", 4},
                                                {"out_zero_point", 50},
                                                {"out_range", {50, 255}}}) {
    test.Attr(name, value);
  }
  test.Expect("Output", sums.dims, out);
}

OP_TEST(quantized_conv2d, GivesFloatsWithAnEpilogue) {
  const Sums sums = SetUpLayer(test, {.outputs = 11});
  std::vector<double> out = SetUpScaling(test, sums);
  const auto biases =
      test.Input("Bias", {11}, DrawBytes(11, DataType::kInt8, Draw::kUniform),
                 DataType::kFloat32);
  const auto residual =
      test.Input("Residual", sums.dims,
                 DrawBytes(sums.dims.numel(), DataType::kInt8, Draw::kUniform),
                 DataType::kFloat32);
  for (size_t i = 0; i < out.size(); ++i) {
    out[i] = std::clamp(out[i] + biases[sums.ChannelOf(i)] + residual[i], 0.0,
                        600.0);
  }
  test.Attr("dtype", DataType::kFloat32);
  test.Attr("activation", std::vector<float>{1, 1, 0, 0, 600});
  test.ExpectExactly("Output", sums.dims, out, DataType::kFloat32);
}

OP_TEST(quantized_conv2d, RefusesScalesOfAnotherCount) {
  SetUpLayer(test, {});
  test.Input("Scale", {3}, {1, 1, 1}, DataType::kFloat32);
  test.Attr("dtype", DataType::kFloat32);
  test.ExpectError(
      "Scale must have one element, or one for each of 16 channels");
}

OP_TEST(quantized_conv2d, RefusesAZeroPointOutOfRange) {
  SetUpScaling(test, SetUpLayer(test, {}));
  test.Attr("dtype", DataType::kInt8);
  test.Attr("zero_point", 128);
  test.ExpectError("zero_point is 128, which is no int8");
}

// X has `batches` matrices. Y has one, or as many, and is transposed if so.
void ExpectIntegerMatmul(OpTest& test, int64_t batches, int64_t rows,
                         int64_t depth, int64_t columns, bool is_batched,
                         Draw draw) {
  const DDim y_dims =
      is_batched ? DDim{batches, columns, depth} : DDim{depth, columns};
  const Integers x = DrawBytes(batches * rows * depth, test.dtype(),
                               draw == Draw::kTrained ? Draw::kUniform : draw);
  const Integers y = DrawBytes(y_dims.numel(), DataType::kInt8, draw);
  const int64_t zero = LeastOf(test.dtype()) + 1;
  test.Input("X", {batches, rows, depth}, x);
  test.Input("Y", y_dims, y, DataType::kInt8);
  test.Input("InputZeroPoint", {1}, {zero});
  test.Attr("trans_y", is_batched);
  Integers sums(batches * rows * columns);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t row = i / columns;
    for (int64_t k = 0; k < depth; ++k) {
      sums[i] +=
          (x[(row * depth) + k] - zero) *
          y[is_batched
                ? ((((row / rows) * columns) + (i % columns)) * depth) + k
                : (k * columns) + (i % columns)];
    }
  }
  test.Expect("Out", {batches, rows, columns}, sums, DataType::kInt32);
}

OP_TEST(quantized_matmul, SumsManyRows) {
  ExpectIntegerMatmul(test, 2, 35, 68, 83, false, Draw::kTrained);
}
OP_TEST(quantized_matmul, SumsOneRow) {
  ExpectIntegerMatmul(test, 1, 1, 1001, 9, false, Draw::kTrained);
}
OP_TEST(quantized_matmul, NeverSaturates) {
  ExpectIntegerMatmul(test, 1, 7, 4096, 3, false, Draw::kGreatest);
}
OP_TEST(quantized_matmul, TakesBatches) {
  ExpectIntegerMatmul(test, 3, 5, 7, 18, true, Draw::kExtremes);
}
OP_TEST(quantized_matmul, SumsNothingToZero) {
  ExpectIntegerMatmul(test, 1, 2, 0, 3, false, Draw::kUniform);
}

}  // namespace
}  // namespace oarlock
