#include "oarlock/formats/tensor_files/safetensors.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/platform/error_context.h"

namespace oarlock::formats {
namespace {

using Json = nlohmann::json;

// The format's own limit.
constexpr uint64_t kLongestHeader = 100'000'000;
constexpr const char* kFingerprintKey = "oarlock.fingerprint";

std::string TypeCode(DataType dtype) {
  if (dtype == DataType::kBool) return "BOOL";
  if (dtype == DataType::kFloat8E5M2) return "F8_E5M2";
  if (dtype == DataType::kFloat8E4M3Fn) return "F8_E4M3";
  if (dtype == DataType::kBFloat16) return "BF16";
  // The format has no 4-bit integers, so those keep their byte each.
  const std::string bits = std::to_string(8 * SizeOf(dtype));
  if (kFloatTypes.contains(dtype)) return "F" + bits;
  return (DataTypeName(dtype).starts_with('u') ? "U" : "I") + bits;
}

std::vector<int64_t> Sizes(const Json& list) {
  std::vector<int64_t> sizes;
  for (const Json& item : list) {
    OARLOCK_ENFORCE(item.is_number_unsigned(),
                    errors::InvalidArgument("its header has an invalid size"));
    sizes.push_back(Scalar(item.get<uint64_t>()).To<int64_t>());
  }
  return sizes;
}

}  // namespace

SafetensorsReader::SafetensorsReader(const std::filesystem::path& path)
    : SafetensorsReader(WeightsFile{
          path, Within(path.string(), [&] { return InputFile(path); })}) {}

SafetensorsReader::SafetensorsReader(WeightsFile weights)
    : path_(weights.path.string()), file_(std::move(weights.file)) {
  Within(path_, [&] { ReadHeader(); });
}

void SafetensorsReader::ReadHeader() {
  const auto size = file_.Read<uint64_t>();
  const Error foreign = errors::InvalidArgument("it is not a safetensors file");
  OARLOCK_ENFORCE_LE(size, kLongestHeader, foreign);
  const Json header =
      Json::parse(file_.ReadBytes(size), nullptr, /*allow_exceptions=*/false);
  OARLOCK_ENFORCE(header.is_object(), foreign);
  data_start_ = sizeof(size) + size;
  for (const auto& item : header.items()) {
    const Json& entry = item.value();
    if (item.key() == kSafetensorsMetadata) {
      if (entry.is_object()) fingerprint_ = entry.value(kFingerprintKey, "");
      continue;
    }
    const std::vector<int64_t> offsets = Sizes(entry.at("data_offsets"));
    OARLOCK_ENFORCE(offsets.size() == 2 && offsets[0] <= offsets[1], foreign);
    entries_[item.key()] = {.dtype = entry.at("dtype").get<std::string>(),
                            .shape = Sizes(entry.at("shape")),
                            .begin = static_cast<uint64_t>(offsets[0]),
                            .end = static_cast<uint64_t>(offsets[1])};
  }
}

bool SafetensorsReader::Has(std::string_view name) const {
  return entries_.contains(Escaped(name));
}

std::vector<std::string> SafetensorsReader::Names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

Tensor SafetensorsReader::Read(const VarDesc& var) {
  return Within(path_ + ": '" + var.name + "'", [&] {
    const auto found = entries_.find(Escaped(var.name));
    OARLOCK_ENFORCE(found != entries_.end(),
                    errors::NotFound("the file has no such tensor"));
    const Entry& entry = found->second;
    OARLOCK_ENFORCE(
        entry.dtype == TypeCode(var.dtype) &&
            entry.shape == var.dims.ToVector(),
        errors::InvalidArgument("it is declared %s%s, but stored as %s[%s]",
                                var.dtype, var.dims, entry.dtype,
                                absl::StrJoin(entry.shape, ", ")));
    file_.Seek(data_start_ + entry.begin);
    Tensor tensor = file_.ReadTensor(var.dtype, var.dims);
    OARLOCK_ENFORCE_EQ(
        entry.end - entry.begin, tensor.byte_size(),
        errors::InvalidArgument("its offsets span %d bytes, but it needs %d",
                                entry.end - entry.begin, tensor.byte_size()));
    return tensor;
  });
}

void StageSafetensors(std::vector<const VarDesc*> constants,
                      const std::filesystem::path& path, StagedFiles* files,
                      std::string_view fingerprint) {
  // The format allows no gaps, so only this order aligns every tensor.
  std::ranges::sort(constants, std::greater(), [](const VarDesc* var) {
    return std::pair(SizeOf(var->value.dtype()), std::string_view(var->name));
  });
  Json entries = Json::object();
  uint64_t offset = 0;
  for (const VarDesc* var : constants) {
    // JSON cannot hold every name as it is.
    Json& entry = entries[Escaped(var->name)];
    entry["dtype"] = TypeCode(var->value.dtype());
    entry["shape"] = var->value.dims().ToVector();
    entry["data_offsets"] = {offset, offset + var->value.byte_size()};
    offset += var->value.byte_size();
  }
  if (!fingerprint.empty()) {
    entries[std::string(kSafetensorsMetadata)][kFingerprintKey] = fingerprint;
  }
  std::string header = entries.dump();
  header.append((8 - (header.size() % 8)) % 8, ' ');

  files->Begin(path, fingerprint);
  files->WriteNumber<uint64_t>(header.size());
  files->Write(header);
  for (const VarDesc* var : constants) files->WriteElements(var->value);
}

}  // namespace oarlock::formats
