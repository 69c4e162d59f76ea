#ifndef OARLOCK_PLATFORM_PLACE_H_
#define OARLOCK_PLATFORM_PLACE_H_

#include <array>
#include <iosfwd>
#include <string>
#include <string_view>

#include "oarlock/platform/errors.h"

namespace oarlock {

// Where a tensor lives or a kernel runs: a kind of device, and which of them.
class Place {
 public:
  // The CPU.
  constexpr Place() : Place("cpu") {}
  constexpr explicit Place(std::string_view device, int index = 0)
      : index_(index) {
    OARLOCK_ENFORCE(!device.empty() && device.size() < device_.size(),
                    errors::InvalidArgument("'%s' is no device name", device));
    for (size_t i = 0; i < device.size(); ++i) device_[i] = device[i];
  }

  // Reads "cpu", "cuda" or "cuda:1", in any letter case.
  static Place Parse(std::string_view text);

  constexpr std::string_view device() const { return device_.data(); }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return device_ == Place().device_; }
  std::string ToString() const;

  friend constexpr bool operator==(const Place&, const Place&) = default;

 private:
  std::array<char, 12> device_{};
  int index_;
};

struct CPUPlace : Place {
  constexpr CPUPlace() = default;
};

struct CUDAPlace : Place {
  constexpr explicit CUDAPlace(int index = 0) : Place("cuda", index) {}
};

std::ostream& operator<<(std::ostream& out, const Place& place);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_PLACE_H_
