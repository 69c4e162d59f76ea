#ifndef OARLOCK_KERNELS_CPU_PACKED_WEIGHTS_H_
#define OARLOCK_KERNELS_CPU_PACKED_WEIGHTS_H_

#include <cstdint>

#include "oarlock/kernels/cpu/copy.h"
#include "oarlock/kernels/cpu/micro_kernels.h"

namespace oarlock::kernels {

// How a matrix of weights and its biases are cut into the panels that the
// micro-kernels read, one after another.
class PanelLayout {
 public:
  // For MultiplyPanel(), on this processor.
  static PanelLayout ForVectors(int64_t depth, int64_t columns);
  // One panel, without padding.
  static PanelLayout Whole(int64_t depth, int64_t columns);

  int64_t columns() const { return columns_; }
  int64_t panels() const { return panels_; }
  // In elements.
  int64_t size() const { return (depth_ + 1) * FirstColumn(panels_); }

  int64_t FirstColumn(int64_t panel) const;

  template <typename T>
  Panel<T> PanelOf(const T* packed, int64_t panel) const {
    const int64_t first = FirstColumn(panel);
    const int64_t next = FirstColumn(panel + 1);
    return {packed + ((depth_ + 1) * first),
            (next < columns_ ? next : columns_) - first, next - first};
  }

  // Zeroes `packed`, and puts in the biases unless they are null.
  template <typename T>
  void Start(const T* biases, T* packed) const;
  // Copies `rows` rows of weights, to be those from `first_row` on.
  template <typename T>
  void AddRows(const T* weights, MatrixStrides strides, int64_t first_row,
               int64_t rows, T* packed) const;

 private:
  PanelLayout(int64_t depth, int64_t columns, int64_t lanes);

  int64_t depth_;
  int64_t columns_;
  int64_t lanes_;
  int64_t vectors_;
  int64_t panels_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_PACKED_WEIGHTS_H_
