#include "oarlock/kernels/cpu/movement/concatenate.h"

#include <algorithm>

#include "oarlock/kernels/cpu/movement/copy.h"

namespace oarlock::kernels {

void Concatenate(const CPUDeviceContext& cpu, size_t element_size, int64_t rows,
                 std::span<const ColumnBlock> blocks, void* to, int64_t pitch) {
  // A band of short rows stays in the cache until every block has written to
  // it. Long rows are cut into strips, for threads to share.
  constexpr int64_t kBandElements = 4096;
  constexpr int64_t kStripColumns = 4 * kBandElements;
  const auto size = static_cast<int64_t>(element_size);
  const auto end_of = [](const ColumnBlock& block) {
    return block.first_column + block.columns;
  };
  const auto is_in_place = [&](const ColumnBlock& block) {
    return block.data ==
           static_cast<std::byte*>(to) + (block.first_column * size);
  };
  if (pitch == 0) pitch = end_of(blocks.back());
  while (!blocks.empty() && is_in_place(blocks.front())) {
    blocks = blocks.subspan(1);
  }
  if (blocks.empty()) return;
  const int64_t first = blocks.front().first_column;
  const int64_t columns = std::max<int64_t>(end_of(blocks.back()) - first, 1);
  const int64_t band = std::max<int64_t>(kBandElements / columns, 1);
  const int64_t strips = CeilDiv(columns, kStripColumns);
  const auto copy = [&](int64_t index, int64_t end) {
    for (; index < end; ++index) {
      const int64_t row = index / strips * band;
      const int64_t left = first + (index % strips * kStripColumns);
      const int64_t right = left + kStripColumns;
      for (auto block = std::ranges::upper_bound(blocks, left, {}, end_of);
           block != blocks.end() && block->first_column < right; ++block) {
        if (is_in_place(*block)) continue;
        const int64_t from = std::max(left, block->first_column);
        const int64_t step = block->pitch == 0 ? block->columns : block->pitch;
        CopyMatrix(
            element_size, std::min(band, rows - row),
            std::min(right, end_of(*block)) - from,
            static_cast<const std::byte*>(block->data) +
                (((row * step) + from - block->first_column) * size),
            {.row = step, .column = 1},
            static_cast<std::byte*>(to) + (((row * pitch) + from) * size),
            pitch);
      }
    }
  };
  cpu.ParallelFor(CeilDiv(rows, band) * strips,
                  std::min(band, rows) * columns / strips, copy);
}

}  // namespace oarlock::kernels
