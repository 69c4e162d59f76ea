// Finds a program's file, and tells what it holds.

#ifndef OARLOCK_FORMATS_PROGRAM_FILE_PROGRAM_FILE_H_
#define OARLOCK_FORMATS_PROGRAM_FILE_PROGRAM_FILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "oarlock/formats/files/input_file.h"

namespace oarlock::formats {

enum class ProgramFormat : uint8_t { kText, kPaddle, kPir, kOnnx };

struct ProgramFile {
  // A save replaces the program before its weights. So weights that were opened
  // while the program was current are its own.
  bool IsCurrent() const { return file.IsAt(path); }
  void CheckCurrent() const;

  std::filesystem::path path;
  ProgramFormat format;
  // Empty for ONNX, whose weights are in the file too.
  std::string bytes;
  InputFile file;
};

// The savable format that the extension names, in any letter case.
std::optional<ProgramFormat> FormatByName(const std::filesystem::path& path);

// True for each of Paddle's formats: .pdmodel, Fluid's and JSON.
bool IsPaddleProgram(const std::filesystem::path& path);

// Reads a file, or the one program in a folder. Throws for what is
// something else, and says what.
ProgramFile ReadProgramFile(const std::filesystem::path& path);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PROGRAM_FILE_PROGRAM_FILE_H_
