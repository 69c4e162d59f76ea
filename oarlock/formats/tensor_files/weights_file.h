// Finds the weights that a program was saved with.

#ifndef OARLOCK_FORMATS_TENSOR_FILES_WEIGHTS_FILE_H_
#define OARLOCK_FORMATS_TENSOR_FILES_WEIGHTS_FILE_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "oarlock/formats/files/input_file.h"

namespace oarlock::formats {

struct WeightsFile {
  std::filesystem::path path;
  InputFile file;
};

// Gives the path of the weights for that of their program.
using WeightsLocator =
    std::function<std::filesystem::path(const std::filesystem::path&)>;

// Looks beside the program, beside what it is a link to, and where a save that
// is under way or was killed keeps them. `fingerprint` is empty if the program
// has none. Nullopt if there are no weights.
std::optional<WeightsFile> OpenWeights(
    const std::filesystem::path& program_path, const WeightsLocator& locate,
    std::string_view fingerprint);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TENSOR_FILES_WEIGHTS_FILE_H_
