// Built as if against the headers of another release.

#include <cstdlib>

#include "oarlock/platform/version.h"
#undef OARLOCK_VERSION_MAJOR
#undef OARLOCK_VERSION_MINOR
#define OARLOCK_VERSION_MAJOR 98
#define OARLOCK_VERSION_MINOR 76
#include "oarlock/framework/op_registry.h"

REGISTER_OP_VERSION(from_the_future);

// With the wrong headers, any of its code might do as much.
[[gnu::constructor]] static void Crash() { std::abort(); }
