#ifndef OARLOCK_PLATFORM_SYSTEM_LOGGING_H_
#define OARLOCK_PLATFORM_SYSTEM_LOGGING_H_

#include <string_view>

namespace oarlock {

// Writes a line to stderr, unless GLOG_minloglevel is above 1.
void LogWarning(std::string_view message);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_LOGGING_H_
