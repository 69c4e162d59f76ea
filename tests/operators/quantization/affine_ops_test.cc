#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

// Enough for whole blocks of vectors, single vectors and a rest.
constexpr int kManyElements = 128 + 16 + 5;

void SetAffine(OpTest& test, const DDim& dims, const Values& scales,
               const Values& zeros) {
  test.Input("Scale", dims, scales, DataType::kFloat32);
  test.Input("ZeroPoint", dims, zeros, DataType::kFloat32);
}

std::vector<double> CountingFrom(double first, double step = 1) {
  std::vector<double> values(kManyElements);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = first + (step * static_cast<double>(i));
  }
  return values;
}

OP_TEST(affine_quantize, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  std::vector<double> out = test.Input("X", {kManyElements}, CountingFrom(-74));
  SetAffine(test, {}, {2}, {101});
  for (double& x : out) x = std::nearbyint(x / 2) + 101;
  test.Expect("Out", {kManyElements}, out, DataType::kUInt8);
}

OP_TEST(affine_quantize, SaturatesByChannel) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  test.Input("X", {2, 4}, {-kInf, -3, 1000, std::nan(""), -1000, 3, kInf, 0});
  SetAffine(test, {2, 1}, {1, 0.5}, {0, -7});
  test.Attr("dtype", DataType::kInt8);
  test.Attr("min", -127);
  test.Expect("Out", {2, 4}, {-127, -3, 127, -127, -127, -1, 127, -7},
              DataType::kInt8);
}

OP_TEST(affine_quantize, GivesSixteenBits) {
  test.Input("X", {4}, {-60000, -2.5, 300, 60000});
  SetAffine(test, {}, {1}, {1});
  test.Attr("dtype", DataType::kInt16);
  test.Expect("Out", {4}, {-32768, -1, 301, 32767}, DataType::kInt16);
}

void ExpectRoundedZeroPoint(auto& test, DataType dtype) {
  test.Input("X", {3}, {-5.25, 0, 2.25});
  SetAffine(test, {}, {1}, {0.75});
  test.Attr("dtype", dtype);
  test.Expect("Out", {3}, {-4, 1, 3}, dtype);
}

OP_TEST(affine_quantize, RoundsAFractionalZeroPointInBytes) {
  ExpectRoundedZeroPoint(test, DataType::kInt8);
}

OP_TEST(affine_quantize, RoundsAFractionalZeroPointInSixteenBits) {
  ExpectRoundedZeroPoint(test, DataType::kInt16);
}

OP_TEST(affine_dequantize, ScalesByChannel) {
  std::vector<double> x(2 * kManyElements);
  std::vector<double> out(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<double>(i % 8);
    out[i] = i < kManyElements ? (x[i] - 3) * 0.25 : x[i] * -2;
  }
  test.Input("X", {2, kManyElements}, x);
  SetAffine(test, {2, 1}, {0.25, -2}, {3, 0});
  test.Expect("Out", {2, kManyElements}, out, DataType::kFloat32);
}

// The example of ONNX's DynamicQuantizeLinear.
OP_TEST(dynamic_quantize, FitsTheRange) {
  test.Input("X", {6}, {0, 2, -3, -2.5, 1.34375, 0.5});
  test.Expect("Out", {6}, {153, 255, 0, 26, 222, 179}, DataType::kUInt8);
  test.Expect("Scale", {}, {5.0 / 255}, DataType::kFloat32);
  test.Expect("ZeroPoint", {}, {153}, DataType::kUInt8);
}

OP_TEST(dynamic_quantize, FindsTheRangeInAnyPart) {
  std::vector<double> x(20001, 2);
  x[9000] = 510;
  std::vector<double> out(x.size(), 1);
  out[9000] = 255;
  test.Input("X", {x.size()}, x);
  test.Expect("Out", {x.size()}, out, DataType::kUInt8);
  test.Expect("Scale", {}, {2}, DataType::kFloat32);
  test.Expect("ZeroPoint", {}, {0}, DataType::kUInt8);
}

void ExpectQuantizedArithmetic(OpTest& test, bool multiplies) {
  const double least = test.dtype() == DataType::kInt8 ? -128 : 0;
  const std::vector<double> x =
      test.Input("X", {kManyElements}, CountingFrom(least + 100));
  const std::vector<double> y =
      test.Input("Y", {2, 1}, {-128, 5}, DataType::kInt8);
  test.Attr("x_scale", 0.5);
  test.Attr("x_zero_point", least + 150);
  test.Attr("y_zero_point", 2);
  test.Attr("out_zero_point", least + 101);
  std::vector<double> out;
  for (const double b : y) {
    for (const double a : x) {
      const double first = (a - least - 150) / 2;
      const double exact = multiplies ? first * (b - 2) : first + b - 2;
      out.push_back(least +
                    std::clamp(std::nearbyint(exact) + 101, 0.0, 255.0));
    }
  }
  test.Expect("Out", {2, kManyElements}, out);
}

OP_TEST(quantized_add, FollowsTheFormula) {
  ExpectQuantizedArithmetic(test, false);
}
OP_TEST(quantized_mul, FollowsTheFormula) {
  ExpectQuantizedArithmetic(test, true);
}

OP_TEST(quantized_add, RefusesAScaleOfZero) {
  test.Input("X", {1}, {1});
  test.Input("Y", {1}, {1});
  test.Attr("out_scale", 0);
  test.ExpectError("must be finite and above 0");
}

OP_TEST(lookup_bytes, ReachesEveryEntry) {
  const int least = test.dtype() == DataType::kInt8 ? -128 : 0;
  std::vector<int> table(256);
  for (int i = 0; i < 256; ++i) table[i] = ((i * 37) + 11) % 256;
  std::vector<int> x(256 + 3);
  std::vector<int> out(x.size());
  for (int i = 0; i < std::ssize(x); ++i) {
    x[i] = least + (i % 256);
    out[i] = table[(x[i] + 256) % 256];
  }
  test.Input("X", {x.size()}, x);
  test.Input("Table", {256}, table, DataType::kUInt8);
  test.Expect("Out", {x.size()}, out, DataType::kUInt8);
}

// Channel c of the three pixels holds c, 200 - c and 90, above the least byte.
void ExpectQuantizedPooling(OpTest& test, const char* type,
                            double (*pool)(double, double)) {
  const double least = test.dtype() == DataType::kInt8 ? -128 : 0;
  std::vector<double> x;
  std::vector<double> out;
  for (const double c : CountingFrom(0)) {
    x.insert(x.end(), {least + c, least + 200 - c, least + 90});
    out.insert(out.end(),
               {least + pool(c, 200 - c), least + pool(200 - c, 90)});
  }
  test.Input("X", {1, kManyElements, 1, 3}, x);
  test.Attr("pooling_type", type);
  test.Attr("ksize", {1, 2});
  test.Attr("x_zero_point", least + 10);
  test.Attr("out_zero_point", least + 7);
  test.Attr("out_scale", 2);
  test.Expect("Out", {1, kManyElements, 1, 2}, out);
}

OP_TEST(quantized_pool2d, KeepsTheGreatest) {
  ExpectQuantizedPooling(test, "max",
                         [](double a, double b) { return std::max(a, b); });
}

OP_TEST(quantized_pool2d, RequantizesTheMean) {
  ExpectQuantizedPooling(test, "avg", [](double a, double b) {
    return std::nearbyint((a + b - 20) / 4) + 7;
  });
}

OP_TEST(block_dequantize, EndsWithAShortBlock) {
  test.Input("X", {3, 2}, {1, 2, 3, 4, 5, 6});
  test.Input("Scale", {2, 2}, {1, 2, 3, 4}, DataType::kFloat32);
  test.Input("ZeroPoint", {2, 2}, {0, 1, 7, 2});
  test.Attr("axis", 0);
  test.Attr("block_size", 2);
  test.Expect("Out", {3, 2}, {1, 2, 3, 6, -6, 16}, DataType::kFloat32);
}

void ExpectBlockMatmul(OpTest& test, int bits, int rows, bool has_zeros) {
  constexpr int kDepth = 43;
  constexpr int kColumns = 77;
  constexpr int kBlocks = 3;
  const int bytes = kBlocks * 16 * bits / 8;
  const auto x = test.RandomInput("X", {rows, kDepth});
  const auto y = test.RandomInput("Y", {kColumns, kBlocks, bytes / kBlocks}, 0,
                                  255, DataType::kUInt8);
  const auto scales = test.RandomInput("Scale", {kColumns, kBlocks},
                                       -1.0 / (1 << bits), 1.0 / (1 << bits));
  const auto zeros =
      has_zeros ? test.RandomInput("ZeroPoint", {kColumns, kBlocks}, 0, 3)
                : std::vector<double>(scales.size(), 1 << (bits - 1));
  const auto biases = test.RandomInput("Bias", {kColumns});
  std::vector<double> out = test.RandomInput("Residual", {rows, kColumns});
  for (int i = 0; i < rows * kColumns; ++i) {
    const int c = i % kColumns;
    out[i] += biases[c];
    for (int k = 0; k < kDepth; ++k) {
      const int code = (static_cast<int>(y[(c * bytes) + (k * bits / 8)]) >>
                        (k * bits % 8)) %
                       (1 << bits);
      const int block = (c * kBlocks) + (k / 16);
      out[i] += x[(i / kColumns * kDepth) + k] * (code - zeros[block]) *
                scales[block];
    }
  }
  test.Attr("depth", kDepth);
  test.Attr("bits", bits);
  test.Attr("block_size", 16);
  test.Expect("Out", {rows, kColumns}, out);
}

OP_TEST(block_matmul, DecodesFourBitsForOneRow) {
  ExpectBlockMatmul(test, 4, 1, false);
}
OP_TEST(block_matmul, ExpandsFourBitsForManyRows) {
  ExpectBlockMatmul(test, 4, 53, true);
}
OP_TEST(block_matmul, TakesEightBits) { ExpectBlockMatmul(test, 8, 2, true); }
OP_TEST(block_matmul, TakesTwoBits) { ExpectBlockMatmul(test, 2, 3, false); }

// Whole numbers up to 127 are what the rounding keeps.
OP_TEST(block_matmul, MayRoundItsInput) {
  constexpr int kRows = 7;
  constexpr int kDepth = 64;
  constexpr int kColumns = 77;
  std::vector<double> x(kRows * kDepth);
  for (int i = 0; i < kRows * kDepth; ++i) {
    x[i] = i % 32 == 5 ? -127 : (i * 37 % 255) - 127;
  }
  test.Input("X", {kRows, kDepth}, x);
  const auto y =
      test.RandomInput("Y", {kColumns, 2, 16}, 0, 255, DataType::kUInt8);
  test.Input("Scale", {kColumns, 2}, std::vector<double>(2 * kColumns, 0.25));
  std::vector<double> out(kRows * kColumns);
  for (int i = 0; i < kRows * kColumns; ++i) {
    for (int k = 0; k < kDepth; ++k) {
      const int code =
          (static_cast<int>(y[(i % kColumns * 32) + (k / 2)]) >> (k % 2 * 4)) %
          16;
      out[i] += x[(i / kColumns * kDepth) + k] * (code - 8) / 4;
    }
  }
  test.Attr("depth", kDepth);
  test.Attr("block_size", 32);
  test.Attr("rounds_input", true);
  test.Expect("Out", {kRows, kColumns}, out);
}

OP_TEST(block_matmul, RefusesAnOddBlockSize) {
  test.RandomInput("X", {1, 12});
  test.RandomInput("Y", {1, 1, 6}, 0, 255, DataType::kUInt8);
  test.RandomInput("Scale", {1, 1});
  test.Attr("depth", 12);
  test.Attr("block_size", 12);
  test.ExpectError("must be a positive multiple of 16");
}

}  // namespace
}  // namespace oarlock
