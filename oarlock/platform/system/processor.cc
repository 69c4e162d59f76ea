#include "oarlock/platform/system/processor.h"

#include <sched.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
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

bool HasVnni([[maybe_unused]] int bits) {
#ifdef __x86_64__
  // A virtual machine takes microseconds to answer.
  static const auto features = [](unsigned subleaf) {
    std::array<unsigned, 4> words = {};
    __get_cpuid_count(7, subleaf, words.data(), &words[1], &words[2],
                      &words[3]);
    return words;
  };
  static const bool has_256 = (features(1)[0] & bit_AVXVNNI) != 0;
  static const bool has_512 = (features(0)[2] & bit_AVX512VNNI) != 0;
  return (bits == 256 && has_256) || (bits == 512 && has_512);
#else
  return false;
#endif
}

}  // namespace oarlock
