#include "oarlock/formats/tensor_files/weights_file.h"

#include <algorithm>
#include <vector>

#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

// Opens without checking first, since a save could rename the file in between.
std::optional<WeightsFile> OpenIfThere(const fs::path& path) {
  try {
    return WeightsFile{path, InputFile(path)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw error.In(path.string());
    return std::nullopt;
  }
}

}  // namespace

std::optional<WeightsFile> OpenWeights(const fs::path& program_path,
                                       const WeightsLocator& locate,
                                       std::string_view fingerprint) {
  std::vector<fs::path> paths = {locate(program_path)};
  if (const fs::path target = LinkTarget(program_path);
      target != program_path) {
    // Save() puts them beside the target, and a cache beside the link.
    paths.insert(fingerprint.empty() ? paths.end() : paths.begin(),
                 locate(target));
  }
  for (const fs::path& path : paths) {
    // In the order in which a save moves files along.
    std::vector<fs::path> stations = {
        path, StagedFiles::WaitingPath(LinkTarget(path), StagedFiles::kOld)};
    if (!fingerprint.empty()) {
      stations.insert(stations.begin(),
                      StagedFiles::WaitingPath(LinkTarget(path), fingerprint));
    }
    for (const fs::path& station : stations) {
      if (auto weights = OpenIfThere(station)) return weights;
    }
  }
  // A broken link is an error, and not a program without weights.
  const auto link = std::ranges::find_if(paths, IsThere);
  if (link == paths.end()) return std::nullopt;
  return Within(link->string(),
                [&] { return WeightsFile{*link, InputFile(*link)}; });
}

}  // namespace oarlock::formats
