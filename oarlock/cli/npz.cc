#include "oarlock/cli/npz.h"

#include <minizip/unzip.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "oarlock/formats/files/input_file.h"
#include "oarlock/formats/tensor_files/npy.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::cli {
namespace {

void CheckArchive(bool is_sound) {
  OARLOCK_ENFORCE(is_sound, errors::InvalidArgument(
                                "it is not a .npz file, or it is damaged"));
}

// Of the archive's current entry, which inflates to no more than `size`.
Tensor ReadEntry(unzFile archive, uint64_t size) {
  CheckArchive(size <= std::numeric_limits<int64_t>::max());
  // This refuses a size that memory cannot hold.
  Tensor(DataType::kUInt8, {size});  // NOLINT(bugprone-unused-raii)
  const int copy = memfd_create("npy", MFD_CLOEXEC);
  const absl::Cleanup close_copy = [copy] { close(copy); };
  CheckArchive(unzOpenCurrentFile(archive) == UNZ_OK);
  std::array<char, 1 << 16> chunk = {};
  while (const int count =
             unzReadCurrentFile(archive, chunk.data(), chunk.size())) {
    CheckArchive(count > 0);
    OARLOCK_ENFORCE(
        write(copy, chunk.data(), count) == count,
        errors::ResourceExhausted("there is no memory to unpack it"));
  }
  CheckArchive(unzCloseCurrentFile(archive) == UNZ_OK);
  return formats::ReadNpyFrom(
      formats::InputFile(absl::StrCat("/proc/self/fd/", copy)));
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> ReadNpz(
    const std::filesystem::path& path) {
  return Within(path.string(), [&] {
    // This says why a file cannot be opened.
    const formats::InputFile file(path);
    unzFile archive = unzOpen64(path.c_str());
    CheckArchive(archive != nullptr);
    const absl::Cleanup close_archive = [archive] { unzClose(archive); };
    std::vector<std::pair<std::string, Tensor>> arrays;
    for (int status = unzGoToFirstFile(archive);
         status != UNZ_END_OF_LIST_OF_FILE; status = unzGoToNextFile(archive)) {
      unz_file_info64 info = {};
      std::string name(std::numeric_limits<uint16_t>::max(), '\0');
      CheckArchive(status == UNZ_OK &&
                   unzGetCurrentFileInfo64(archive, &info, name.data(),
                                           name.size(), nullptr, 0, nullptr,
                                           0) == UNZ_OK);
      name.resize(info.size_filename);
      arrays.emplace_back(absl::StripSuffix(name, ".npy"), Within(name, [&] {
                            return ReadEntry(archive, info.uncompressed_size);
                          }));
    }
    return arrays;
  });
}

}  // namespace oarlock::cli
