#include "oarlock/framework/registry/devices.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

struct OpenDevice {
  std::unique_ptr<DeviceContext> context;
  // Null for CUDA.
  internal::DeviceFactory made_by;
};

// TablesMutex() guards both tables.

// By the text of the place.
std::map<std::string, OpenDevice>& OpenDevices() {
  static auto* const devices = new std::map<std::string, OpenDevice>;
  return *devices;
}

auto& Conversions() {
  static auto* const conversions =
      new std::map<std::pair<Conversion, std::string>, internal::KernelFactory>;
  return *conversions;
}

internal::DeviceFactory FactoryOf(Place place,
                                  std::span<const DeviceInfo> devices) {
  const auto found =
      std::ranges::find(devices, place.device(), &DeviceInfo::name);
  return found == devices.end() ? nullptr : found->create;
}

}  // namespace

void CheckPlace(Place place) {
  std::string others;
  for (const DeviceInfo& device : AllDevices()) {
    if (device.name == place.device()) return;
    if (device.name != CUDADeviceContext::kDevice) others += ", " + device.name;
  }
  OARLOCK_ENFORCE(
      place == CPUPlace() || place.device() == CUDADeviceContext::kDevice,
      errors::NotFound("unknown place '%s'; write cpu%s, cuda or cuda:N", place,
                       others));
}

const DeviceContext& GetDeviceContext(Place place) {
  if (place == CPUPlace()) {
    static const auto* const cpu = new CPUDeviceContext(1);
    return *cpu;
  }
  const std::scoped_lock lock(TablesMutex());
  auto open = OpenDevices().find(place.ToString());
  if (open == OpenDevices().end()) {
    CheckPlace(place);
    const internal::DeviceFactory create = FactoryOf(place, AllDevices());
    OpenDevice opened = {
        create != nullptr ? create(place.index())
                          : std::make_unique<CUDADeviceContext>(place.index()),
        create};
    open = OpenDevices().emplace(place.ToString(), std::move(opened)).first;
  }
  return *open->second.context;
}

void CheckOpenDevicesStay(std::span<const DeviceInfo> devices) {
  const std::scoped_lock lock(TablesMutex());
  for (const auto& [place, open] : OpenDevices()) {
    OARLOCK_ENFORCE(
        FactoryOf(Place::Parse(place), devices) == open.made_by,
        errors::PreconditionNotMet(
            "device %s is in use, so only a new process can load this build",
            place));
  }
}

bool AddConversion(Conversion conversion, std::string_view device,
                   internal::KernelFactory create) {
  const std::scoped_lock lock(TablesMutex());
  Conversions()[{conversion, std::string(device)}] = create;
  return true;
}

internal::KernelFactory FindConversion(Conversion conversion, Place place) {
  const std::scoped_lock lock(TablesMutex());
  const auto found =
      Conversions().find({conversion, std::string(place.device())});
  return found == Conversions().end() ? nullptr : found->second;
}

}  // namespace oarlock
