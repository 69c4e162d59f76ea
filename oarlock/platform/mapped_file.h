#ifndef OARLOCK_PLATFORM_MAPPED_FILE_H_
#define OARLOCK_PLATFORM_MAPPED_FILE_H_

#include <filesystem>
#include <string_view>

namespace oarlock {

// A regular file's bytes, without a copy. Its errors do not name the path.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  // Gives back the memory of what has been read. It can still be read again.
  void Release() const;

 private:
  std::string_view bytes_;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_MAPPED_FILE_H_
