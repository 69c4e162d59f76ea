#ifndef OARLOCK_FRAMEWORK_MISFIT_H_
#define OARLOCK_FRAMEWORK_MISFIT_H_

#include <optional>

#include "oarlock/platform/errors.h"

namespace oarlock {

// Calls `work` on a body, and returns its error if that is of the kind that
// unsuitable shapes and values cause. A body that no run enters may have one.
template <typename Work>
std::optional<Error> CatchMisfit(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument &&
        error.code() != ErrorCode::kOutOfRange) {
      throw;
    }
    return error;
  }
  return std::nullopt;
}

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_MISFIT_H_
