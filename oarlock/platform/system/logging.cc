// The library has a hidden copy of glog, so that a host program can have its
// own, of any version, and set it up as it likes.

#include "oarlock/platform/system/logging.h"

#include <mutex>
#include <string>

#include "glog/logging.h"

#ifdef GFLAGS_NAMESPACE
// Our copy must not tell gflags of its flags: the host's copy has the same
// ones, and gflags ends the process at a duplicate. So this stands in for it.
namespace GFLAGS_NAMESPACE {

template <typename T>
FlagRegisterer::FlagRegisterer(const char* /*name*/, const char* /*help*/,
                               const char* /*file*/, T* /*value*/,
                               T* /*default_value*/) {}

#define OARLOCK_IGNORE_FLAGS_OF(T)                                  \
  template FlagRegisterer::FlagRegisterer(const char*, const char*, \
                                          const char*, T*, T*)
OARLOCK_IGNORE_FLAGS_OF(bool);
OARLOCK_IGNORE_FLAGS_OF(int32);
OARLOCK_IGNORE_FLAGS_OF(uint32);
OARLOCK_IGNORE_FLAGS_OF(std::string);

}  // namespace GFLAGS_NAMESPACE
#endif

namespace oarlock {

void LogWarning(std::string_view message) {
  static std::once_flag is_set_up;
  std::call_once(is_set_up, [] {
    FLAGS_logtostderr = true;
    FLAGS_log_prefix = false;
    google::InitGoogleLogging("oarlock");
  });
  LOG(WARNING) << "oarlock: warning: " << message;
}

}  // namespace oarlock
