#include "oarlock/formats/onnx/model_file.h"

#include <sys/mman.h>

#include <algorithm>

#include "oarlock/formats/onnx/confinement.h"
#include "oarlock/formats/protobuf/protobuf_fields.h"

namespace oarlock::formats::onnx {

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
