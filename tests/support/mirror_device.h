#ifndef TESTS_SUPPORT_MIRROR_DEVICE_H_
#define TESTS_SUPPORT_MIRROR_DEVICE_H_

#include <algorithm>
#include <cstddef>

#include "oarlock/platform/device_context.h"

namespace oarlock {

// A device that any machine has. It keeps every bit flipped, so that a missing
// transfer gives wrong numbers.
class MirrorDevice : public DeviceContext {
 public:
  static constexpr std::string_view kDevice = "mirror";

  explicit MirrorDevice(int index) : DeviceContext(Place(kDevice, index)) {}

  std::shared_ptr<void> Allocate(size_t bytes) const override {
    return cpu_.Allocate(bytes);
  }
  void Copy(const void* from, void* to, size_t bytes) const override {
    cpu_.Copy(from, to, bytes);
  }
  void CopyFromHost(const void* from, void* to, size_t bytes) const override {
    const auto* source = static_cast<const std::byte*>(from);
    std::transform(source, source + bytes, static_cast<std::byte*>(to),
                   [](std::byte byte) { return ~byte; });
  }
  void CopyToHost(const void* from, void* to, size_t bytes) const override {
    CopyFromHost(from, to, bytes);
  }

 private:
  CPUDeviceContext cpu_;
};

}  // namespace oarlock

#endif  // TESTS_SUPPORT_MIRROR_DEVICE_H_
