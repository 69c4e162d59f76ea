// Each function gives element `i` of a block, in float32 arithmetic.

#include "oarlock/operators/quantization/gguf_blocks.h"

#include <array>
#include <cmath>
#include <cstring>

#include "oarlock/platform/small_float.h"

namespace oarlock {
namespace {

using Block = const uint8_t*;

template <typename T>
float NumberAt(Block bytes) {
  T number;
  std::memcpy(static_cast<void*>(&number), bytes, sizeof(T));
  return static_cast<float>(number);
}

float HalfAt(Block bytes) { return NumberAt<float16>(bytes); }

// Field `i` of `bits` bits. In each run of `run` bytes, the fields go through
// the lowest bits of all bytes, then through the next ones, and so on.
constexpr int Field(Block bytes, int bits, int run, int i) {
  const int per_run = run * 8 / bits;
  const int byte = bytes[(i / per_run * run) + (i % run)];
  return (byte >> (i % per_run / run * bits)) & ((1 << bits) - 1);
}

float Times(float scale, int code) { return scale * static_cast<float>(code); }

// The fifth bits come first, as one little-endian word.
int FiveBits(Block codes, int i) {
  return Field(codes + 4, 4, 16, i) | (Field(codes, 1, 1, i) << 4);
}

float Q40(Block b, int i) {
  return Times(HalfAt(b), Field(b + 2, 4, 16, i) - 8);
}
float Q41(Block b, int i) {
  return Times(HalfAt(b), Field(b + 4, 4, 16, i)) + HalfAt(b + 2);
}
float Q50(Block b, int i) { return Times(HalfAt(b), FiveBits(b + 2, i) - 16); }
float Q51(Block b, int i) {
  return Times(HalfAt(b), FiveBits(b + 4, i)) + HalfAt(b + 2);
}
float Q80(Block b, int i) { return HalfAt(b) * NumberAt<int8_t>(b + 2 + i); }
float Q81(Block b, int i) { return HalfAt(b) * NumberAt<int8_t>(b + 4 + i); }
float Q10(Block b, int i) {
  return Field(b + 2, 1, 1, i) == 0 ? -HalfAt(b) : HalfAt(b);
}
float Q20(Block b, int i) {
  return Times(HalfAt(b), Field(b + 2, 2, 1, i) - 1);
}

// In the K formats, each 16 or 32 elements have a small scale of their own.

float Q2K(Block b, int i) {
  const int scales = b[i / 16];
  return Times(Times(HalfAt(b + 80), scales & 15), Field(b + 16, 2, 32, i)) -
         Times(HalfAt(b + 82), scales >> 4);
}

float Q3K(Block b, int i) {
  const int scale =
      Field(b + 96, 4, 8, i / 16) | (Field(b + 104, 2, 4, i / 16) << 4);
  const int code = Field(b + 32, 2, 32, i) | (Field(b, 1, 32, i) << 2);
  return Times(Times(HalfAt(b + 108), scale - 32), code - 4);
}

// Twelve bytes hold eight scales and eight minima of six bits.
float WithScaleAndMinimum(Block b, int part, int code) {
  const auto six_bits = [&](int which) {
    const int first = b[4 + (4 * which) + (part % 4)];
    return part < 4 ? first & 63
                    : Field(b + 12, 4, 4, (4 * which) + (part % 4)) |
                          (first >> 6 << 4);
  };
  return Times(Times(HalfAt(b), six_bits(0)), code) -
         Times(HalfAt(b + 2), six_bits(1));
}

float Q4K(Block b, int i) {
  return WithScaleAndMinimum(b, i / 32, Field(b + 16, 4, 32, i));
}
float Q5K(Block b, int i) {
  return WithScaleAndMinimum(
      b, i / 32, Field(b + 48, 4, 32, i) | (Field(b + 16, 1, 32, i) << 4));
}

float Q6K(Block b, int i) {
  const int code = Field(b, 4, 64, i) | (Field(b + 128, 2, 32, i) << 4);
  return Times(HalfAt(b + 208) * NumberAt<int8_t>(b + 192 + (i / 16)),
               code - 32);
}

float Q8K(Block b, int i) {
  return NumberAt<float>(b) * NumberAt<int8_t>(b + 4 + i);
}

constexpr std::array kUnevenLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

float Iq4Nl(Block b, int i) {
  return Times(HalfAt(b), kUnevenLevels[Field(b + 2, 4, 16, i)]);
}

float Iq4Xs(Block b, int i) {
  const int scale =
      Field(b + 4, 4, 1, i / 32) | (Field(b + 2, 2, 1, i / 32) << 4);
  return Times(Times(HalfAt(b), scale - 32),
               kUnevenLevels[Field(b + 8, 4, 16, i)]);
}

// A byte is a fraction of 256, whose digits in base 3 are the codes. The runs
// are of 32, 16 and 4 bytes.
float Tq10(Block b, int i) {
  constexpr std::array kPowers = {1, 3, 9, 27, 81};
  const int first = i < 160 ? 0 : (i < 240 ? 32 : 48);
  const int run = i < 160 ? 32 : (i < 240 ? 16 : 4);
  const int within = i - (5 * first);
  const int fraction = b[first + (within % run)] * kPowers[within / run] % 256;
  return Times(HalfAt(b + 52), (fraction * 3 / 256) - 1);
}

float Tq20(Block b, int i) {
  return Times(HalfAt(b + 64), Field(b, 2, 32, i) - 1);
}

// Twice the value of a float of one sign, two exponent and one mantissa bit.
int TwiceFp4(int code) {
  constexpr std::array kMagnitudes = {0, 1, 2, 3, 4, 6, 8, 12};
  return code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8];
}

float Mxfp4(Block b, int i) {
  return Times(std::ldexp(1.0F, b[0] - 128), TwiceFp4(Field(b + 1, 4, 16, i)));
}

// The scales are unsigned floats of four exponent and three mantissa bits.
float Nvfp4(Block b, int i) {
  const int scale = b[i / 16];
  const int exponent = (scale >> 3) & 15;
  const auto mantissa = static_cast<float>(scale & 7);
  const float half_scale = exponent == 0
                               ? std::ldexp(mantissa, -10)
                               : std::ldexp(8 + mantissa, exponent - 11);
  return Times(scale == 127 ? 0 : half_scale, TwiceFp4(Field(b + 4, 4, 8, i)));
}

template <float (*kElement)(Block, int), int kElements>
constexpr BlockFormat FormatOf(std::string_view name, int bytes) {
  return {name, kElements, bytes, [](Block block, float* __restrict out) {
            for (int i = 0; i < kElements; ++i) out[i] = kElement(block, i);
          }};
}

constexpr std::array kGgufFormats = {
    FormatOf<Q40, 32>("gguf:q4_0", 18),
    FormatOf<Q41, 32>("gguf:q4_1", 20),
    FormatOf<Q50, 32>("gguf:q5_0", 22),
    FormatOf<Q51, 32>("gguf:q5_1", 24),
    FormatOf<Q80, 32>("gguf:q8_0", 34),
    FormatOf<Q81, 32>("gguf:q8_1", 36),
    FormatOf<Q10, 128>("gguf:q1_0", 18),
    FormatOf<Q20, 64>("gguf:q2_0", 18),
    FormatOf<Q2K, 256>("gguf:q2_k", 84),
    FormatOf<Q3K, 256>("gguf:q3_k", 110),
    FormatOf<Q4K, 256>("gguf:q4_k", 144),
    FormatOf<Q5K, 256>("gguf:q5_k", 176),
    FormatOf<Q6K, 256>("gguf:q6_k", 210),
    FormatOf<Q8K, 256>("gguf:q8_k", 292),
    FormatOf<Iq4Nl, 32>("gguf:iq4_nl", 18),
    FormatOf<Iq4Xs, 256>("gguf:iq4_xs", 136),
    FormatOf<Tq10, 256>("gguf:tq1_0", 54),
    FormatOf<Tq20, 256>("gguf:tq2_0", 66),
    FormatOf<Mxfp4, 32>("gguf:mxfp4", 17),
    FormatOf<Nvfp4, 64>("gguf:nvfp4", 36),
};

}  // namespace

std::span<const BlockFormat> GgufFormats() { return kGgufFormats; }

}  // namespace oarlock
