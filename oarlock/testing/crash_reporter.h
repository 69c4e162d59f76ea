#ifndef OARLOCK_TESTING_CRASH_REPORTER_H_
#define OARLOCK_TESTING_CRASH_REPORTER_H_

#include <string_view>

namespace oarlock {

// While one lives, a crash prints its cause and the last note to stderr, and
// exits with status 1. For running a user's code on inputs of our own.
class CrashReporter {
 public:
  CrashReporter();
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();

  static void Note(std::string_view activity);
};

}  // namespace oarlock

#endif  // OARLOCK_TESTING_CRASH_REPORTER_H_
