// Works out which registrations are in force. There is one rule: two that
// claim the same place are an error, unless exactly one of them stands inside
// OARLOCK_REPLACE(), and then that one wins.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_RESOLUTION_H_
#define OARLOCK_FRAMEWORK_REGISTRY_RESOLUTION_H_

#include <optional>
#include <vector>

#include "oarlock/framework/registry/registration.h"

namespace oarlock {

// These throw the first fault among the registrations. Their order does not
// matter, as the order in which files are initialised is not defined.

// From all registrations of one operator. Nothing if none of them defines it.
std::optional<OpInfo> ResolveOp(const Registrations& registrations);

// In the order in which they run.
std::vector<PassInfo> ResolvePasses(const Registrations& registrations);
std::vector<DeviceInfo> ResolveDevices(const Registrations& registrations);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_RESOLUTION_H_
