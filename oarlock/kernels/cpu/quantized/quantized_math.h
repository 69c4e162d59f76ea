// Loops between float32 and 8-bit integers. None of them uses FMA, so they give
// the same bits on every processor.

#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_QUANTIZED_MATH_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_QUANTIZED_MATH_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

// Rounds to a byte: clamp(round(x) + zero, low, high), with ties to even and
// `low` for NaN.
struct ByteRange {
  int zero;
  int low;
  int high;
};

// A byte q stands for (q - zero) * scale.
struct ByteFormat {
  float scale;
  int zero;
  bool is_signed;
};

// clamp(round(x / scale) + zero, low, high), with a scale and a zero point for
// each element, or one for all.
void QuantizeEach(const float* x, const float* scales, const float* zeros,
                  int low, int high, void* out, int64_t count);
void QuantizeAll(const float* x, float scale, ByteRange range, void* out,
                 int64_t count);
// (x - zero) * scale
void DequantizeEach(const void* x, bool is_signed, const float* scales,
                    const float* zeros, float* out, int64_t count);

// The least and the greatest of `x` and 0. NaN is passed over.
std::array<float, 2> RangeWithZero(const float* x, int64_t count);

// Dequantises two operands, adds or multiplies them, and quantises the result,
// rounding just as those steps would one by one.
struct QuantizedArithmetic {
  bool multiplies;
  ByteFormat x;
  ByteFormat y;
  float out_scale;
  ByteRange out;
};
// `out` may be one of the operands.
void CombineBytes(const QuantizedArithmetic& arithmetic, const void* x,
                  const void* y, void* out, int64_t count);

// out[i] = table[x[i]], for a table of 256. `out` may be `x`.
void LookUpBytes(const uint8_t* table, const void* x, void* out, int64_t count);

// int32 sums, on their way out of a quantised layer. The sums, scales and
// biases can be read in whole vectors.
struct SumBlock {
  const int32_t* sums;
  int64_t sums_step;
  int64_t rows;
  int64_t columns;
  // By column. Each sum becomes sum * scale + bias, and the biases may be null.
  const float* scales;
  const float* biases;
  // The distance between the rows of the output.
  int64_t pitch;
  // Whether all scales are below 1 in size, so that scaled sums fit an int32.
  bool are_scales_small;
};
void Requantize(const SumBlock& block, ByteRange range, void* out);
// `residual`, which is laid out like `out` and may be it or null, is added
// before the activation.
void DequantizeSums(const SumBlock& block, const float* residual,
                    const Activation& activation, float* out);

// out[i] = x[i] ^ flip, as bytes or as int16.
void CopyFlipped(const uint8_t* x, uint8_t flip, uint8_t* out, int64_t count);
void WidenFlipped(const uint8_t* x, uint8_t flip, int16_t* out, int64_t count);

// The pixels of one pooling window, channels-last. Steps are in bytes.
struct ByteWindow {
  const uint8_t* first;
  int64_t lines;
  int64_t line_step;
  int64_t pixels;
  int64_t pixel_step;
  int64_t channels;
  bool is_signed;
};
// An empty window gives the least byte.
void MaxOfWindow(const ByteWindow& window, void* out);
// Rounds `factor` times the sum of the bytes less `zero`.
void MeanOfWindow(const ByteWindow& window, int zero, float factor,
                  ByteRange range, void* out);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_QUANTIZED_MATH_H_
