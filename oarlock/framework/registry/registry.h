// The global registry: a list of what the macros have registered, from which
// an operator's OpInfo is put together when it is first asked for. Safe from
// any thread.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_REGISTRY_H_
#define OARLOCK_FRAMEWORK_REGISTRY_REGISTRY_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "oarlock/framework/registry/op_info.h"       // IWYU pragma: export
#include "oarlock/framework/registry/registration.h"  // IWYU pragma: export

namespace oarlock {

bool HasOp(std::string_view type);
// Throws for an unknown operator, suggesting the nearest name, and for one
// whose registration was faulty.
std::shared_ptr<const OpInfo> GetOp(std::string_view type);
// Sorted by name.
std::vector<std::shared_ptr<const OpInfo>> AllOps();
// Those of them that have a definition.
std::vector<std::shared_ptr<const OpInfo>> AllComposites();
// In the order in which they run.
std::vector<PassInfo> AllPasses();
// Without the CPU and CUDA, which need no registration.
std::vector<DeviceInfo> AllDevices();

// Whether anything was registered inside OARLOCK_REPLACE().
bool HasReplacements();
// Changes whenever anything is registered.
uint64_t RegistryVersion();

// Checks nothing, as it runs before main(), where nobody could catch an error.
void AddRegistration(Registration registration);
// Adds all that the library `plugin` registers or, throwing the first fault,
// none. Unless `earlier_build` is null, what that one registered is withdrawn.
void ApplyPlugin(const void* plugin, const Registrations& registrations,
                 const void* earlier_build = nullptr);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_REGISTRY_H_
