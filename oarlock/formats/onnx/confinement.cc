#include "oarlock/formats/onnx/confinement.h"

#include "oarlock/formats/files/paths.h"
#include "oarlock/platform/errors.h"

namespace oarlock::formats::onnx {
namespace {

namespace fs = std::filesystem;

bool IsInside(const fs::path& file, const fs::path& folder) {
  return *file.lexically_relative(folder).begin() != "..";
}

// A snapshot is CACHE/REPOSITORY/snapshots/REVISION. Its files are links into
// the blobs of its repository, which may be links into those of the cache.
bool ServesSnapshot(const fs::path& store, fs::path folder) {
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    if (folder.filename() == "snapshots" &&
        (store == repository / "blobs" ||
         store == repository.parent_path() / "blobs")) {
      return true;
    }
  }
  return false;
}

}  // namespace

void CheckConfined(const fs::path& path, const fs::path& model_path) {
  const fs::path target = fs::weakly_canonical(path);
  const fs::path folder = fs::canonical(fs::absolute(model_path).parent_path());
  if (IsInside(target, folder)) return;
  // Caches keep all of a model's files as links into one other place.
  const fs::path model = fs::canonical(model_path);
  if (IsInside(target, model.parent_path())) return;
  const fs::path store = BlobStoreOf(target);
  OARLOCK_ENFORCE(
      !store.empty() &&
          (store == BlobStoreOf(model) || ServesSnapshot(store, folder)),
      errors::InvalidArgument("it is a link that leaves the program's folder"));
}

}  // namespace oarlock::formats::onnx
