#include "oarlock/kernels/cpu/movement/concatenate.h"

#include <algorithm>

#include "oarlock/kernels/cpu/movement/copy.h"

namespace oarlock::kernels {

void Concatenate(const CPUDeviceContext& cpu, size_t element_size, int64_t rows,
                 std::span<const ColumnBlock> blocks, void* to) {
  // A band of rows stays in the cache until every block has written to it.
  constexpr int64_t kBandElements = 4096;
  const int64_t columns = blocks.back().first_column + blocks.back().columns;
  const int64_t band = std::max<int64_t>(kBandElements / columns, 1);
  const int64_t count = std::ssize(blocks);
  const auto size = static_cast<int64_t>(element_size);
  const auto copy = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const ColumnBlock& block = blocks[index % count];
      if (block.data ==
          static_cast<std::byte*>(to) + (block.first_column * size)) {
        continue;
      }
      const int64_t row = index / count * band;
      CopyMatrix(element_size, std::min(band, rows - row), block.columns,
                 static_cast<const std::byte*>(block.data) +
                     (row * block.columns * size),
                 {.row = block.columns, .column = 1},
                 static_cast<std::byte*>(to) +
                     ((row * columns + block.first_column) * size),
                 columns);
    }
  };
  cpu.ParallelFor((rows + band - 1) / band * count,
                  std::min(band, rows) * columns / count, copy);
}

}  // namespace oarlock::kernels
