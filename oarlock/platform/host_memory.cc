#include "oarlock/platform/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>

#include "oarlock/platform/device_context.h"
#include "oarlock/platform/errors.h"

namespace oarlock {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

std::atomic<size_t> live_bytes = 0;

size_t MemoryLimit() {
  size_t limit = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
                 static_cast<size_t>(sysconf(_SC_PAGESIZE));
  size_t container = 0;
  if (std::ifstream("/sys/fs/cgroup/memory.max") >> container) {
    limit = std::min(limit, container);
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
  // One quick malloc, with the counts in it. The slack would hide overruns.
  if (constexpr size_t kSmall = 512; bytes <= kSmall) {
    size_t room = bytes + DeviceContext::kAlignment;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    auto small = std::make_shared_for_overwrite<std::byte[]>(room);
    void* start = small.get();
    return {std::move(small),
            std::align(DeviceContext::kAlignment, bytes, start, room)};
  }
#endif
  CheckHostMemoryFor(bytes, live_bytes.load(std::memory_order_relaxed));
  const bool is_huge = bytes >= kHugePage;
  void* block = nullptr;
  OARLOCK_ENFORCE_EQ(
      posix_memalign(&block, is_huge ? kHugePage : DeviceContext::kAlignment,
                     std::max<size_t>(bytes, 1)),
      0,
      errors::ResourceExhausted("out of memory: %d bytes are needed", bytes));
  if (is_huge) madvise(block, bytes, MADV_HUGEPAGE);
  live_bytes.fetch_add(bytes, std::memory_order_relaxed);
  return {block, [bytes](void* freed) {
            std::free(freed);
            live_bytes.fetch_sub(bytes, std::memory_order_relaxed);
          }};
}

}  // namespace oarlock
