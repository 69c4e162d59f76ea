#include "oarlock/formats/paddle/weights.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "oarlock/formats/files/fingerprint.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/protobuf/protobuf.h"
#include "oarlock/formats/tensor_files/weights_file.h"
#include "oarlock/platform/error_context.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kRecordVersion = 0;
constexpr uint64_t kMostLodLevels = 16;

void CheckRecord(bool condition) {
  OARLOCK_ENFORCE(condition,
                  errors::InvalidArgument("it is not a Paddle tensor record"));
}

LoD ReadLod(InputFile& file) {
  const auto levels = file.Read<uint64_t>();
  CheckRecord(levels <= kMostLodLevels);
  LoD lod(levels);
  for (std::vector<size_t>& offsets : lod) {
    const auto bytes = file.Read<uint64_t>();
    CheckRecord(bytes % sizeof(uint64_t) == 0);
    file.Require(bytes);
    offsets.resize(bytes / sizeof(uint64_t));
    file.ReadInto(offsets.data(), bytes);
  }
  return lod;
}

// Paddle's quantisation tools declare int8 weights as float32, and scales of
// shape [] or [1, n] as 1-D.
void MendQuantized(VarDesc* declared, VarDesc* stored) {
  if (declared->dtype != DataType::kFloat32) return;
  if (stored->dtype == DataType::kInt8) declared->dtype = DataType::kInt8;
  if (declared->dims.size() != 1 || !declared->dims.is_known()) return;
  const DDim& dims = declared->dims;
  if (stored->dims == DDim{1, dims[0]} ||
      (stored->dims.empty() && dims[0] == 1)) {
    stored->dims = dims;
  }
}

void ReadRecord(InputFile& file, VarDesc* var) {
  Within("parameter '" + var->name + "'", [&] {
    CheckRecord(file.Read<uint32_t>() == kRecordVersion);
    LoD lod = ReadLod(file);
    CheckRecord(file.Read<uint32_t>() == kRecordVersion);
    const auto type = protobuf::Decode<wire::TensorType>(
        file.ReadBytes(file.Read<uint32_t>()));
    CheckRecord(type && type->dtype >= 0);
    VarDesc stored;
    ReadTensorType(*type, &stored);
    MendQuantized(var, &stored);
    OARLOCK_ENFORCE(
        stored.dtype == var->dtype && Compatible(stored.dims, var->dims),
        errors::InvalidArgument("it is declared %s%s, but stored as %s%s: "
                                "these are not this program's weights",
                                var->dtype, var->dims, stored.dtype,
                                stored.dims));
    Tensor value = file.ReadTensor(stored.dtype, stored.dims);
    value.set_lod(std::move(lod));
    var->dims = value.dims();
    var->lod_level = static_cast<int>(value.lod().size());
    var->value = std::move(value);
  });
}

void ReadRecords(WeightsFile weights, const std::vector<VarDesc*>& vars) {
  Within(weights.path.string(), [&] {
    InputFile& file = weights.file;
    for (VarDesc* var : vars) {
      OARLOCK_ENFORCE(file.remaining() > 0 || file.size() == 0,
                      errors::InvalidArgument(
                          "it ends before parameter '%s': it is truncated, or "
                          "these are not this program's weights",
                          var->name));
      ReadRecord(file, var);
    }
    OARLOCK_ENFORCE_EQ(
        file.remaining(), 0,
        errors::InvalidArgument("%d bytes are left after the last parameter: "
                                "these are not this program's weights",
                                file.remaining()));
  });
}

// False for Fluid's programs, which are named only by their folder.
bool HasOwnName(const fs::path& program_path) {
  return ExtensionOf(program_path) == ".pdmodel" ||
         ExtensionOf(program_path) == ".json";
}

fs::path FindCombinedFile(const fs::path& program_path) {
  const std::vector<fs::path> paths = CombinedWeightsPaths(program_path);
  const auto found = std::ranges::find_if(paths, IsThere);
  return found == paths.end() ? paths.front() : *found;
}

WeightsFile OpenNamed(const fs::path& path) {
  InputFile file = Within(path.string(), [&] { return InputFile(path); });
  return {path, std::move(file)};
}

}  // namespace

void ReadTensorType(const wire::TensorType& type, VarDesc* var) {
  var->dtype = DataTypeFromCode(type.dtype);
  var->dims = DDim(type.dims);
}

wire::TensorType WriteTensorType(DataType dtype, const DDim& dims) {
  return {static_cast<int>(ElementType(dtype)), dims.ToVector()};
}

std::vector<fs::path> CombinedWeightsPaths(const fs::path& program_path) {
  std::vector<fs::path> paths = {Sibling(program_path, ".pdiparams")};
  // Other weights in the folder would be another model's.
  if (HasOwnName(program_path)) return paths;
  for (const std::string& name :
       {absl::StrReplaceAll(program_path.filename().string(),
                            {{"model", "params"}}),
        std::string("__params__"), std::string("params")}) {
    if (name != program_path.filename()) {
      paths.push_back(program_path.parent_path() / name);
    }
  }
  return paths;
}

void ReadPaddleWeights(const fs::path& program_path, const fs::path& weights,
                       std::vector<VarDesc*> parameters,
                       const ProgramFile* file, std::string_view fingerprint) {
  if (parameters.empty()) return;
  // Records have no names: a combined file holds them in this order.
  std::ranges::sort(parameters, {}, &VarDesc::name);
  std::optional<WeightsFile> combined =
      weights.empty() ? OpenWeights(program_path, FindCombinedFile, fingerprint)
                      : OpenNamed(weights);
  if (file != nullptr) file->CheckCurrent();
  if (combined) {
    const std::string path = combined->path;
    ReadRecords(*std::move(combined), parameters);
    OARLOCK_ENFORCE(
        fingerprint.empty() ||
            fingerprint == FingerprintOf(std::vector<const VarDesc*>(
                               parameters.begin(), parameters.end())),
        errors::InvalidArgument(
            "%s does not hold the weights that %s was saved with", path,
            program_path.string()));
    return;
  }
  std::vector<fs::path> paths;
  for (const VarDesc* var : parameters) {
    paths.push_back(Within(program_path.string(), [&] {
      return PathInside(program_path.parent_path(), var->name);
    }));
  }
  if (std::ranges::none_of(paths, IsThere)) {
    const fs::path usual =
        HasOwnName(program_path)
            ? fs::path(program_path).replace_extension(".pdiparams")
            : program_path.parent_path() / "__params__";
    LogWarning(Printable("the program has no weights: there is no " +
                         usual.string() + ", nor a file for each parameter"));
    return;
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    ReadRecords(OpenNamed(paths[i]), {parameters[i]});
  }
}

void StagePaddleWeights(std::vector<const VarDesc*> constants,
                        const fs::path& path, std::string_view fingerprint,
                        StagedFiles* files) {
  std::ranges::sort(constants, {}, &VarDesc::name);
  files->Begin(path, fingerprint);
  for (const VarDesc* var : constants) {
    const Tensor& value = var->value;
    OARLOCK_ENFORCE_LE(
        value.lod().size(), kMostLodLevels,
        errors::OutOfRange("'%s' has %d LoD levels; the most is %d", var->name,
                           value.lod().size(), kMostLodLevels));
    files->WriteNumber(kRecordVersion);
    files->WriteNumber<uint64_t>(value.lod().size());
    for (const std::vector<size_t>& offsets : value.lod()) {
      files->WriteNumber<uint64_t>(offsets.size() * sizeof(uint64_t));
      for (const uint64_t offset : offsets) files->WriteNumber(offset);
    }
    files->WriteNumber(kRecordVersion);
    const std::string type_bytes =
        protobuf::Encode(WriteTensorType(value.dtype(), value.dims()));
    files->WriteNumber<uint32_t>(type_bytes.size());
    files->Write(type_bytes);
    files->WriteElements(value);
  }
}

}  // namespace oarlock::formats
