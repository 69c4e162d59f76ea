#include "oarlock/formats/files/input_file.h"

#include <algorithm>
#include <span>

namespace oarlock::formats {

namespace fs = std::filesystem;

InputFile::InputFile(const fs::path& path) : FileReader(path) {
  constexpr std::string_view kLfsPointer = "version https://git-lfs";
  OARLOCK_ENFORCE(
      size() < kLfsPointer.size() ||
          ReadBytes(kLfsPointer.size()) != kLfsPointer,
      errors::InvalidArgument(
          "it is a Git LFS pointer; `git lfs pull` fetches the real file"));
  Seek(0);
}

Tensor InputFile::ReadTensor(DataType dtype, const DDim& dims) {
  OARLOCK_ENFORCE(dims.is_known(),
                  errors::InvalidArgument("its shape %s is not known", dims));
  Dim bytes = dims.numel();
  Require(bytes *= SizeOf(dtype));
  Tensor tensor(dtype, dims);
  ReadInto(tensor.raw_data(), bytes);
  if (dtype == DataType::kBool) {
    // Any other byte than 0 or 1 is undefined behaviour as a bool.
    for (uint8_t& byte :
         std::span(static_cast<uint8_t*>(tensor.raw_data()), bytes)) {
      byte = std::min<uint8_t>(byte, 1);
    }
  }
  return tensor;
}

}  // namespace oarlock::formats
