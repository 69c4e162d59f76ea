// Finds a program's file, and tells what it holds.

#ifndef OARLOCK_FORMATS_PROGRAM_FILE_H_
#define OARLOCK_FORMATS_PROGRAM_FILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace oarlock::formats {

enum class ProgramFormat : uint8_t { kText, kPaddle, kPir, kOnnx };

struct ProgramFile {
  std::filesystem::path path;
  ProgramFormat format;
  // Empty for ONNX, whose weights are in the file too.
  std::string bytes;
};

// Of those that can be saved, by the extension in any letter case.
std::optional<ProgramFormat> FormatByName(const std::filesystem::path& path);

// Reads a file, or the one program in a folder. Throws for what is
// something else, and says what.
ProgramFile ReadProgramFile(const std::filesystem::path& path);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PROGRAM_FILE_H_
