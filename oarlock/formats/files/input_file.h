#ifndef OARLOCK_FORMATS_FILES_INPUT_FILE_H_
#define OARLOCK_FORMATS_FILES_INPUT_FILE_H_

#include <bit>
#include <filesystem>

#include "oarlock/framework/tensor.h"
#include "oarlock/platform/system/file_reader.h"

namespace oarlock::formats {

static_assert(std::endian::native == std::endian::little,
              "files are read and written as they lie in memory");

// An open program or tensor file. A Git LFS pointer is refused.
class InputFile : public FileReader {
 public:
  explicit InputFile(const std::filesystem::path& path);

  Tensor ReadTensor(DataType dtype, const DDim& dims);
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_FILES_INPUT_FILE_H_
