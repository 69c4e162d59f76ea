#ifndef OARLOCK_PLATFORM_SAME_SIZE_H_
#define OARLOCK_PLATFORM_SAME_SIZE_H_

#include <algorithm>

#include "oarlock/platform/ddim.h"

namespace oarlock {

// Whether the two are equal in every run.
inline bool SameSize(Dim a, Dim b) {
  return a.is_named() ? a.name() == b.name()
                      : a.code_ != -1 && a.code_ == b.code_;
}

inline bool SameShape(const DDim& a, const DDim& b) {
  return a.has_rank() && b.has_rank() && std::ranges::equal(a, b, SameSize);
}

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SAME_SIZE_H_
