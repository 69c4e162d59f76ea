// The weights file of a text program.

#ifndef OARLOCK_FORMATS_SAFETENSORS_H_
#define OARLOCK_FORMATS_SAFETENSORS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/formats/input_file.h"
#include "oarlock/formats/staged_files.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// The one key that cannot be a tensor's.
inline constexpr std::string_view kSafetensorsMetadata = "__metadata__";

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const std::filesystem::path& path);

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
  std::map<std::string, Entry> entries_;
  uint64_t data_start_ = 0;
};

void StageSafetensors(std::vector<const VarDesc*> constants,
                      const std::filesystem::path& path, StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_SAFETENSORS_H_
