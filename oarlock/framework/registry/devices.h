// The devices of the process: their contexts, and what they can convert.

#ifndef OARLOCK_FRAMEWORK_REGISTRY_DEVICES_H_
#define OARLOCK_FRAMEWORK_REGISTRY_DEVICES_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "oarlock/framework/registry/registration.h"

namespace oarlock {

// Throws unless some build of Oarlock could run on `place`.
void CheckPlace(Place place);
// Opens the device on first use. Throws, saying why, when this build or this
// machine lacks it. The CPU's context has one thread.
const DeviceContext& GetDeviceContext(Place place);
// Throws if `devices` would give an open device other code, since the new
// kernels would be handed the context that the old code has made.
void CheckOpenDevicesStay(std::span<const DeviceInfo> devices);

// The kernels, from slot X to slot Out, that convert an input for its reader.
enum class Conversion : uint8_t { kLayout, kDataType };
bool AddConversion(Conversion conversion, std::string_view device,
                   internal::KernelFactory create);
// Null if that device has none.
internal::KernelFactory FindConversion(Conversion conversion, Place place);

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_REGISTRY_DEVICES_H_
