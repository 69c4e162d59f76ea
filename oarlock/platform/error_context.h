// Adds to an error the place where it happened, such as a file or an operator.

#ifndef OARLOCK_PLATFORM_ERROR_CONTEXT_H_
#define OARLOCK_PLATFORM_ERROR_CONTEXT_H_

#include <string_view>

#include "oarlock/platform/errors.h"

namespace oarlock {

// Call it while handling an exception: throws it on as an Error that begins
// with `where`, whatever an operator's author threw.
[[noreturn]] void RethrowIn(std::string_view where);

// Returns `work()`. Whatever that throws is thrown on by RethrowIn(where).
template <typename Work>
auto Within(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (...) {
    RethrowIn(where);
  }
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_ERROR_CONTEXT_H_
