#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_MATRIX_TILES_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_MATRIX_TILES_H_

#include <algorithm>
#include <cstdint>

#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/kernels/strided_space.h"

namespace oarlock::kernels {

// Room for `count` floats in an odd number of cache lines, so that rows this
// far apart do not compete for the same sets of a cache.
constexpr int64_t PaddedCount(int64_t count) {
  constexpr int64_t kLine = 16;
  return (CeilDiv(count, kLine) | 1) * kLine;
}

// Along the last two axes of `space`.
inline MatrixStrides StridesOf(const StridedSpace& space, int operand = 0) {
  const Strides& strides = space.strides[operand];
  return {space.rank > 1 ? strides[space.rank - 2] : 0,
          strides[space.rank - 1]};
}

// Cuts the matrices that the last two axes of a non-empty space make into
// tiles.
class MatrixTiles {
 public:
  struct Tile {
    // The index in the output of its first element.
    int64_t first;
    int64_t rows;
    int64_t columns;
  };

  MatrixTiles(const StridedSpace& space, int64_t most_elements,
              int64_t most_columns)
      : space_(space),
        rows_(space.rank > 1 ? space.sizes[space.rank - 2] : 1),
        columns_(space.sizes[space.rank - 1]),
        tile_columns_(std::min(columns_, most_columns)),
        tile_rows_(std::min(rows_, most_elements / tile_columns_)),
        across_(CeilDiv(columns_, tile_columns_)),
        down_(CeilDiv(rows_, tile_rows_)) {}

  int64_t count() const {
    return space_.count / (rows_ * columns_) * down_ * across_;
  }
  int64_t cost() const { return tile_rows_ * tile_columns_; }
  int64_t columns() const { return columns_; }

  Tile operator[](int64_t index) const {
    if (space_.rank == 1) {
      const int64_t first = index * tile_columns_;
      return {first, 1, std::min(tile_columns_, columns_ - first)};
    }
    const int64_t column = index % across_ * tile_columns_;
    const int64_t row = index / across_ % down_ * tile_rows_;
    const int64_t matrix = index / across_ / down_;
    return {(((matrix * rows_) + row) * columns_) + column,
            std::min(tile_rows_, rows_ - row),
            std::min(tile_columns_, columns_ - column)};
  }

 private:
  const StridedSpace& space_;
  int64_t rows_;
  int64_t columns_;
  int64_t tile_columns_;
  int64_t tile_rows_;
  int64_t across_;
  int64_t down_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_MATRIX_TILES_H_
