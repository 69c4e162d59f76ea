#ifndef OARLOCK_FRAMEWORK_COMPILE_SHAPE_MISMATCH_H_
#define OARLOCK_FRAMEWORK_COMPILE_SHAPE_MISMATCH_H_

#include <optional>

#include "oarlock/platform/errors.h"

namespace oarlock {

// Calls `work`, which infers or compiles a body, and returns its error if
// unsuitable shapes or values caused that. Such an error matters only to a run
// that enters the body. Any other error is thrown on.
template <typename Work>
std::optional<Error> CatchShapeMismatch(const Work& work) {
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

#endif  // OARLOCK_FRAMEWORK_COMPILE_SHAPE_MISMATCH_H_
