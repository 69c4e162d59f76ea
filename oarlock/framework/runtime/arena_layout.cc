#include "oarlock/framework/runtime/arena_layout.h"

#include <iterator>

#include "oarlock/platform/ddim.h"
#include "oarlock/platform/device_context.h"

namespace oarlock {
namespace {

int64_t Padded(Dim bytes) {
  constexpr int64_t kAlignment = DeviceContext::kAlignment;
  return (bytes += kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

int64_t ArenaLayout::Allocate(int64_t bytes) {
  bytes = Padded(bytes);
  if (bytes == 0) return 0;
  const auto fit = gaps_by_size_.lower_bound({bytes, 0});
  if (fit != gaps_by_size_.end()) {
    const auto [size, offset] = *fit;
    RemoveGap(gaps_.find(offset));
    if (size > bytes) AddGap(offset + bytes, size - bytes);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty()) {
    const auto last = std::prev(gaps_.end());
    if (last->first + last->second == size_) {
      offset = last->first;
      RemoveGap(last);
    }
  }
  size_ = Dim(offset) += bytes;
  return offset;
}

void ArenaLayout::Free(int64_t offset, int64_t bytes) {
  bytes = Padded(bytes);
  if (bytes == 0) return;
  if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
    bytes += after->second;
    RemoveGap(after);
  }
  if (const auto next = gaps_.lower_bound(offset); next != gaps_.begin()) {
    const auto before = std::prev(next);
    if (before->first + before->second == offset) {
      offset = before->first;
      bytes += before->second;
      RemoveGap(before);
    }
  }
  AddGap(offset, bytes);
}

void ArenaLayout::AddGap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

void ArenaLayout::RemoveGap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace oarlock
