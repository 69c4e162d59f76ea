// How the elements of a matrix lie in memory.

#ifndef OARLOCK_KERNELS_MATRIX_H_
#define OARLOCK_KERNELS_MATRIX_H_

#include <cstdint>

namespace oarlock::kernels {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// How far apart, in elements, the rows and the columns of a matrix are.
struct MatrixStrides {
  int64_t row;
  int64_t column;
};

// Where rows start: evenly spaced, unless there is a list.
struct RowStarts {
  int64_t operator[](int64_t row) const {
    return list != nullptr ? list[row] : row * step;
  }

  int64_t step = 0;
  const int64_t* list = nullptr;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_MATRIX_H_
