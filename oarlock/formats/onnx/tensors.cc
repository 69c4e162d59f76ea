#include "oarlock/formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string>

#include "absl/strings/numbers.h"
#include "oarlock/formats/files/input_file.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/import/unsupported.h"
#include "oarlock/formats/protobuf/protobuf.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats::onnx {

namespace {

namespace fs = std::filesystem;

// By code, in our spelling where we have them.
constexpr auto kDataTypeNames = std::to_array<const char*>({"undefined",
                                                            "float32",
                                                            "uint8",
                                                            "int8",
                                                            "uint16",
                                                            "int16",
                                                            "int32",
                                                            "int64",
                                                            "string",
                                                            "bool",
                                                            "float16",
                                                            "float64",
                                                            "uint32",
                                                            "uint64",
                                                            "complex64",
                                                            "complex128",
                                                            "bfloat16",
                                                            "float8_e4m3fn",
                                                            "float8_e4m3fnuz",
                                                            "float8_e5m2",
                                                            "float8_e5m2fnuz",
                                                            "uint4",
                                                            "int4",
                                                            "float4_e2m1",
                                                            "float8_e8m0",
                                                            "uint2",
                                                            "int2",
                                                            "float6_e2m3",
                                                            "float6_e3m2"});

// Exporters give one name, or a filler, to sizes that are merely unknown.
bool NamesOneSize(const std::string& name, const wire::Shape& shape) {
  return !name.empty() && name != "?" && name != "-1" && name != "None" &&
         std::ranges::count(shape.dims, name, &wire::Dimension::name) == 1;
}

void CheckSize(const VarDesc& var, uint64_t needed, uint64_t stored,
               const char* unit) {
  OARLOCK_ENFORCE_EQ(
      needed, stored,
      errors::InvalidArgument("%s%s takes %d %s, but it has %d", var.dtype,
                              var.dims, needed, unit, stored));
}

uint64_t ByteSize(const VarDesc& var) {
  Dim bytes = var.dims.numel();
  return bytes *= SizeOf(var.dtype);
}

// Of each number, the low bytes hold the element.
template <typename T>
Tensor FromList(const VarDesc& var, std::span<const T> numbers,
                size_t stride = 1) {
  CheckSize(var, var.dims.numel(), numbers.size() / stride, "elements");
  Tensor tensor(var.dtype, var.dims);
  const size_t size = SizeOf(var.dtype);
  auto* to = static_cast<uint8_t*>(tensor.raw_data());
  if (size == stride * sizeof(T) && var.dtype != DataType::kBool) {
    if (!numbers.empty()) std::memcpy(to, numbers.data(), numbers.size_bytes());
    return tensor;
  }
  for (const T& number : numbers) {
    if (var.dtype == DataType::kBool) {
      *to = number != 0;
    } else {
      std::memcpy(to, &number, size);
    }
    to += size;
  }
  return tensor;
}

// How a file holds a 4-bit tensor: two elements to a byte.
VarDesc PackedInBytes(const VarDesc& var) {
  const int64_t count = var.dims.numel();
  return {.name = var.name,
          .dtype = DataType::kUInt8,
          .dims = {(count / 2) + (count % 2)}};
}

// The first element of each pair is in the low bits.
template <typename T>
Tensor UnpackedFromBytes(const Tensor& packed, const DDim& dims) {
  Tensor tensor(kDataTypeOf<T>, dims);
  const auto* bytes = packed.data<uint8_t>();
  T* out = tensor.data<T>();
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) {
    out[i] = bytes[i / 2] >> (i % 2 * 4);
  }
  return tensor;
}

Tensor ReadInline(const wire::Tensor& stored, const VarDesc& var,
                  ModelFile* file) {
  if (stored.raw) {
    CheckSize(var, ByteSize(var), stored.raw->size(), "bytes");
    if (file != nullptr && ModelFile::MayLack(*stored.raw)) {
      return file->ReadTensor(*stored.raw, var.dtype, var.dims);
    }
    return FromList<char>(var, *stored.raw, SizeOf(var.dtype));
  }
  switch (var.dtype) {
    case DataType::kFloat32:
      return FromList<float>(var, stored.floats);
    case DataType::kFloat64:
      return FromList<double>(var, stored.doubles);
    case DataType::kInt64:
      return FromList<int64_t>(var, stored.int64s);
    case DataType::kUInt32:
    case DataType::kUInt64:
      return FromList<int64_t>(var, stored.uint64s);
    default:
      return FromList<int32_t>(var, stored.int32s);
  }
}

Tensor ReadExternal(const wire::Tensor& stored, const VarDesc& var,
                    ModelFile* model) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = ByteSize(var);
  for (const auto& [key, value] : stored.external) {
    if (key == "location") location = value;
    OARLOCK_ENFORCE((key != "offset" || absl::SimpleAtoi(value, &offset)) &&
                        (key != "length" || absl::SimpleAtoi(value, &length)),
                    errors::InvalidArgument("its %s is '%s'", key, value));
  }
  CheckSize(var, ByteSize(var), length, "bytes");
  const fs::path path = PathInside(model->path().parent_path(), location);
  if (!IsThere(path)) return {};
  return Within(path.string(), [&] {
    InputFile& file = model->OpenData(path);
    OARLOCK_ENFORCE(
        offset <= file.size() && length <= file.size() - offset,
        errors::InvalidArgument(
            "it has %d bytes, but %d are needed at offset %d: it is "
            "truncated, or holds another model's weights",
            file.size(), length, offset));
    file.Seek(offset);
    return file.ReadTensor(var.dtype, var.dims);
  });
}

VarDesc ReadContainerType(const wire::ValueInfo& value) {
  const bool is_optional = value.type.optional.has_value();
  const auto item = protobuf::Decode<wire::Type>(
      (is_optional ? value.type.optional : value.type.sequence)->item);
  OARLOCK_ENFORCE(item && (item->tensor || (is_optional && item->sequence)),
                  Refusal("a sequence or an optional of other than tensors"));
  VarDesc var = ReadType({value.name, *item});
  var.dtype = is_optional ? OptionalOf(var.dtype) : ArrayOf(var.dtype);
  // Exporters state the sizes of one item, from which the others may differ.
  const bool has_rank = var.dims.has_rank() && var.dims.size() < kMaxRank;
  var.dims =
      has_rank ? DDim::Unknown(var.dims.size() + 1) : DDim::UnknownRank();
  return var;
}

}  // namespace

DataType DataTypeOf(int64_t code) {
  const std::string name = code >= 0 && code < std::ssize(kDataTypeNames)
                               ? kDataTypeNames[code]
                               : std::to_string(code);
  const std::optional<DataType> dtype = DataTypeFromName(name);
  OARLOCK_ENFORCE(dtype && code != 0, Refusal("dtype " + name));
  return *dtype;
}

VarDesc ReadType(const wire::ValueInfo& value) {
  if (value.type.sequence || value.type.optional) {
    return ReadContainerType(value);
  }
  const std::optional<wire::TensorType>& type = value.type.tensor;
  OARLOCK_ENFORCE(type, Refusal("a map or a sparse value"));
  VarDesc var{.name = value.name, .dtype = DataTypeOf(type->dtype)};
  if (!type->shape) return var;
  var.dims = {};
  for (const auto& [size, name] : type->shape->dims) {
    var.dims.push_back(NamesOneSize(name, *type->shape) ? Dim::Named(name)
                                                        : Dim(size));
  }
  return var;
}

wire::Tensor DecodeTensor(const wire::Parts& parts) {
  auto stored = protobuf::Decode<wire::Tensor>(parts);
  OARLOCK_ENFORCE(stored && stored->dtype != 0,
                  errors::InvalidArgument("it is not an ONNX tensor"));
  return *std::move(stored);
}

VarDesc ReadStored(const wire::Tensor& stored, ModelFile* file) {
  VarDesc var{.name = stored.name,
              .dtype = DataTypeOf(stored.dtype),
              .dims = DDim(stored.dims),
              .persistable = true};
  OARLOCK_ENFORCE(var.dims.is_known(),
                  errors::InvalidArgument("it has a negative size"));
  OARLOCK_ENFORCE(
      !stored.is_external || file != nullptr,
      errors::InvalidArgument("its data is in another file, so the model "
                              "must be loaded by its path"));
  const bool is_packed = kFourBitTypes.contains(var.dtype);
  const VarDesc held = is_packed ? PackedInBytes(var) : var;
  var.value = stored.is_external ? ReadExternal(stored, held, file)
                                 : ReadInline(stored, held, file);
  if (is_packed && var.value.IsInitialized()) {
    var.value = var.dtype == DataType::kInt4
                    ? UnpackedFromBytes<int4>(var.value, var.dims)
                    : UnpackedFromBytes<uint4>(var.value, var.dims);
  }
  return var;
}

}  // namespace oarlock::formats::onnx
