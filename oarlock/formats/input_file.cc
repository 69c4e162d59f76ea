#include "oarlock/formats/input_file.h"

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

namespace oarlock::formats {

namespace fs = std::filesystem;

InputFile::InputFile(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  OARLOCK_ENFORCE(!error, errors::NotFound("%s", error.message()));
  OARLOCK_ENFORCE(
      fs::is_regular_file(status),
      errors::InvalidArgument(
          "it is %s, not a file",
          fs::is_directory(status) ? "a folder" : "a pipe or device"));
  stream_.open(path, std::ios::binary);
  OARLOCK_ENFORCE(
      stream_.is_open(),
      errors::Unavailable("%s", std::generic_category().message(errno)));
  size_ = fs::file_size(path);

  constexpr std::string_view kLfsPointer = "version https://git-lfs";
  OARLOCK_ENFORCE(
      size_ < kLfsPointer.size() ||
          ReadBytes(kLfsPointer.size()) != kLfsPointer,
      errors::InvalidArgument(
          "it is a Git LFS pointer; `git lfs pull` fetches the real file"));
  Seek(0);
}

void InputFile::Seek(uint64_t position) {
  position_ = 0;
  Require(position);
  stream_.seekg(static_cast<std::streamoff>(position));
  position_ = position;
}

std::string InputFile::ReadBytes(uint64_t count) {
  Require(count);
  std::string bytes(count, '\0');
  ReadInto(bytes.data(), count);
  return bytes;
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

void InputFile::Require(uint64_t count) const {
  OARLOCK_ENFORCE_LE(
      count, remaining(),
      errors::InvalidArgument("the file is truncated: %d bytes are needed at "
                              "offset %d, but %d are left",
                              count, position_, remaining()));
}

void InputFile::ReadInto(void* out, uint64_t count) {
  Require(count);
  OARLOCK_ENFORCE(
      stream_.read(static_cast<char*>(out),
                   static_cast<std::streamsize>(count)),
      errors::Unavailable("reading failed at offset %d", position_));
  position_ += count;
}

fs::path PathInside(const fs::path& folder, std::string_view name) {
  const fs::path relative(name);
  OARLOCK_ENFORCE(name.find('\0') == std::string_view::npos,
                  errors::InvalidArgument("a file's name holds a null byte"));
  OARLOCK_ENFORCE(
      !name.empty() && relative.is_relative() &&
          std::find(relative.begin(), relative.end(), "..") == relative.end(),
      errors::InvalidArgument("'%s' is not a file inside the program's folder",
                              name));
  return folder / relative;
}

}  // namespace oarlock::formats
