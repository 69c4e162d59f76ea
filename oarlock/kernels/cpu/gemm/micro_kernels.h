#ifndef OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
#define OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_

// The GEMM micro-kernels, which serve matmuls and channels-last convolutions.

#include <array>
#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/matrix.h"

namespace oarlock::kernels {

// The inputs that one output row sums over, as a grid of contiguous runs. A
// matmul's row has one run, and a pixel has one per tap that is not padding.
struct Taps {
  std::array<int64_t, 2> counts = {1, 1};
  // From one run to the next: in input elements, and in rows of the weights.
  std::array<int64_t, 2> input_steps = {};
  std::array<int64_t, 2> weight_steps = {};
  int64_t first_weight_row = 0;
  int64_t length = 0;
};

// Output rows that all have the same pattern of taps.
struct Rows {
  int64_t count;
  RowStarts input;
  RowStarts output;
};

// A strip of columns of the packed weights. It has one row per input element,
// each `stride` long and padded with zeros.
template <typename T>
struct Panel {
  // `stride` biases, or null.
  const T* biases;
  const T* weights;
  int64_t columns;
  int64_t stride;
  // Rows are interleaved two by two, so that a vector holds half as many
  // columns and no half goes unused. Runs then have even lengths.
  bool is_paired = false;
};

// The size of the tile of accumulators that this processor's registers hold.
struct TileShape {
  // The number of floats in a vector.
  int lanes;
  // The widest panel, in vectors. A paired panel is 0.5 or 1.5 vectors wide.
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
  // An addend with the output's layout, or null. It may be the output itself.
  const float* residual = nullptr;
  Activation activation = {};
  // The weights that will be needed next, which the kernel prefetches.
  const float* upcoming = nullptr;
  int64_t upcoming_count = 0;
  // If not 0, each store prefetches the output this many elements ahead.
  int64_t write_ahead = 0;
};

// output[row][c] = activation(sum of input[row][k] * weights[k][c] + bias[c] +
// residual[row][c]), in that order. A sum that started from a large bias would
// round every term to its precision.
void MultiplyPanel(const PanelGemm& gemm);

// The depthwise form, for a panel of any stride. Each tap has one row of
// weights, and the sum is of input[row][tap][c] * weights[tap][c]. It also
// takes groups of `taps.length` channels, if a vector holds several whole ones.
// A tap then has a row for each input of a group.
void MultiplyChannels(const PanelGemm& gemm);

// Writes the weights of `panel` to `scaled`, each row times its factor.
void ScalePanel(const Panel<float>& panel, const float* factors, int64_t depth,
                float* scaled);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_MICRO_KERNELS_H_
