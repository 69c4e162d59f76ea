#ifndef OARLOCK_OPERATORS_COMMON_CALL_SITE_H_
#define OARLOCK_OPERATORS_COMMON_CALL_SITE_H_

#include <source_location>

#include "oarlock/framework/op_registry.h"

namespace oarlock {

// Lets a function that registers an operator report its caller's line.
inline internal::SourceLine LineOf(std::source_location call) {
  return {call.file_name(), static_cast<int>(call.line()), OARLOCK_INTERNAL_ABI,
          /*is_ours=*/true};
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_CALL_SITE_H_
