#include "oarlock/formats/program_file.h"

#include <algorithm>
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

fs::path FindInFolder(const fs::path& folder) {
  std::set<std::string> programs;
  // Worth opening only to say what they are.
  std::set<std::string> foreign;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    // Archives from macOS add a hidden twin of each file.
    if (name.string().starts_with('.') || entry.is_directory()) continue;
    if (FormatByName(name) || IsFluidProgram(name)) programs.insert(name);
    if (Extension(name) == ".onnx" ||
        (Extension(name) == ".json" &&
         (name == "model.json" || name == "inference.json" ||
          fs::exists((folder / name).replace_extension(".pdiparams"))))) {
      foreign.insert(name);
    }
  }
  if (programs.empty() && !foreign.empty()) return folder / *foreign.begin();
  OARLOCK_ENFORCE(!programs.empty(),
                  errors::NotFound("the folder holds no program: no .oar, "
                                   ".pdmodel or __model__ file"));
  OARLOCK_ENFORCE_EQ(
      programs.size(), 1,
      errors::InvalidArgument("the folder holds several programs; name one: %s",
                              absl::StrJoin(programs, ", ")));
  return folder / *programs.begin();
}

ProgramFormat Identify(const fs::path& path, std::string_view start) {
  constexpr std::string_view kSupported =
      "only Paddle's protobuf programs and .oar text are read";
  const std::string extension = Extension(path);
  OARLOCK_ENFORCE(!start.empty(), errors::InvalidArgument("the file is empty"));
  OARLOCK_ENFORCE(
      !start.starts_with(kNpyMagic),
      errors::InvalidArgument("it is a NumPy tensor, not a program"));
  OARLOCK_ENFORCE(extension != ".pdiparams" && extension != ".pdparams" &&
                      extension != ".safetensors" &&
                      path.filename() != "__params__",
                  errors::InvalidArgument("it holds weights, not a program"));
  OARLOCK_ENFORCE(
      !start.starts_with('{'),
      errors::Unimplemented("it is %s, but %s",
                            start.find("\"base_code\"") != std::string::npos
                                ? "a Paddle 3 (PIR) JSON program"
                                : "JSON",
                            kSupported));
  // ONNX starts with field 1, a number below 128; Paddle's field 1 is a
  // message.
  const bool is_onnx = start.size() > 2 && start[0] == '\x08' &&
                       (start[2] == '\x12' || start[2] == '\x3A');
  OARLOCK_ENFORCE(
      !is_onnx && extension != ".onnx",
      errors::Unimplemented("it is an ONNX model, but %s", kSupported));
  if (const auto format = FormatByName(path)) return *format;
  // Block 0 gives its index, so a Paddle program has a null byte early on.
  const bool is_binary = start.find('\0') != std::string_view::npos;
  if (IsFluidProgram(path) || (is_binary && start.starts_with('\n'))) {
    return ProgramFormat::kPaddle;
  }
  OARLOCK_ENFORCE(!is_binary, errors::InvalidArgument(
                                  "its format is unknown: %s", kSupported));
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
