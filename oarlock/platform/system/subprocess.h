#ifndef OARLOCK_PLATFORM_SYSTEM_SUBPROCESS_H_
#define OARLOCK_PLATFORM_SYSTEM_SUBPROCESS_H_

#include <string>
#include <vector>

namespace oarlock {

struct Finished {
  bool has_succeeded;
  // Its standard output and error, as they came.
  std::string output;
};

// Runs a program from the PATH, with no shell and no input, and waits for it.
// Throws if it cannot be started.
Finished RunSubprocess(std::vector<std::string> command);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_SUBPROCESS_H_
