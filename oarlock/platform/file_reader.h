#ifndef OARLOCK_PLATFORM_FILE_READER_H_
#define OARLOCK_PLATFORM_FILE_READER_H_

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace oarlock {

// A regular file whose contents are not trusted: each size is checked against
// what is left before anything is allocated. Its errors do not name the path.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& path);

  uint64_t size() const { return size_; }
  uint64_t position() const { return position_; }
  uint64_t remaining() const { return size_ - position_; }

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

 private:
  std::ifstream stream_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_FILE_READER_H_
