#include "oarlock/formats/onnx/model_file.h"

#include <sys/mman.h>

#include <algorithm>

#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/protobuf/protobuf_fields.h"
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

// Throws if links lead a model's external data at `path` to a file that did not
// come with the model.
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

}  // namespace

ModelFile::ModelFile(const std::filesystem::path& path)
    : path_(path), file_(path) {
  // A page takes memory only once it is written to.
  const size_t size = file_.size() + 1;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  OARLOCK_ENFORCE(
      start != MAP_FAILED,
      errors::ResourceExhausted("out of memory: %d bytes are needed", size));
  copy_.reset(static_cast<char*>(start),
              [size](char* mapped) { munmap(mapped, size); });
  madvise(start, size, MADV_NOHUGEPAGE);
  CopyPart(Part::kModel, bytes(), 0);
}

Tensor ModelFile::ReadTensor(std::string_view raw, DataType dtype,
                             const DDim& dims) {
  file_.Seek(raw.data() - copy_.get());
  return file_.ReadTensor(dtype, dims);
}

InputFile& ModelFile::OpenData(const std::filesystem::path& path) {
  if (!data_ || path != data_path_) {
    CheckConfined(path, path_);
    data_.emplace(path);
    data_path_ = path;
  }
  return *data_;
}

ModelFile::Part ModelFile::PartIn(Part message, uint32_t field) {
  if (message == Part::kModel && field == 7) return Part::kGraph;
  if (message == Part::kGraph && field == 1) return Part::kNode;
  if (message == Part::kGraph && field == 5) return Part::kTensor;
  if (message == Part::kNode && field == 5) return Part::kAttribute;
  if (message == Part::kAttribute && field == 5) return Part::kTensor;
  if (message == Part::kAttribute && field == 6) return Part::kGraph;
  if (message == Part::kTensor && field == 9) return Part::kRawData;
  return Part::kOther;
}

void ModelFile::CopyPart(Part part, std::string_view rest, int depth) {
  constexpr int kDeepestSearch = 32;
  // The most bytes that a field's key and length can take.
  constexpr size_t kLongestHead = 20;
  if (part == Part::kRawData && MayLack(rest)) return;
  while (part != Part::kOther && depth < kDeepestSearch && MayLack(rest)) {
    Copy(rest.substr(0, kLongestHead));
    // Malformed fields and groups are left for the decoder to handle.
    std::string_view after = rest;
    protobuf::Field field{};
    try {
      if ((rest.front() & 7) == 3) break;
      field = protobuf::TakeField(&after);
    } catch (const protozero::exception&) {
      break;
    }
    CopyPart(PartIn(part, field.number), field.payload, depth + 1);
    rest = after;
  }
  Copy(rest);
}

void ModelFile::Copy(std::string_view range) {
  constexpr uint64_t kReadAhead = 1024;
  const uint64_t begin = range.data() - copy_.get();
  const uint64_t end = begin + range.size();
  if (end <= file_.position()) return;
  file_.Seek(std::max(begin, file_.position()));
  file_.ReadInto(copy_.get() + file_.position(),
                 std::min(end + kReadAhead, file_.size()) - file_.position());
}

}  // namespace oarlock::formats::onnx
