#ifndef OARLOCK_FORMATS_WITHIN_H_
#define OARLOCK_FORMATS_WITHIN_H_

#include <string_view>

#include "oarlock/framework/node.h"

namespace oarlock::formats {

// Returns `work()`. Whatever that throws becomes an Error that starts with
// `where`.
template <typename Work>
auto Within(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (...) {
    RethrowIn(where);
  }
}

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_WITHIN_H_
