#include "oarlock/kernels/cpu/copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "oarlock/kernels/cpu/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

template <size_t kSize>
void CopyMatrixOf(int64_t rows, int64_t columns, const void* from,
                  MatrixStrides strides, void* to, int64_t to_row_stride) {
  using Item = std::array<std::byte, kSize>;
  for (int64_t row = 0; row < rows; ++row) {
    const Item* source = static_cast<const Item*>(from) + (row * strides.row);
    Item* target = static_cast<Item*>(to) + (row * to_row_stride);
    if (strides.column == 1) {
      std::memcpy(target, source, columns * kSize);
    } else if (strides.column == 0) {
      std::fill_n(target, columns, Item(*source));
    } else {
      for (int64_t i = 0; i < columns; ++i) {
        target[i] = source[i * strides.column];
      }
    }
  }
}

}  // namespace

void CopyMatrix(size_t element_size, int64_t rows, int64_t columns,
                const void* from, MatrixStrides from_strides, void* to,
                int64_t to_row_stride) {
  auto* copy = &CopyMatrixOf<8>;
  if (element_size == 1) copy = &CopyMatrixOf<1>;
  if (element_size == 2) copy = &CopyMatrixOf<2>;
  if (element_size == 4) copy = &CopyMatrixOf<4>;
  copy(rows, columns, from, from_strides, to, to_row_stride);
}

void Gather(const CPUDeviceContext& cpu, const StridedSpace& space,
            size_t element_size, const void* from, void* to) {
  if (space.is_flat()) {
    cpu.Copy(from, to, space.count * element_size);
    return;
  }
  // Square tiles keep both sides of a transpose in the cache.
  const MatrixTiles tiles(space, /*most_elements=*/4096,
                          space.strides[0][space.rank - 1] > 1 ? 64 : 4096);
  const auto size = static_cast<int64_t>(element_size);
  cpu.ParallelFor(tiles.count(), tiles.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const MatrixTiles::Tile tile = tiles[index];
      CopyMatrix(element_size, tile.rows, tile.columns,
                 static_cast<const std::byte*>(from) +
                     (space.Offsets(tile.first)[0] * size),
                 tiles.StridesOf(0),
                 static_cast<std::byte*>(to) + (tile.first * size),
                 tiles.columns());
    }
  });
}

}  // namespace oarlock::kernels
