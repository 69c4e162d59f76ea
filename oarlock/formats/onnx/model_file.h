#ifndef OARLOCK_FORMATS_ONNX_MODEL_FILE_H_
#define OARLOCK_FORMATS_ONNX_MODEL_FILE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "oarlock/formats/files/input_file.h"

namespace oarlock::formats::onnx {

// A copy of a model's file with gaps for the elements of its large tensors,
// which are read straight into place later. A whole copy would hold the weights
// twice, and a mapping kills the process if the file shrinks.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::string_view bytes() const { return {copy_.get(), file_.size()}; }

  // Whether that raw data of a tensor, a part of bytes(), must be read.
  static bool MayLack(std::string_view raw) { return raw.size() >= kLeastGap; }
  Tensor ReadTensor(std::string_view raw, DataType dtype, const DDim& dims);

  // A file of external data. The last stays open, so that its tensors come from
  // one state of it.
  InputFile& OpenData(const std::filesystem::path& path);

 private:
  // The messages that lead to tensors, and the raw data of one.
  enum class Part : uint8_t {
    kModel,
    kGraph,
    kNode,
    kAttribute,
    kTensor,
    kRawData,
    kOther,
  };
  static constexpr uint64_t kLeastGap = 1 << 13;

  static Part PartIn(Part message, uint32_t field);
  void CopyPart(Part part, std::string_view rest, int depth);
  // Copies what is missing of `range`, which lies after all earlier ones.
  void Copy(std::string_view range);

  std::filesystem::path path_;
  InputFile file_;
  std::shared_ptr<char> copy_;
  std::filesystem::path data_path_;
  std::optional<InputFile> data_;
};

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_MODEL_FILE_H_
