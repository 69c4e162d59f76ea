#include "oarlock/kernels/cpu/movement/copy.h"

#include <algorithm>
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

// Transposes a block of 4 by 4 words.
void TransposeBlock(const uint32_t* from, int64_t from_step, uint32_t* to,
                    int64_t to_step) {
  using Words = uint32_t __attribute__((vector_size(16)));
  const auto load = [&](int row) {
    Words words;
    std::memcpy(&words, from + (row * from_step), sizeof(words));
    return words;
  };
  const auto store = [&](int row, Words words) {
    std::memcpy(to + (row * to_step), &words, sizeof(words));
  };
  const Words a = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
  const Words b = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
  const Words c = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
  const Words d = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
  store(0, __builtin_shufflevector(a, c, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(a, c, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(b, d, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(b, d, 2, 3, 6, 7));
}

// For at least 4 rows and columns. The last blocks overlap those before them.
void TransposeWords(int64_t rows, int64_t columns, const uint32_t* from,
                    int64_t from_step, uint32_t* to, int64_t to_step) {
  constexpr int64_t kCacheLine = 16;
  for (int64_t left = 0; left < columns; left += kCacheLine) {
    for (int64_t top = 0; top < rows; top += 4) {
      const int64_t row = std::min(top, rows - 4);
      for (int64_t at = left; at < std::min(left + kCacheLine, columns);
           at += 4) {
        const int64_t column = std::min(at, columns - 4);
        TransposeBlock(from + (column * from_step) + row, from_step,
                       to + (row * to_step) + column, to_step);
      }
    }
  }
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

// Where the last two axes are tiny, a table of offsets serves for a block of
// the last few. Returns false if they are not.
bool GatherTinyWords(const CPUDeviceContext& cpu, const StridedSpace& space,
                     const std::byte* from, std::byte* to) {
  constexpr int64_t kTiny = 32;
  constexpr int64_t kMostListed = 256;
  constexpr int64_t kWord = 4;
  if (space.rank < 3 || space.count == 0 ||
      space.sizes[space.rank - 1] * space.sizes[space.rank - 2] > kTiny) {
    return false;
  }
  std::array<int64_t, kMostListed> offsets;  // NOLINT(*-member-init)
  offsets[0] = 0;
  int64_t block = 1;
  for (int axis = space.rank - 1;
       axis >= 0 && block * space.sizes[axis] <= kMostListed; --axis) {
    for (int64_t i = block; i < block * space.sizes[axis]; ++i) {
      offsets[i] = offsets[i - block] + space.strides[0][axis];
    }
    block *= space.sizes[axis];
  }
  cpu.ParallelFor(space.count / block, block, [&](int64_t index, int64_t end) {
    for (; index < end; ++index) {
      const std::byte* first = from + (space.Offsets(index * block)[0] * kWord);
      for (int64_t i = 0; i < block; ++i) {
        std::memcpy(to + (((index * block) + i) * kWord),
                    first + (offsets[i] * kWord), kWord);
      }
    }
  });
  return true;
}

}  // namespace

void CopyMatrix(size_t element_size, int64_t rows, int64_t columns,
                const void* from, MatrixStrides from_strides, void* to,
                int64_t to_row_stride) {
  if (element_size == 4 && from_strides.row == 1 && from_strides.column > 1 &&
      rows >= 4 && columns >= 4) {
    return TransposeWords(rows, columns, static_cast<const uint32_t*>(from),
                          from_strides.column, static_cast<uint32_t*>(to),
                          to_row_stride);
  }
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
  if (element_size == 4 &&
      GatherTinyWords(cpu, space, static_cast<const std::byte*>(from),
                      static_cast<std::byte*>(to))) {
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
