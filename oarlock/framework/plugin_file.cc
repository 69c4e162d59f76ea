#include "oarlock/framework/plugin_file.h"

#include <link.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "oarlock/framework/op_registry.h"

namespace oarlock {
namespace {

// Such as "<built for Oarlock 0.1>".
constexpr std::string_view kOurMark = OARLOCK_INTERNAL_ABI;
constexpr std::string_view kMarkStart =
    kOurMark.substr(0, kOurMark.find("Oarlock") + sizeof("Oarlock"));

class File {
 public:
  explicit File(const std::filesystem::path& path) {
    std::error_code error;
    size_ = std::filesystem::file_size(path, error);
    OARLOCK_ENFORCE(!error, errors::NotFound("%s", error.message()));
    stream_.open(path, std::ios::binary);
    OARLOCK_ENFORCE(
        stream_.is_open(),
        errors::Unavailable("%s", std::generic_category().message(errno)));
  }

  uint64_t size() const { return size_; }

  std::string Read(uint64_t offset, uint64_t count) {
    OARLOCK_ENFORCE(offset <= size_ && count <= size_ - offset,
                    errors::InvalidArgument("the file is truncated"));
    std::string bytes(count, '\0');
    stream_.seekg(static_cast<std::streamoff>(offset));
    stream_.read(bytes.data(), static_cast<std::streamsize>(count));
    return bytes;
  }

  template <typename T>
  T Read(uint64_t offset) {
    T value;
    std::memcpy(&value, Read(offset, sizeof(T)).data(), sizeof(T));
    return value;
  }

 private:
  std::ifstream stream_;
  uint64_t size_;
};

// Every one counts, since objects of several builds can be linked together.
int CountMarks(std::string_view bytes) {
  int count = 0;
  for (size_t at = bytes.find(kMarkStart); at != std::string_view::npos;
       at = bytes.find(kMarkStart, at + 1)) {
    constexpr size_t kLongestMark = 100;
    std::string_view mark = bytes.substr(at, kLongestMark);
    mark = mark.substr(0, mark.find('\0'));
    if (!mark.ends_with('>')) continue;
    OARLOCK_ENFORCE(
        mark == kOurMark,
        errors::PreconditionNotMet("it was %s, but must be %s; rebuild it",
                                   mark.substr(1, mark.size() - 2),
                                   kOurMark.substr(1, kOurMark.size() - 2)));
    ++count;
  }
  return count;
}

}  // namespace

void CheckPluginFile(const std::filesystem::path& path) {
  File file(path);
  OARLOCK_ENFORCE(file.size() >= SELFMAG && file.Read(0, SELFMAG) == ELFMAG &&
                      file.Read<ElfW(Ehdr)>(0).e_type == ET_DYN,
                  errors::InvalidArgument("it is not a shared library"));
  const auto header = file.Read<ElfW(Ehdr)>(0);
  int marks = 0;
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment =
        file.Read<ElfW(Phdr)>(header.e_phoff + (i * sizeof(ElfW(Phdr))));
    if (segment.p_type != PT_LOAD) continue;
    marks += CountMarks(file.Read(segment.p_offset, segment.p_filesz));
  }
  OARLOCK_ENFORCE_GT(marks, 0,
                     errors::InvalidArgument(
                         "it is not an Oarlock plugin: it registers nothing"));
}

}  // namespace oarlock
