#ifndef OARLOCK_PLATFORM_SYSTEM_FILE_READER_H_
#define OARLOCK_PLATFORM_SYSTEM_FILE_READER_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "oarlock/platform/system/descriptor.h"

namespace oarlock {

// A regular file whose contents are not trusted: each size is checked against
// what is left before anything is allocated. A read throws if the file has been
// written to since it was opened. Its errors do not name the path.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& path);

  uint64_t size() const { return stamp_.size; }
  uint64_t position() const { return position_; }
  uint64_t remaining() const { return size() - position_; }

  // Whether `path` leads to this file, as it was when it was opened.
  bool IsAt(const std::filesystem::path& path) const;

  void Seek(uint64_t position);
  // Throws unless that many bytes are left.
  void Require(uint64_t count) const;

  void ReadInto(void* out, uint64_t count);
  std::string ReadBytes(uint64_t count);

  template <typename T>
  T Read() {
    T value;
    ReadInto(&value, sizeof(value));
    return value;
  }

  // Tells one file, and one state of it, from another.
  struct Stamp {
    bool operator==(const Stamp& other) const = default;

    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
  };

 private:
  Descriptor file_;
  Stamp stamp_;
  uint64_t position_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_FILE_READER_H_
