#ifndef OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
#define OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_

// The innermost loops of matrix products and channels-last convolutions.

#include <array>
#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/matrix.h"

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

// Rows that share their taps.
struct Rows {
  int64_t count;
  RowStarts input;
  RowStarts output;
};

// Some columns of the weights: one row per input element, each `stride` long
// and padded with zeros.
template <typename T>
struct Panel {
  // `stride` of them, or null.
  const T* biases;
  const T* weights;
  int64_t columns;
  int64_t stride;
  // Rows are interleaved two by two, so that a vector holds half as many
  // columns and no half goes unused. Runs then have even lengths.
  bool is_paired = false;
};

// The tile of sums that this processor's registers hold.
struct TileShape {
  // The number of floats in a vector.
  int lanes;
  // A panel's stride is at most this many vectors; if paired, one half or
  // three.
  int vectors;
  // A multiple of every tile's height.
  static constexpr int kRows = 24;
};
TileShape FloatTile();

struct PanelGemm {
  Rows rows;
  const float* input;
  Taps taps;
  Panel<float> panel;
  float* output;
  // Laid out like the output, which it may be. Null for none.
  const float* residual = nullptr;
  Activation activation = {};
  // Weights that will be needed next, to be fetched meanwhile.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;
  // Unless 0, each store fetches the output that is so many elements on.
  int64_t write_ahead = 0;
};

// output[row][c] = activation(sum of input[row][k] * weights[k][c] + bias[c] +
// residual[row][c]), in that order. A sum that started from a large bias would
// round every term to its precision.
void MultiplyPanel(const PanelGemm& product);

// The depthwise form, for a panel of any stride. Each tap has one row of
// weights, and the sum is of input[row][tap][c] * weights[tap][c].
void MultiplyChannels(const PanelGemm& product);

// Writes the weights of `panel` to `scaled`, each row times its factor.
void ScalePanel(const Panel<float>& panel, const float* factors, int64_t depth,
                float* scaled);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
