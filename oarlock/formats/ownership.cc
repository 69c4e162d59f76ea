#include "oarlock/formats/ownership.h"

#include <algorithm>
#include <set>
#include <string>
#include <system_error>

#include "oarlock/autodiff/training_step.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/paddle/weights.h"
#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/formats/tensor_files/safetensors.h"
#include "oarlock/formats/text/text_program.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

bool HoldsData(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && !fs::is_empty(path, ignored);
}

bool IsText(const fs::path& program) {
  return FormatByName(program) == ProgramFormat::kText;
}

const char* WeightsExtensionOf(const fs::path& program) {
  return IsText(program) ? ".safetensors" : ".pdiparams";
}

bool IsCheckpoint(const fs::path& path) {
  try {
    return SafetensorsReader(path).Has(internal::kLearningRate);
  } catch (const Error&) {
    return false;
  }
}

// Whether `program` is one that reads `weights`, or would once they are there.
bool ReadsWeights(const fs::path& program, const fs::path& weights) {
  try {
    if (IsText(program)) {
      if (!HoldsData(weights)) return false;
      InputFile file(program);
      const auto name = WeightsNamedIn(file.ReadBytes(file.size()));
      return name && (LeadToOneFile(program.parent_path() / *name, weights) ||
                      LeadToOneFile(LinkTarget(program).parent_path() / *name,
                                    weights));
    }
    return IsPaddleProgram(program) &&
           std::ranges::any_of(CombinedWeightsPaths(program),
                               [&](const fs::path& path) {
                                 return LeadToOneFile(path, weights);
                               });
  } catch (const Error&) {
    // An unreadable file is not a model that a save could damage.
    return false;
  }
}

// Another program in those folders that reads `weights`, or an empty path.
fs::path OtherReader(const fs::path& program, const fs::path& weights) {
  for (const fs::path& folder :
       std::set{FolderOf(program), FolderOf(LinkTarget(program)),
                FolderOf(LinkTarget(weights))}) {
    for (const fs::path& other : FilesIn(folder)) {
      if (ReadsWeights(other, weights) && !LeadToOneFile(other, program)) {
        return other.lexically_normal();
      }
    }
  }
  return {};
}

Error Refused(const fs::path& saved, const std::string& reason) {
  return errors::AlreadyExists("cannot save %s: %s; choose another name",
                               saved.string(), reason)
      .CausedBy(std::make_error_code(std::errc::file_exists));
}

// A blob is named for its contents, and any number of models may link to it.
void CheckIsNoLinkToBlob(const fs::path& saved, const fs::path& file) {
  const fs::path target = LinkTarget(file);
  OARLOCK_ENFORCE(
      target == file || BlobStoreOf(target.lexically_normal()).empty(),
      Refused(saved, file.filename().string() +
                         " is a link into a cache's blobs, which other "
                         "models may share"));
}

// Weights go beside a link's target, unless they are already beside the link.
fs::path WeightsPathFor(const fs::path& program) {
  const char* extension = WeightsExtensionOf(program);
  fs::path beside_link = Sibling(program, extension);
  const fs::path target = LinkTarget(program);
  if (target == program) return beside_link;
  fs::path beside_target = Sibling(target, extension);
  if (!IsThere(beside_target)) {
    return !FormatByName(target) || IsThere(beside_link) ? beside_link
                                                         : beside_target;
  }
  // Paddle itself would read the ones beside the link.
  OARLOCK_ENFORCE(IsText(program) || !IsThere(beside_link) ||
                      LeadToOneFile(beside_link, beside_target),
                  Refused(program, "it is a link to " + target.string() +
                                       ", which has other weights"));
  return beside_target;
}

bool BelongsTo(const fs::path& program, const fs::path& weights) {
  if (!HoldsData(program)) return false;
  if (!IsText(program)) return true;
  return !IsCheckpoint(weights) && ReadsWeights(program, weights);
}

}  // namespace

void CheckProgramMayBeReplaced(const fs::path& program) {
  CheckIsNoLinkToBlob(program, program);
  const fs::path target = LinkTarget(program);
  const std::set<std::string> extensions = {
      ".json", ".oar", ".onnx", ".pdiparams", ".pdmodel", ".safetensors"};
  OARLOCK_ENFORCE(ExtensionOf(target) == ExtensionOf(program) ||
                      !extensions.contains(ExtensionOf(target)),
                  Refused(program, "it is a link to " + target.string() +
                                       ", which is in another format"));
}

fs::path ClaimWeightsPath(const fs::path& program) {
  // Halfway through another save, the files would seem to be of no model.
  const FolderLock lock(FolderOf(LinkTarget(program)));
  fs::path weights = WeightsPathFor(program);
  CheckIsNoLinkToBlob(program, weights);
  const fs::path other = OtherReader(program, weights);
  OARLOCK_ENFORCE(
      other.empty(),
      Refused(program, weights.string() + " belongs to " + other.string()));
  OARLOCK_ENFORCE(
      !HoldsData(weights) || BelongsTo(program, weights),
      Refused(program, "it would replace " + weights.string() +
                           (IsCheckpoint(weights)
                                ? ", which is a checkpoint"
                                : ", which is no part of that model")));
  return weights;
}

std::optional<fs::path> ObsoleteWeights(const fs::path& program) {
  const FolderLock lock(FolderOf(LinkTarget(program)));
  fs::path weights = Sibling(LinkTarget(program), WeightsExtensionOf(program));
  if (!IsThere(weights)) return weights;
  // Only a text program says which file is its own.
  const bool is_own = IsText(program) && !fs::is_symlink(weights) &&
                      ReadsWeights(program, weights) &&
                      BelongsTo(program, weights) &&
                      OtherReader(program, weights).empty();
  return is_own ? std::optional(weights) : std::nullopt;
}

void CheckCheckpointMayBeReplaced(const fs::path& path) {
  CheckIsNoLinkToBlob(path, path);
  if (!HoldsData(path) || IsCheckpoint(path)) return;
  const fs::path other = OtherReader(path, path);
  throw Refused(path, other.empty() ? "that file is no checkpoint"
                                    : "it belongs to " + other.string());
}

}  // namespace oarlock::formats
