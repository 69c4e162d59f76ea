// The innermost loops of matrix products and channels-last convolutions.

#ifndef OARLOCK_KERNELS_CPU_MICRO_KERNELS_H_
#define OARLOCK_KERNELS_CPU_MICRO_KERNELS_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

// What each output row is a weighted sum of: a grid of runs of its input. A row
// of a matrix product has one run; a pixel has one per tap that is not padding.
struct Taps {
  std::array<int64_t, 2> counts = {1, 1};
  // From one run to the next: in input elements, and in rows of the weights.
  std::array<int64_t, 2> input_steps = {};
  std::array<int64_t, 2> weight_steps = {};
  int64_t first_weight_row = 0;
  int64_t length = 0;
};

// Rows that share their taps, wherever they are in the input and the output.
struct RowBlock {
  // A multiple of the height of every micro-kernel.
  static constexpr int kMostRows = 48;

  int count;
  // Past `count` they repeat the last row, which spares kernels a ragged end.
  std::array<int64_t, kMostRows> input_offsets;
  std::array<int64_t, kMostRows> output_offsets;
};

// Some columns of the weights: a row of biases, then one row per input element,
// each `stride` long and padded with zeros.
template <typename T>
struct Panel {
  const T* data;
  int64_t columns;
  int64_t stride;
};

// The number of floats in a vector. A panel's stride is one to three vectors.
int FloatLanes();

// output[row][c] = activation(bias[c] + sum of input[row][k] * weights[k][c])
void MultiplyPanel(const RowBlock& rows, const Taps& taps, const float* input,
                   Panel<float> panel, const Activation& activation,
                   float* output);

// The depthwise form, for a panel of any stride. Each tap has one row of
// weights: output[row][c] = activation(bias[c] + sum of input[row][tap][c] *
// weights[tap][c])
void MultiplyChannels(const RowBlock& rows, const Taps& taps,
                      const float* input, Panel<float> panel,
                      const Activation& activation, float* output);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MICRO_KERNELS_H_
