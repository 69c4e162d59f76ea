#include "oarlock/kernels/cpu/gemm/packed_weights.h"

#include <cstdlib>
#include <utility>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

// Copies columns `first` up to `end` of the panel, from the start of `from`.
template <int kStep, typename T>
void SetColumns(const T* from, MatrixStrides strides, int64_t rows,
                int64_t first, int64_t end, int64_t stride, T* to) {
  if (kStep == 1 &&
      (strides.column == 1 || (strides.row == 1 && sizeof(T) == 4))) {
    CopyMatrix(sizeof(T), rows, end - first, from, strides, to + first, stride);
    return;
  }
  // Copying in bands keeps a transposed source in the cache.
  constexpr int64_t kBand = 16;
  for (int64_t top = 0; top < rows; top += kBand) {
    const int64_t bottom = std::min(top + kBand, rows);
    for (int64_t c = first; c < end; ++c) {
      const T* column = from + ((c - first) * strides.column);
      for (int64_t k = top; k < bottom; k += kStep) {
        T* place = to + (k * stride) + (c * kStep);
        place[0] = column[k * strides.row];
        if constexpr (kStep == 2) place[1] = column[(k + 1) * strides.row];
      }
    }
  }
}

}  // namespace

PanelLayout PanelLayout::ForVectors(int64_t depth, int64_t columns,
                                    int64_t run) {
  const TileShape tile = FloatTile();
  return {depth, columns, tile, run % 2 == 0 && tile.lanes >= 8};
}

PanelLayout PanelLayout::Whole(int64_t depth, int64_t columns) {
  PanelLayout layout(depth, columns, {1, 1}, /*may_pair=*/false);
  layout.plain_panels_ = std::min<int64_t>(columns, 1);
  layout.vectors_ = columns;
  return layout;
}

PanelLayout::PanelLayout(int64_t depth, int64_t columns, TileShape tile,
                         bool may_pair)
    : depth_(depth),
      columns_(columns),
      lanes_(tile.lanes),
      biases_(CeilDiv(columns, lanes_) * lanes_) {
  int64_t vectors = biases_ / lanes_;
  // Pairing saves half a vector per row, but its columns round differently. In
  // a wider matrix that saves at most 1/18 of the work, so it is not done.
  constexpr int64_t kMostWithPaired = 8;
  if (may_pair && vectors <= kMostWithPaired &&
      biases_ - columns >= lanes_ / 2) {
    // A panel of half a vector is limited by its loads, so prefer 1.5 vectors.
    const int64_t taken = std::min<int64_t>(vectors, 2);
    vectors -= taken;
    paired_ = (taken * lanes_) - (lanes_ / 2);
  }
  plain_panels_ = CeilDiv(vectors, tile.vectors);
  if (plain_panels_ == 0) return;
  vectors_ = vectors / plain_panels_;
  wider_panels_ = vectors % plain_panels_;
}

template <typename T>
void PanelLayout::SetBiases(const T* biases, T* packed, int64_t repeats) const {
  std::fill_n(packed, biases_, T{0});
  for (int64_t i = 0; biases != nullptr && i < repeats; ++i) {
    std::copy_n(biases, columns_ / repeats, packed + (i * columns_ / repeats));
  }
}

template <typename T>
void PanelLayout::SetRows(const T* weights, MatrixStrides strides,
                          int64_t first_row, int64_t rows, T* packed,
                          ColumnWrap wrap) const {
  for (int64_t index = 0; index < panels() && rows > 0; ++index) {
    const Panel<T> panel = PanelOf(packed, index);
    T* to = packed + (panel.weights - packed) + (first_row * panel.stride);
    if (panel.columns < panel.stride) {
      std::fill_n(to, rows * panel.stride, T{0});
    }
    const auto set = panel.is_paired ? SetColumns<2, T> : SetColumns<1, T>;
    for (int64_t c = 0; c < panel.columns;) {
      const auto [turn, column] =
          std::div(FirstColumn(index) + c, wrap.columns);
      const int64_t end =
          c + std::min(panel.columns - c, wrap.columns - column);
      set(weights + (turn * wrap.step) + (column * strides.column), strides,
          rows, std::exchange(c, end), end, panel.stride, to);
    }
  }
}

void PanelLayout::Scale(const float* packed, const float* factors,
                        float* scaled) const {
  std::copy_n(packed, biases_, scaled);
  for (int64_t index = 0; index < panels(); ++index) {
    const Panel<float> panel = PanelOf(packed, index);
    ScalePanel(panel, factors, depth_, scaled + (panel.weights - packed));
  }
}

template void PanelLayout::SetBiases(const float*, float*, int64_t) const;
template void PanelLayout::SetBiases(const double*, double*, int64_t) const;
template void PanelLayout::SetRows(const float*, MatrixStrides, int64_t,
                                   int64_t, float*, ColumnWrap) const;
template void PanelLayout::SetRows(const double*, MatrixStrides, int64_t,
                                   int64_t, double*, ColumnWrap) const;

}  // namespace oarlock::kernels
