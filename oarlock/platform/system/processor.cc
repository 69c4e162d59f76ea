#include "oarlock/platform/system/processor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "oarlock/platform/system/control_groups.h"

namespace oarlock {
namespace {

int64_t SizeOr(int name, int64_t usual) {
  const int64_t size = sysconf(name);
  return size > 0 ? size : usual;
}

int CoresInAffinityMask() {
  // The kernel refuses a mask that is too short for the CPUs it could have.
  constexpr size_t kMostSets = 1024;
  for (size_t sets = 1; sets <= kMostSets; sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const size_t bytes = sets * sizeof(cpu_set_t);
    if (sched_getaffinity(0, bytes, mask.data()) == 0) {
      return CPU_COUNT_S(bytes, mask.data());
    }
    if (errno != EINVAL) break;
  }
  return static_cast<int>(SizeOr(_SC_NPROCESSORS_ONLN, 1));
}

}  // namespace

int UsableCores() {
  static const std::optional<int64_t> paid_for = CoresInQuota();
  const int64_t cores = CoresInAffinityMask();
  return static_cast<int>(std::min(cores, paid_for.value_or(cores)));
}

const CacheSizes& Caches() {
  static const CacheSizes sizes = {SizeOr(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                                   SizeOr(_SC_LEVEL2_CACHE_SIZE, 512 << 10)};
  return sizes;
}

}  // namespace oarlock
