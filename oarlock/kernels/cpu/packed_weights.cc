#include "oarlock/kernels/cpu/packed_weights.h"

#include <algorithm>

#include "oarlock/kernels/cpu/matrix_tiles.h"

namespace oarlock::kernels {

PanelLayout PanelLayout::ForVectors(int64_t depth, int64_t columns) {
  return {depth, columns, FloatLanes()};
}

PanelLayout PanelLayout::Whole(int64_t depth, int64_t columns) {
  return {depth, columns, std::max<int64_t>(columns, 1)};
}

PanelLayout::PanelLayout(int64_t depth, int64_t columns, int64_t lanes)
    : depth_(depth),
      columns_(columns),
      lanes_(lanes),
      vectors_(CeilDiv(columns, lanes)),
      panels_(CeilDiv(vectors_, 3)) {}

// Panels of three vectors, then of two: one alone would wait on its loads.
int64_t PanelLayout::FirstColumn(int64_t panel) const {
  const int64_t wide = std::clamp<int64_t>(vectors_ - (2 * panels_), 0, panel);
  return std::min((2 * panel) + wide, vectors_) * lanes_;
}

template <typename T>
void PanelLayout::Start(const T* biases, T* packed) const {
  std::fill_n(packed, size(), T{0});
  if (biases != nullptr) AddRows(biases, {0, 1}, -1, 1, packed);
}

template <typename T>
void PanelLayout::AddRows(const T* weights, MatrixStrides strides,
                          int64_t first_row, int64_t rows, T* packed) const {
  if (rows == 0) return;
  for (int64_t index = 0; index < panels_; ++index) {
    const Panel<T> panel = PanelOf(packed, index);
    CopyMatrix(
        sizeof(T), rows, panel.columns,
        weights + (FirstColumn(index) * strides.column), strides,
        packed + (panel.data - packed) + ((first_row + 1) * panel.stride),
        panel.stride);
  }
}

template void PanelLayout::Start(const float*, float*) const;
template void PanelLayout::Start(const double*, double*) const;
template void PanelLayout::AddRows(const float*, MatrixStrides, int64_t,
                                   int64_t, float*) const;
template void PanelLayout::AddRows(const double*, MatrixStrides, int64_t,
                                   int64_t, double*) const;

}  // namespace oarlock::kernels
