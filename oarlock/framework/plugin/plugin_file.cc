#include "oarlock/framework/plugin/plugin_file.h"

#include <link.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "oarlock/framework/op_registry.h"
#include "oarlock/platform/system/file_reader.h"

namespace oarlock {
namespace {

// Such as "<built for Oarlock 0.1>".
constexpr std::string_view kOurMark = OARLOCK_INTERNAL_ABI;
constexpr std::string_view kMarkStart =
    kOurMark.substr(0, kOurMark.find("Oarlock") + sizeof("Oarlock"));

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
  FileReader file(path);
  const auto not_a_library = [] {
    return errors::InvalidArgument("it is not a shared library");
  };
  OARLOCK_ENFORCE(file.size() >= SELFMAG && file.ReadBytes(SELFMAG) == ELFMAG,
                  not_a_library());
  file.Seek(0);
  const auto header = file.Read<ElfW(Ehdr)>();
  OARLOCK_ENFORCE(header.e_type == ET_DYN, not_a_library());
  int marks = 0;
  for (int i = 0; i < header.e_phnum; ++i) {
    file.Seek(header.e_phoff + (i * sizeof(ElfW(Phdr))));
    const auto segment = file.Read<ElfW(Phdr)>();
    if (segment.p_type != PT_LOAD) continue;
    file.Seek(segment.p_offset);
    marks += CountMarks(file.ReadBytes(segment.p_filesz));
  }
  OARLOCK_ENFORCE_GT(marks, 0,
                     errors::InvalidArgument(
                         "it is not an Oarlock plugin: it registers nothing"));
}

}  // namespace oarlock
