#include "oarlock/kernels/random.h"

#include <atomic>
#include <random>

namespace oarlock::kernels {

uint64_t FreshSeed() {
  // Philox needs its keys only to differ, so counting will do.
  static std::atomic<uint64_t> next = [] {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }();
  return next.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace oarlock::kernels
