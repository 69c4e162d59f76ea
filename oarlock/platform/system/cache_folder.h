#ifndef OARLOCK_PLATFORM_SYSTEM_CACHE_FOLDER_H_
#define OARLOCK_PLATFORM_SYSTEM_CACHE_FOLDER_H_

#include <cstdlib>
#include <filesystem>

namespace oarlock {

// Where compiled code is kept between processes. Empty if the user has no home.
inline std::filesystem::path CacheFolder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') {
    return std::filesystem::path(cache) / "oarlock";
  }
  const char* home = std::getenv("HOME");
  return home == nullptr ? std::filesystem::path()
                         : std::filesystem::path(home) / ".cache/oarlock";
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_CACHE_FOLDER_H_
