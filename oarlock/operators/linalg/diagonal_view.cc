#include "oarlock/operators/linalg/diagonal_view.h"

#include <algorithm>

namespace oarlock {

StridedView DiagonalOf(const Tensor* x, int64_t offset, int row, int column) {
  const DDim& dims = x->dims();
  row = dims.Axis(row);
  column = dims.Axis(column);
  OARLOCK_ENFORCE_NE(row, column,
                     errors::InvalidArgument(
                         "a diagonal needs two axes, but both are %d", row));
  const Strides strides = dims.numel() > 0 ? RowMajorStrides(dims) : Strides{};
  StridedView view = {x, {}, {}};
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis == row || axis == column) continue;
    view.strides[view.dims.size()] = strides[axis];
    view.dims.push_back(dims[axis]);
  }
  const int64_t down = std::max<int64_t>(-offset, 0);
  const int64_t right = std::max<int64_t>(offset, 0);
  Dim length;
  if (dims[row].is_known() && dims[column].is_known()) {
    length =
        std::max<int64_t>(std::min(dims[row] - down, dims[column] - right), 0);
  }
  if (length > 0) {
    view.offset = (down * strides[row]) + (right * strides[column]);
  }
  if (length > 1) {
    view.strides[view.dims.size()] = strides[row] + strides[column];
  }
  view.dims.push_back(length);
  return view;
}

}  // namespace oarlock
