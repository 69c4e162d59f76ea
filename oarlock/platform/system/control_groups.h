// The limits that Linux's control groups, of either version, set this process.
// Each is the least among its own group and the groups around that. Tests pass
// a `root` other than the file system's.

#ifndef OARLOCK_PLATFORM_SYSTEM_CONTROL_GROUPS_H_
#define OARLOCK_PLATFORM_SYSTEM_CONTROL_GROUPS_H_

#include <cstdint>
#include <filesystem>
#include <optional>

namespace oarlock {

// Rounded up.
std::optional<int64_t> CoresInQuota(const std::filesystem::path& root = "/");

std::optional<int64_t> BytesInQuota(const std::filesystem::path& root = "/");

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_CONTROL_GROUPS_H_
