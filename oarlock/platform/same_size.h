#ifndef OARLOCK_PLATFORM_SAME_SIZE_H_
#define OARLOCK_PLATFORM_SAME_SIZE_H_

#include "oarlock/platform/ddim.h"

namespace oarlock {

// Whether the two are equal in every run.
inline bool SameSize(Dim a, Dim b) {
  return a.is_named() ? a.name() == b.name() : a.is_known() && a == b;
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SAME_SIZE_H_
