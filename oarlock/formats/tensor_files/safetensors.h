// The weights file of a text program.

#ifndef OARLOCK_FORMATS_TENSOR_FILES_SAFETENSORS_H_
#define OARLOCK_FORMATS_TENSOR_FILES_SAFETENSORS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/formats/files/input_file.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/tensor_files/weights_file.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// The one key that cannot be a tensor's.
inline constexpr std::string_view kSafetensorsMetadata = "__metadata__";

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path);
  explicit SafetensorsReader(WeightsFile weights);

  const std::string& path() const { return path_; }
  // Empty unless it was saved with a program.
  const std::string& fingerprint() const { return fingerprint_; }
  bool Has(std::string_view name) const;

  // Throws unless the file has a tensor of that name, dtype and dims.
  Tensor Read(const VarDesc& var);
  std::vector<std::string> Names() const;

 private:
  struct Entry {
    std::string dtype;
    std::vector<int64_t> shape;
    uint64_t begin;
    uint64_t end;
  };

  void ReadHeader();

  std::string path_;
  InputFile file_;
  std::string fingerprint_;
  std::map<std::string, Entry> entries_;
  uint64_t data_start_ = 0;
};

void StageSafetensors(std::vector<const VarDesc*> constants,
                      const std::filesystem::path& path, StagedFiles* files,
                      std::string_view fingerprint = {});

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TENSOR_FILES_SAFETENSORS_H_
