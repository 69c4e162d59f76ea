#ifndef OARLOCK_KERNELS_CPU_GEMM_PACKED_WEIGHTS_H_
#define OARLOCK_KERNELS_CPU_GEMM_PACKED_WEIGHTS_H_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "oarlock/kernels/cpu/gemm/micro_kernels.h"
#include "oarlock/kernels/cpu/movement/copy.h"

namespace oarlock::kernels {

struct ColumnWrap {
  int64_t columns = std::numeric_limits<int64_t>::max();
  int64_t step = 0;
};

// How a matrix of weights is cut into the panels that the micro-kernels read.
// In memory they follow each other, after the biases.
class PanelLayout {
 public:
  // The layout that MultiplyPanel() needs on this processor. The length of each
  // run of taps must be a multiple of `run`.
  static PanelLayout ForVectors(int64_t depth, int64_t columns, int64_t run);
  // A layout of a single panel, without padding.
  static PanelLayout Whole(int64_t depth, int64_t columns);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panels() const { return plain_panels_ + (paired_ > 0 ? 1 : 0); }
  // The number of columns, including the padding.
  int64_t width() const { return FirstColumn(panels()); }
  // The size of the packed biases and weights, in elements.
  int64_t size() const { return biases_ + (depth_ * width()); }

  int64_t FirstColumn(int64_t panel) const {
    const int64_t plain = std::min(panel, plain_panels_);
    return (((plain * vectors_) + std::min(plain, wider_panels_)) * lanes_) +
           (panel > plain_panels_ ? paired_ : 0);
  }

  template <typename T>
  Panel<T> PanelOf(const T* packed, int64_t panel) const {
    const int64_t first = FirstColumn(panel);
    const int64_t next = FirstColumn(panel + 1);
    return {packed + first, packed + biases_ + (depth_ * first),
            std::min(next, columns_) - first, next - first,
            panel == plain_panels_};
  }

  // Writes the biases `repeats` times in a row, or zeros if they are null.
  template <typename T>
  void SetBiases(const T* biases, T* packed, int64_t repeats = 1) const;
  // Packs `rows` rows of weights as the rows from `first_row` on. After every
  // `wrap.columns` columns, the source starts again `wrap.step` further on.
  template <typename T>
  void SetRows(const T* weights, MatrixStrides strides, int64_t first_row,
               int64_t rows, T* packed, ColumnWrap wrap = {}) const;
  // Copies `packed` with each row of weights times its factor.
  void Scale(const float* packed, const float* factors, float* scaled) const;

 private:
  PanelLayout(int64_t depth, int64_t columns, TileShape tile, bool may_pair);

  int64_t depth_;
  int64_t columns_;
  int64_t lanes_;
  // The number of biases, padded to whole vectors.
  int64_t biases_;
  // The stride of a last, paired panel, or 0.
  int64_t paired_ = 0;
  // The unpaired panels have `vectors_` vectors, or the first few one more.
  int64_t plain_panels_;
  int64_t vectors_ = 0;
  int64_t wider_panels_ = 0;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_PACKED_WEIGHTS_H_
