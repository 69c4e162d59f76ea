#ifndef OARLOCK_KERNELS_MATMUL_H_
#define OARLOCK_KERNELS_MATMUL_H_

// The shapes of a batched matmul.

#include <cstdint>

#include "oarlock/kernels/strided_space.h"

namespace oarlock::kernels {

// Dense matrices, one after another, each stored as it is or transposed.
struct MatrixStack {
  int64_t matrix_size() const { return rows * columns; }

  int64_t count;
  int64_t rows;
  int64_t columns;
  bool is_transposed;
};

// alpha * a * b
struct Matmul {
  MatrixStack a;
  MatrixStack b;
  // For each result, which matrix of `a` and of `b` it takes.
  StridedSpace batch;
  float alpha;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_MATMUL_H_
