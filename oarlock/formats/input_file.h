#ifndef OARLOCK_FORMATS_INPUT_FILE_H_
#define OARLOCK_FORMATS_INPUT_FILE_H_

#include <bit>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "oarlock/framework/tensor.h"

namespace oarlock::formats {

static_assert(std::endian::native == std::endian::little,
              "files are read and written as they lie in memory");

// Checks every size against what the file holds before allocating for it.
// Errors leave the file's name to the caller.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  uint64_t size() const { return size_; }
  uint64_t remaining() const { return size_ - position_; }
  void Seek(uint64_t position);

  template <typename T>
  T Read() {
    T value{};
    ReadInto(&value, sizeof(T));
    return value;
  }
  std::string ReadBytes(uint64_t count);
  Tensor ReadTensor(DataType dtype, const DDim& dims);

 private:
  void Require(uint64_t count) const;
  void ReadInto(void* out, uint64_t count);

  std::ifstream stream_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
};

// The path of a file that a program names. Throws if it leaves `folder`.
std::filesystem::path PathInside(const std::filesystem::path& folder,
                                 std::string_view name);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_INPUT_FILE_H_
