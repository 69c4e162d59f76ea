#include "oarlock/formats/program_file/program_file.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/files/paths.h"
#include "oarlock/formats/files/quoting.h"
#include "oarlock/formats/tensor_files/npy.h"
#include "oarlock/platform/error_context.h"
#include "oarlock/platform/system/logging.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

// Protobuf's limit.
constexpr uint64_t kLargestProgram = std::numeric_limits<int>::max();
constexpr uint64_t kTellingBytes = 256;

bool IsFluidProgram(const fs::path& path) {
  return path.filename() == "__model__" || path.filename() == "model";
}

// By its contents, since a model's settings may be JSON of the same name too.
bool IsPirProgram(const fs::path& path) {
  if (ExtensionOf(path) != ".json" || !fs::is_regular_file(path)) return false;
  std::string start(kTellingBytes, ' ');
  std::ifstream(path).read(start.data(), kTellingBytes);
  return absl::StrContains(start, "\"base_code\"") ||
         absl::StrContains(start, "\"regions\"");
}

bool IsExport(const fs::path& path) {
  return ExtensionOf(path) == ".onnx" || IsPirProgram(path);
}

// Such a file is tried last, so that the reader can say what is wrong with it.
bool MayBeDamagedExport(const fs::path& path) {
  return ExtensionOf(path) == ".json" &&
         (path.stem() == "inference" || IsThere(Sibling(path, ".pdiparams")));
}

fs::path FindInFolder(const fs::path& folder) {
  std::set<std::string> programs;
  std::set<std::string> exports;
  std::set<std::string> damaged;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    // Archives from macOS add a hidden twin of each file.
    if (name.string().starts_with('.') || entry.is_directory()) continue;
    if (FormatByName(name) || IsFluidProgram(name)) {
      programs.insert(name);
    } else if (IsExport(entry.path())) {
      exports.insert(name);
    } else if (MayBeDamagedExport(entry.path())) {
      damaged.insert(name);
    }
  }
  // A program wins over an export beside it. But if both use one weights file,
  // only the newer is sure to match it, so the user must choose.
  if (programs.size() == 1) {
    const fs::path program = *programs.begin();
    for (const fs::path name : exports) {
      if (ExtensionOf(name) == ".json" && name.stem() == program.stem() &&
          FormatByName(program) != ProgramFormat::kText) {
        programs.insert(name);
      }
    }
  }
  if (programs.empty()) programs.swap(exports.empty() ? damaged : exports);
  OARLOCK_ENFORCE(
      !programs.empty(),
      errors::NotFound("the folder holds no program: no .oar, .onnx, .pdmodel, "
                       "__model__ or Paddle .json file"));
  OARLOCK_ENFORCE_EQ(
      programs.size(), 1,
      errors::InvalidArgument("the folder holds several programs; name one: %s",
                              absl::StrJoin(programs, ", ")));
  fs::path found = folder / *programs.begin();
  if (!exports.empty()) {
    LogWarning(Printable(
        "reading " + found.string() + ", though its folder also holds " +
        absl::StrJoin(exports, ", ") + "; name a file to choose"));
  }
  return found;
}

ProgramFormat Identify(const fs::path& path, std::string_view start) {
  const std::string extension = ExtensionOf(path);
  OARLOCK_ENFORCE(!start.empty(), errors::InvalidArgument("the file is empty"));
  OARLOCK_ENFORCE(
      !start.starts_with(kNpyMagic),
      errors::InvalidArgument("it is a NumPy tensor, not a program"));
  OARLOCK_ENFORCE(extension != ".pdiparams" && extension != ".pdparams" &&
                      extension != ".safetensors" &&
                      path.filename() != "__params__",
                  errors::InvalidArgument("it holds weights, not a program"));
  if (start.starts_with('{') || extension == ".json") {
    return ProgramFormat::kPir;
  }
  // ONNX starts with field 1, a number below 128; Paddle's field 1 is a
  // message.
  const bool is_onnx = start.size() > 2 && start[0] == '\x08' &&
                       (start[2] == '\x12' || start[2] == '\x3A');
  if (is_onnx || extension == ".onnx") return ProgramFormat::kOnnx;
  if (const auto format = FormatByName(path)) return *format;
  // Block 0 gives its index, so a Paddle program has a null byte early on.
  const bool is_binary = start.find('\0') != std::string_view::npos;
  if (IsFluidProgram(path) || (is_binary && start.starts_with('\n'))) {
    return ProgramFormat::kPaddle;
  }
  OARLOCK_ENFORCE(
      !is_binary,
      errors::InvalidArgument(
          "its format is unknown: it is no Paddle, ONNX or .oar program"));
  return ProgramFormat::kText;
}

ProgramFile ReadFile(const fs::path& path) {
  InputFile file(path);
  const ProgramFormat format =
      Identify(path, file.ReadBytes(std::min(file.size(), kTellingBytes)));
  OARLOCK_ENFORCE_LE(
      file.size(), kLargestProgram,
      errors::OutOfRange("it has %d bytes, but a program has at most %d",
                         file.size(), kLargestProgram));
  if (format == ProgramFormat::kOnnx) {
    return {path, format, "", std::move(file)};
  }
  file.Seek(0);
  std::string bytes = file.ReadBytes(file.size());
  return {path, format, std::move(bytes), std::move(file)};
}

}  // namespace

std::optional<ProgramFormat> FormatByName(const fs::path& path) {
  if (ExtensionOf(path) == ".oar") return ProgramFormat::kText;
  if (ExtensionOf(path) == ".pdmodel") return ProgramFormat::kPaddle;
  return std::nullopt;
}

bool IsPaddleProgram(const fs::path& path) {
  return FormatByName(path) == ProgramFormat::kPaddle || IsFluidProgram(path) ||
         IsPirProgram(path);
}

void ProgramFile::CheckCurrent() const {
  OARLOCK_ENFORCE(IsCurrent(),
                  errors::Unavailable("%s was replaced while it was being read",
                                      path.string()));
}

ProgramFile ReadProgramFile(const fs::path& path) {
  const fs::path file = Within(path.string(), [&] {
    std::error_code ignored;
    return fs::is_directory(path, ignored) ? FindInFolder(path) : path;
  });
  return Within(file.string(), [&] { return ReadFile(file); });
}

}  // namespace oarlock::formats
