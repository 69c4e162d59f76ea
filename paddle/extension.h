// Paddle's interface for custom operators. See docs/paddle-custom-ops.md.

#ifndef PADDLE_EXTENSION_H_
#define PADDLE_EXTENSION_H_

// Operators count on these, as they come with Paddle's header.
#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "oarlock/extension/checks.h"      // IWYU pragma: export
#include "oarlock/extension/dispatch.h"    // IWYU pragma: export
#include "oarlock/extension/functions.h"   // IWYU pragma: export
#include "oarlock/extension/op_builder.h"  // IWYU pragma: export

// Paddle has moved its names between these namespaces, so each has them all.
// NOLINTBEGIN(google-build-using-namespace)
namespace paddle {
using namespace ::oarlock::extension;
namespace experimental {
using namespace ::oarlock::extension;
}  // namespace experimental
namespace platform {
using namespace ::oarlock::extension;
}  // namespace platform
}  // namespace paddle

namespace phi {
using namespace ::oarlock::extension;
namespace dtype {
using namespace ::oarlock::extension;
}  // namespace dtype
}  // namespace phi

namespace common {
using namespace ::oarlock::extension;
}  // namespace common
// NOLINTEND(google-build-using-namespace)

#endif  // PADDLE_EXTENSION_H_
