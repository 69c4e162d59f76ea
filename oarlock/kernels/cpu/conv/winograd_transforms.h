#ifndef OARLOCK_KERNELS_CPU_CONV_WINOGRAD_TRANSFORMS_H_
#define OARLOCK_KERNELS_CPU_CONV_WINOGRAD_TRANSFORMS_H_

// The three transforms of Winograd's F(4x4, 3x3), which makes 16 outputs with
// 36 multiplications where the direct way takes 144. Each works on vectors of
// channels, and the 36 transformed values are `step` apart.

#include <array>
#include <cstdint>
#include <span>

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

inline constexpr int kWinogradInputs = 6;
inline constexpr int kWinogradOutputs = 4;
inline constexpr int kWinogradPoints = kWinogradInputs * kWinogradInputs;

// The pixels of a tile that are on the image: from `top` up to `bottom`, and
// from `left` up to `right`.
struct TileOnImage {
  // The offset of the tile's top left corner, which may be off the image.
  int64_t offset;
  int64_t line_step;
  int64_t pixel_step;
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;
};

// It writes whole vectors, so `step` must leave room for them.
void TransformInput(const float* image, const TileOnImage& tile,
                    int64_t channels, float* points, int64_t step);

// Sums over a tile's inputs, each times the gain of its channel.
struct TileNorms {
  struct Block {
    float sizes;
    float squares;
  };

  // The inner 4x4 pixels, as blocks of 2x2. The window of output (y, x) holds
  // all of block (y / 2, x / 2).
  std::array<std::array<Block, 2>, 2> blocks;
  // The sum of squares over the whole tile.
  float squares;
};
TileNorms MeasureTile(const float* image, const TileOnImage& tile,
                      std::span<const float> gains);

// Transforms `count` weights, in whole vectors, from each of the nine taps.
void TransformWeights(const float* taps, int64_t tap_step, int64_t count,
                      float* points, int64_t step);

// With only a few tiles, storing the transformed weights costs more than using
// them, so they are transformed in registers on their way into the sums.
struct FewTiles {
  static constexpr int kTiles = 4;
  // Whether this processor has enough vector registers for it.
  static bool FitInRegisters();

  // Adds to `sums`, unless `is_first`.
  void Multiply(bool is_first) const;

  // Each of the nine taps has `depth` rows of `width`, in whole vectors.
  const float* taps;
  int64_t tap_step;
  int64_t depth;
  int64_t width;
  // The next chunk's taps, which are prefetched.
  const float* upcoming;
  // Both have room for kTiles. A step leads to the next point, and a pitch to
  // the next tile.
  const float* inputs;
  int64_t input_step;
  int64_t input_pitch;
  float* sums;
  int64_t sum_step;
  int64_t sum_pitch;
};

// Reads whole vectors. `residual`, laid out like `image`, may be null.
void TransformOutput(const float* points, int64_t step, const float* biases,
                     int64_t channels, const float* residual,
                     const Activation& activation, const TileOnImage& tile,
                     float* image);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_WINOGRAD_TRANSFORMS_H_
