#ifndef OARLOCK_FRAMEWORK_RUNTIME_ARENA_LAYOUT_H_
#define OARLOCK_FRAMEWORK_RUNTIME_ARENA_LAYOUT_H_

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace oarlock {

// Hands out offsets in one block of memory that does not exist yet, as buffers
// come to life and die: the tightest gap that fits, or else the end.
//
//   ArenaLayout layout;
//   layout.Allocate(1024);  // 0
//   layout.Allocate(512);   // 1024
//   layout.Free(0, 1024);
//   layout.Allocate(256);   // 0 again, and layout.size() stays 1536.
class ArenaLayout {
 public:
  // Offsets are multiples of DeviceContext::kAlignment.
  int64_t Allocate(int64_t bytes);
  // Takes what Allocate() returned and was given. Neighbouring gaps merge.
  void Free(int64_t offset, int64_t bytes);

  // How large the block must be for everything so far.
  int64_t size() const { return size_; }

 private:
  using Gaps = std::map<int64_t, int64_t>;

  void AddGap(int64_t offset, int64_t bytes);
  void RemoveGap(Gaps::iterator gap);

  int64_t size_ = 0;
  // From offset to size, and the same gaps as (size, offset).
  Gaps gaps_;
  std::set<std::pair<int64_t, int64_t>> gaps_by_size_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_ARENA_LAYOUT_H_
