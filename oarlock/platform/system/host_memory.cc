#include "oarlock/platform/system/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "oarlock/platform/device_context.h"
#include "oarlock/platform/errors.h"
#include "oarlock/platform/system/control_groups.h"

namespace oarlock {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// What a block costs beside its own bytes: its padding, its reference counts,
// malloc's header, and its tensor in a list that may be doubling. For a scalar
// that is all but the whole cost.
constexpr size_t kBlockOverhead = 768;

std::atomic<size_t> live_bytes = 0;

// Counts a block for as long as it lives.
class Charge {
 public:
  explicit Charge(size_t bytes) : bytes_(bytes + kBlockOverhead) {
    CheckHostMemoryFor(bytes, live_bytes.load(std::memory_order_relaxed));
    live_bytes.fetch_add(bytes_, std::memory_order_relaxed);
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { live_bytes.fetch_sub(bytes_, std::memory_order_relaxed); }

 private:
  size_t bytes_;
};

// Takes one quick malloc, with the reference counts in it.
template <size_t kBytes>
std::shared_ptr<void> AllocateSmall(size_t bytes) {
  struct Block {
    Charge charge{kBytes};
    std::array<std::byte, kBytes + DeviceContext::kAlignment> room;
  };
  auto block = std::make_shared_for_overwrite<Block>();
  void* start = block->room.data();
  size_t room = block->room.size();
  return {std::move(block),
          std::align(DeviceContext::kAlignment, bytes, start, room)};
}

struct LargeBlock {
  explicit LargeBlock(size_t bytes) : charge(bytes) {
    const bool is_huge = bytes >= kHugePage;
    OARLOCK_ENFORCE_EQ(
        posix_memalign(&start, is_huge ? kHugePage : DeviceContext::kAlignment,
                       std::max<size_t>(bytes, 1)),
        0,
        errors::ResourceExhausted("out of memory: %d bytes are needed", bytes));
    if (is_huge) madvise(start, bytes, MADV_HUGEPAGE);
  }
  ~LargeBlock() { std::free(start); }

  Charge charge;
  void* start = nullptr;
};

size_t MemoryLimit() {
  size_t limit = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
                 static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (const auto quota = BytesInQuota()) {
    limit = std::min<size_t>(limit, *quota);
  }
  // The system and the rest of the process need some too.
  return limit - (limit / 8);
}

}  // namespace

void CheckHostMemoryFor(size_t bytes, size_t in_use) {
  static const size_t limit = MemoryLimit();
  OARLOCK_ENFORCE_LE(
      bytes, limit - std::min(in_use, limit),
      errors::ResourceExhausted(
          "out of memory: %d bytes are needed, and %d of %d are free", bytes,
          limit - std::min(in_use, limit), limit));
}

std::shared_ptr<void> AllocateHostMemory(size_t bytes) {
#ifndef __SANITIZE_ADDRESS__
  // Their slack would hide overruns.
  if (bytes <= 64) return AllocateSmall<64>(bytes);
  if (bytes <= 512) return AllocateSmall<512>(bytes);
#endif
  auto block = std::make_shared<LargeBlock>(bytes);
  void* start = block->start;
  return {std::move(block), start};
}

}  // namespace oarlock
