#include "oarlock/kernels/cpu/movement/copy.h"

#include <array>
#include <cstring>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

// Blocks of a fixed length are what GCC vectorises even at -O2.
template <typename Item>
void FillRow(Item item, int64_t count, Item* to) {
  constexpr int64_t kBlock = 32 / sizeof(Item);
  std::array<Item, kBlock> block;  // NOLINT(*-member-init)
  block.fill(item);
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    std::memcpy(to + i, block.data(), sizeof(block));
  }
  for (; i < count; ++i) std::memcpy(to + i, &item, sizeof(item));
}

template <typename Item>
void CopyMatrixOf(int64_t rows, int64_t columns, const void* from,
                  MatrixStrides strides, void* to, int64_t to_row_stride) {
  const auto* source = static_cast<const Item*>(from);
  auto* target = static_cast<Item*>(to);
  const auto copy_line = [](const Item* in, int64_t in_step, Item* out,
                            int64_t out_step, int64_t count) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) {
      std::memcpy(out + (i * out_step), in + (i * in_step), sizeof(Item));
    }
  };
  constexpr int64_t kNarrow = 8;
  if (columns < kNarrow && rows > columns) {
    for (int64_t i = 0; i < columns; ++i) {
      copy_line(source + (i * strides.column), strides.row, target + i,
                to_row_stride, rows);
    }
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const Item* in = source + (row * strides.row);
    Item* out = target + (row * to_row_stride);
    if (strides.column == 1) {
      std::memcpy(out, in, columns * sizeof(Item));
    } else if (strides.column == 0) {
      Item item{};
      std::memcpy(&item, in, sizeof(item));
      FillRow(item, columns, out);
    } else {
      copy_line(in, strides.column, out, 1, columns);
    }
  }
}

}  // namespace

void CopyMatrix(size_t element_size, int64_t rows, int64_t columns,
                const void* from, MatrixStrides from_strides, void* to,
                int64_t to_row_stride) {
  auto* copy = &CopyMatrixOf<uint64_t>;
  if (element_size == 1) copy = &CopyMatrixOf<uint8_t>;
  if (element_size == 2) copy = &CopyMatrixOf<uint16_t>;
  if (element_size == 4) copy = &CopyMatrixOf<uint32_t>;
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
                 StridesOf(space),
                 static_cast<std::byte*>(to) + (tile.first * size),
                 tiles.columns());
    }
  });
}

}  // namespace oarlock::kernels
