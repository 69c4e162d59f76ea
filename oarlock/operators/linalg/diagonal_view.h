#ifndef OARLOCK_OPERATORS_LINALG_DIAGONAL_VIEW_H_
#define OARLOCK_OPERATORS_LINALG_DIAGONAL_VIEW_H_

#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {

// The diagonal of axes `row` and `column`, as a last axis in place of those.
// Its strides and offset mean something only if it has elements.
StridedView DiagonalOf(const Tensor* x, int64_t offset, int row, int column);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_LINALG_DIAGONAL_VIEW_H_
