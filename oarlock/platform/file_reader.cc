#include "oarlock/platform/file_reader.h"

#include <cerrno>
#include <system_error>

#include "oarlock/platform/errors.h"

namespace oarlock {

namespace fs = std::filesystem;

FileReader::FileReader(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  OARLOCK_ENFORCE(!error,
                  errors::NotFound("%s", error.message()).CausedBy(error));
  OARLOCK_ENFORCE(
      fs::is_regular_file(status),
      errors::InvalidArgument(
          "it is %s, not a file",
          fs::is_directory(status) ? "a folder" : "a pipe or device"));
  stream_.open(path, std::ios::binary);
  error.assign(errno, std::generic_category());
  OARLOCK_ENFORCE(stream_.is_open(),
                  errors::Unavailable("%s", error.message()).CausedBy(error));
  size_ = fs::file_size(path);
}

void FileReader::Seek(uint64_t position) {
  position_ = 0;
  Require(position);
  stream_.seekg(static_cast<std::streamoff>(position));
  position_ = position;
}

std::string FileReader::ReadBytes(uint64_t count) {
  Require(count);
  std::string bytes(count, '\0');
  ReadInto(bytes.data(), count);
  return bytes;
}

void FileReader::Require(uint64_t count) const {
  OARLOCK_ENFORCE_LE(
      count, remaining(),
      errors::InvalidArgument("the file is truncated: %d bytes are needed at "
                              "offset %d, but %d are left",
                              count, position_, remaining()));
}

void FileReader::ReadInto(void* out, uint64_t count) {
  Require(count);
  OARLOCK_ENFORCE(
      stream_.read(static_cast<char*>(out),
                   static_cast<std::streamsize>(count)),
      errors::Unavailable("reading failed at offset %d", position_));
  position_ += count;
}

}  // namespace oarlock
