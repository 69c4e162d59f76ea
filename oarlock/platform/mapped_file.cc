#include "oarlock/platform/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "oarlock/platform/errors.h"

namespace oarlock {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const size_t size = std::filesystem::file_size(path);
  if (size == 0) return;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const void* start =
      file < 0 ? MAP_FAILED
               : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const std::error_code error(errno, std::generic_category());
  close(file);
  OARLOCK_ENFORCE(start != MAP_FAILED,
                  errors::Unavailable("%s", error.message()).CausedBy(error));
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::Release() const {
  madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace oarlock
