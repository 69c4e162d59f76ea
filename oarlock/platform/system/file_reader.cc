#include "oarlock/platform/system/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <system_error>

#include "oarlock/platform/errors.h"

namespace oarlock {
namespace {

FileReader::Stamp StampOf(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void CheckReadable(bool succeeded) {
  if (succeeded) return;
  const std::error_code error = LastSystemError();
  const bool is_missing = error == std::errc::no_such_file_or_directory ||
                          error == std::errc::not_a_directory;
  const auto& make = is_missing ? errors::NotFound : errors::Unavailable;
  throw make("%s", error.message()).CausedBy(error);
}

}  // namespace

FileReader::FileReader(const std::filesystem::path& path) {
  struct stat status{};
  CheckReadable(stat(path.c_str(), &status) == 0);
  OARLOCK_ENFORCE(
      S_ISREG(status.st_mode),
      errors::InvalidArgument(
          "it is %s, not a file",
          S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device"));
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  CheckReadable(file_.is_open() && fstat(file_.get(), &status) == 0);
  stamp_ = StampOf(status);
}

bool FileReader::IsAt(const std::filesystem::path& path) const {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && StampOf(status) == stamp_;
}

void FileReader::Seek(uint64_t position) {
  position_ = 0;
  Require(position);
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
  uint64_t done = 0;
  for (ssize_t got = 1; got > 0 && done < count; done += got) {
    got = TEMP_FAILURE_RETRY(pread(file_.get(), static_cast<char*>(out) + done,
                                   count - done,
                                   static_cast<off_t>(position_ + done)));
    CheckReadable(got >= 0);
  }
  struct stat status{};
  CheckReadable(fstat(file_.get(), &status) == 0);
  OARLOCK_ENFORCE(done == count && StampOf(status) == stamp_,
                  errors::Unavailable("it changed while it was being read"));
  position_ += count;
}

}  // namespace oarlock
