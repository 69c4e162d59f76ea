#include "oarlock/platform/processor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace oarlock {
namespace {

// Both versions of control groups give microseconds per period. No limit is
// "max" in one and -1 in the other.
std::optional<int> OwnQuota(const std::filesystem::path& root,
                            const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(root / group / "cpu.max") >> quota >> period)) {
    std::ifstream(root / "cpu" / group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(root / "cpu" / group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>(((quota - 1) / period) + 1, CPU_SETSIZE);
}

std::filesystem::path OwnGroup() {
  std::ifstream groups("/proc/self/cgroup");
  std::string group;
  for (std::string line; std::getline(groups, line);) {
    const bool is_first_version = line.find(":cpu,") != std::string::npos ||
                                  line.find(":cpu:") != std::string::npos;
    if (is_first_version || (group.empty() && line.starts_with("0::"))) {
      group = line.substr(line.rfind(':') + 1);
    }
  }
  return group;
}

int64_t SizeOr(int name, int64_t usual) {
  const int64_t size = sysconf(name);
  return size > 0 ? size : usual;
}

}  // namespace

std::optional<int> CoresInQuota(const std::filesystem::path& root,
                                const std::filesystem::path& group) {
  std::optional<int> least;
  for (auto at = group.relative_path();; at = at.parent_path()) {
    if (const auto cores = OwnQuota(root, at)) {
      least = std::min(*cores, least.value_or(*cores));
    }
    if (at.empty()) return least;
  }
}

int UsableCores() {
  static const int paid_for =
      CoresInQuota("/sys/fs/cgroup", OwnGroup()).value_or(CPU_SETSIZE);
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return 1;
  return std::min(CPU_COUNT(&cores), paid_for);
}

const CacheSizes& Caches() {
  static const CacheSizes sizes = {SizeOr(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                                   SizeOr(_SC_LEVEL2_CACHE_SIZE, 512 << 10)};
  return sizes;
}

}  // namespace oarlock
