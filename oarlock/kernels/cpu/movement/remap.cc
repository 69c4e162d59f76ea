#include "oarlock/kernels/cpu/movement/remap.h"

#include <cstring>
#include <ranges>

#include "oarlock/kernels/cpu/movement/copy.h"

namespace oarlock::kernels {

Remap::Remap(const DDim& from, const DDim& to,
             const std::function<int64_t(int, int64_t)>& source) {
  const Strides strides = RowMajorStrides(from);
  int last_changed = -1;
  for (int axis = 0; axis < to.size(); ++axis) {
    std::vector<int64_t>& offsets = offsets_.emplace_back(to[axis]);
    for (int64_t i = 0; i < to[axis]; ++i) {
      const int64_t index = source(axis, i);
      offsets[i] = index == kFilled ? kFilled : index * strides[axis];
      if (index != i || from[axis] != to[axis]) last_changed = axis;
    }
  }
  // A row is the last axis that changes, with all those inside it.
  const int64_t block = to.Slice(last_changed + 1, to.size()).numel();
  offsets_.resize(last_changed + 1);
  if (offsets_.empty()) offsets_.push_back({0});
  for (const int64_t offset : offsets_.back()) {
    const bool runs_on =
        !row_.empty() &&
        offset == (row_.back().source == kFilled
                       ? kFilled
                       : row_.back().source + row_.back().count);
    if (!runs_on) row_.push_back({offset, 0});
    row_.back().count += block;
  }
  width_ = block * std::ssize(offsets_.back());
  rows_ = to.numel() / width_;
  offsets_.pop_back();
}

void Remap::Run(const CPUDeviceContext& cpu, size_t element_size,
                const void* from, const void* fill, void* to) const {
  const auto size = static_cast<int64_t>(element_size);
  cpu.ParallelFor(rows_, width_, [&](int64_t begin, int64_t end) {
    std::byte* target = static_cast<std::byte*>(to) + (begin * width_ * size);
    for (int64_t row = begin; row < end; ++row) {
      int64_t base = 0;
      int64_t rest = row;
      bool is_filled = false;
      for (const std::vector<int64_t>& offsets :
           std::views::reverse(offsets_)) {
        const int64_t offset = offsets[rest % std::ssize(offsets)];
        rest /= std::ssize(offsets);
        is_filled |= offset == kFilled;
        base += offset;
      }
      for (const Piece& piece : row_) {
        if (is_filled || piece.source == kFilled) {
          CopyMatrix(element_size, 1, piece.count, fill, {0, 0}, target, 0);
        } else {
          std::memcpy(target,
                      static_cast<const std::byte*>(from) +
                          ((base + piece.source) * size),
                      piece.count * size);
        }
        target += piece.count * size;
      }
    }
  });
}

}  // namespace oarlock::kernels
