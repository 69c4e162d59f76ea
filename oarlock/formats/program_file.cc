#include "oarlock/formats/program_file.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <set>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "oarlock/formats/input_file.h"
#include "oarlock/formats/npy.h"
#include "oarlock/formats/within.h"

namespace oarlock::formats {
namespace {

namespace fs = std::filesystem;

// Protobuf's limit.
constexpr uint64_t kLargestProgram = std::numeric_limits<int>::max();
constexpr uint64_t kTellingBytes = 256;

std::string Extension(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

bool IsFluidProgram(const fs::path& path) {
  return path.filename() == "__model__" || path.filename() == "model";
}

bool IsPirProgram(const fs::path& path) {
  if (Extension(path) != ".json") return false;
  if (path.stem() == "inference" ||
      IsThere(fs::path(path).replace_extension(".pdiparams"))) {
    return true;
  }
  std::string start(kTellingBytes, ' ');
  if (fs::is_regular_file(path)) {
    std::ifstream(path).read(start.data(), kTellingBytes);
  }
  return start.find("\"base_code\"") != std::string::npos;
}

fs::path FindInFolder(const fs::path& folder) {
  std::set<std::string> programs;
  // Exports often lie beside what they were made from, and count only alone.
  std::set<std::string> exports;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    // Archives from macOS add a hidden twin of each file.
    if (name.string().starts_with('.') || entry.is_directory()) continue;
    if (FormatByName(name) || IsFluidProgram(name)) programs.insert(name);
    if (Extension(name) == ".onnx" || IsPirProgram(entry.path())) {
      exports.insert(name);
    }
  }
  if (programs.empty()) programs = std::move(exports);
  OARLOCK_ENFORCE(
      !programs.empty(),
      errors::NotFound("the folder holds no program: no .oar, .onnx, .pdmodel, "
                       "__model__ or Paddle .json file"));
  OARLOCK_ENFORCE_EQ(
      programs.size(), 1,
      errors::InvalidArgument("the folder holds several programs; name one: %s",
                              absl::StrJoin(programs, ", ")));
  return folder / *programs.begin();
}

ProgramFormat Identify(const fs::path& path, std::string_view start) {
  const std::string extension = Extension(path);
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
  if (format == ProgramFormat::kOnnx) return {path, format, ""};
  file.Seek(0);
  return {path, format, file.ReadBytes(file.size())};
}

}  // namespace

std::optional<ProgramFormat> FormatByName(const fs::path& path) {
  if (Extension(path) == ".oar") return ProgramFormat::kText;
  if (Extension(path) == ".pdmodel") return ProgramFormat::kPaddle;
  return std::nullopt;
}

ProgramFile ReadProgramFile(const fs::path& path) {
  const fs::path file = Within(path.string(), [&] {
    std::error_code ignored;
    return fs::is_directory(path, ignored) ? FindInFolder(path) : path;
  });
  return Within(file.string(), [&] { return ReadFile(file); });
}

}  // namespace oarlock::formats
