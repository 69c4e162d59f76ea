// Keeps a save from replacing a file that belongs to something else.

#ifndef OARLOCK_FORMATS_OWNERSHIP_H_
#define OARLOCK_FORMATS_OWNERSHIP_H_

#include <filesystem>
#include <optional>

namespace oarlock::formats {

// Throws if `program` is a link to a model in another format.
void CheckProgramMayBeReplaced(const std::filesystem::path& program);

// The weights path for a .oar or .pdmodel that is saved at `program`. Throws if
// writing there would change another model or replace an unrelated file.
std::filesystem::path ClaimWeightsPath(const std::filesystem::path& program);

// For a save at `program` that needs no weights file: the one to remove, along
// with what a killed save has left of it.
std::optional<std::filesystem::path> ObsoleteWeights(
    const std::filesystem::path& program);

// Throws if `path` holds anything but a checkpoint.
void CheckCheckpointMayBeReplaced(const std::filesystem::path& path);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_OWNERSHIP_H_
