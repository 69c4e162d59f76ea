#ifndef OARLOCK_PLATFORM_SYSTEM_DESCRIPTOR_H_
#define OARLOCK_PLATFORM_SYSTEM_DESCRIPTOR_H_

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

namespace oarlock {

inline std::error_code LastSystemError() {
  return {errno, std::generic_category()};
}

// Owns a file descriptor, unless that is negative.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

  // Returns false, with the reason in errno, unless all is written.
  bool Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
      if (count < 0) return false;
      bytes.remove_prefix(count);
    }
    return true;
  }

 private:
  int number_ = -1;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_DESCRIPTOR_H_
