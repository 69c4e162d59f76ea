#include "oarlock/formats/tensor_files/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "oarlock/formats/files/input_file.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats {
namespace {

constexpr uint32_t kLongestNpyHeader = 65535;

struct NpyType {
  DataType dtype;
  std::string_view code;
};
constexpr auto kNpyTypes = std::to_array<NpyType>({{DataType::kBool, "b1"},
                                                   {DataType::kInt8, "i1"},
                                                   {DataType::kUInt8, "u1"},
                                                   {DataType::kInt16, "i2"},
                                                   {DataType::kUInt16, "u2"},
                                                   {DataType::kInt32, "i4"},
                                                   {DataType::kUInt32, "u4"},
                                                   {DataType::kInt64, "i8"},
                                                   {DataType::kUInt64, "u8"},
                                                   {DataType::kFloat16, "f2"},
                                                   {DataType::kFloat32, "f4"},
                                                   {DataType::kFloat64, "f8"}});

// The header is a Python dict. Returns it without spaces, and with one kind of
// quotation mark.
std::string ReadHeader(InputFile& file) {
  const std::string magic =
      file.ReadBytes(std::min<uint64_t>(kNpyMagic.size(), file.size()));
  OARLOCK_ENFORCE(!magic.starts_with("PK"),
                  errors::InvalidArgument("it is a zip or .npz archive; save "
                                          "one array with numpy.save"));
  OARLOCK_ENFORCE(kNpyMagic.starts_with(magic),
                  errors::InvalidArgument("it is not a .npy file"));
  const auto [major, minor] = file.Read<std::array<uint8_t, 2>>();
  OARLOCK_ENFORCE(major >= 1 && major <= 3,
                  errors::Unimplemented(
                      "it is of .npy version %d.%d, but only 1 to 3 are read",
                      major, minor));
  const uint32_t size =
      major == 1 ? file.Read<uint16_t>() : file.Read<uint32_t>();
  OARLOCK_ENFORCE_LE(
      size, kLongestNpyHeader,
      errors::OutOfRange("its header has %d bytes; the most is %d", size,
                         kLongestNpyHeader));
  std::string header = file.ReadBytes(size);
  std::erase_if(header, absl::ascii_isspace);
  std::ranges::replace(header, '"', '\'');
  return header;
}

// What stands between `before` and the next of `ends`.
std::string Field(const std::string& header, const std::string& key,
                  const std::string& before, const char* ends) {
  const std::string prefix = "'" + key + "':" + before;
  const size_t found = header.find(prefix);
  const size_t start = found + prefix.size();
  const size_t end =
      found == std::string::npos ? found : header.find_first_of(ends, start);
  OARLOCK_ENFORCE(end != std::string::npos,
                  errors::InvalidArgument("its header has no valid '%s'", key));
  return header.substr(start, end - start);
}

DataType ParseDescr(std::string_view descr) {
  const size_t start = std::min(descr.find_first_not_of("<>|="), descr.size());
  const auto type =
      std::ranges::find(kNpyTypes, descr.substr(start), &NpyType::code);
  OARLOCK_ENFORCE(
      type != kNpyTypes.end(),
      errors::Unimplemented("its dtype '%s' is not supported; convert it with "
                            "astype() to one of %s",
                            descr, kEveryType - kTypesNumPyLacks));
  return type->dtype;
}

DDim ParseShape(const std::string& shape) {
  DDim dims;
  for (absl::string_view item : absl::StrSplit(shape, ',', absl::SkipEmpty())) {
    // Python 2 marks its long integers.
    absl::ConsumeSuffix(&item, "L");
    int64_t size = -1;
    const char* end = std::from_chars(item.begin(), item.end(), size).ptr;
    OARLOCK_ENFORCE(
        end == item.end() && size >= 0,
        errors::InvalidArgument("its shape (%s) is not sizes that fit in int64",
                                shape));
    dims.push_back(size);
  }
  return dims;
}

void SwapBytes(Tensor* tensor) {
  const size_t width = SizeOf(tensor->dtype());
  char* data = static_cast<char*>(tensor->raw_data());
  for (char* end = data + tensor->byte_size(); data != end; data += width) {
    std::reverse(data, data + width);
  }
}

Tensor FromColumnMajor(const Tensor& stored) {
  const DDim& dims = stored.dims();
  Tensor tensor(stored.dtype(), dims);
  const Strides strides = tensor.strides();
  const size_t width = SizeOf(stored.dtype());
  const char* in = static_cast<const char*>(stored.raw_data());
  char* out = static_cast<char*>(tensor.raw_data());
  Strides index{};
  int64_t offset = 0;
  for (const char* end = in + stored.byte_size(); in != end; in += width) {
    std::memcpy(out + (offset * width), in, width);
    for (int axis = 0; axis < dims.size(); ++axis) {
      offset += strides[axis];
      if (++index[axis] < dims[axis]) break;
      offset -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return tensor;
}

Tensor Read(InputFile file) {
  const std::string header = ReadHeader(file);
  OARLOCK_ENFORCE(header.find("'descr':[") == std::string::npos,
                  errors::Unimplemented("structured dtypes are not supported"));
  const std::string descr = Field(header, "descr", "'", "'");
  const std::string is_fortran = Field(header, "fortran_order", "", ",}");
  OARLOCK_ENFORCE(
      is_fortran == "True" || is_fortran == "False",
      errors::InvalidArgument("its header has no valid 'fortran_order'"));
  const DataType dtype = ParseDescr(descr);
  Tensor tensor =
      file.ReadTensor(dtype, ParseShape(Field(header, "shape", "(", ")")));
  OARLOCK_ENFORCE_EQ(
      file.remaining(), 0,
      errors::InvalidArgument("%d bytes follow its %s%s array",
                              file.remaining(), dtype, tensor.dims()));
  if (descr.starts_with('>')) SwapBytes(&tensor);
  return is_fortran == "True" ? FromColumnMajor(tensor) : tensor;
}

template <typename T>
Tensor Widened(const Tensor& narrow) {
  const Tensor host = narrow.CopyTo(CPUPlace());
  Tensor wide(DataType::kFloat32, host.dims());
  std::copy_n(host.data<T>(), host.numel(), wide.data<float>());
  return wide;
}

}  // namespace

void StageNpy(const Tensor& tensor, const std::filesystem::path& path,
              StagedFiles* files) {
  OARLOCK_ENFORCE(
      tensor.IsInitialized(),
      errors::InvalidArgument("cannot write %s: the tensor has no elements yet",
                              path.string()));
  OARLOCK_ENFORCE(
      !IsContainer(tensor.dtype()),
      errors::InvalidArgument("cannot write %s: it holds one tensor, not %s",
                              path.string(), tensor.dtype()));
  Tensor stored = tensor;
  ForEachDataType<kTypesNumPyLacks.bits>([&]<typename T>() {
    if (tensor.dtype() == kDataTypeOf<T>) stored = Widened<T>(tensor);
  });
  const NpyType& type =
      *std::ranges::find(kNpyTypes, stored.dtype(), &NpyType::dtype);
  std::string header = absl::StrCat(
      "{'descr': '", SizeOf(type.dtype) == 1 ? "|" : "<",
      std::string(type.code), "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(stored.dims().ToVector(), ", "),
      stored.dims().size() == 1 ? "," : "", "), }");
  // The elements start at a multiple of 64 bytes.
  constexpr size_t kPreamble = kNpyMagic.size() + 4;
  header.append(63 - ((kPreamble + header.size()) % 64), ' ') += '\n';

  files->Begin(path);
  files->Write(kNpyMagic);
  files->WriteNumber<uint8_t>(1);
  files->WriteNumber<uint8_t>(0);
  files->WriteNumber<uint16_t>(header.size());
  files->Write(header);
  files->WriteElements(stored);
}

Tensor ReadNpyFrom(InputFile file) { return Read(std::move(file)); }

Tensor ReadNpyFile(const std::filesystem::path& path) {
  return Within(path.string(), [&] { return Read(InputFile(path)); });
}

}  // namespace oarlock::formats
