// The .oar format, with the constants that stand outside the text.

#ifndef OARLOCK_FORMATS_TEXT_TEXT_PROGRAM_H_
#define OARLOCK_FORMATS_TEXT_TEXT_PROGRAM_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Version 2 added bodies, and version 3 the weights' fingerprint and optional
// inputs. We write version 2 unless a text needs 3, and only read version 1.
inline constexpr int kTextFormatVersion = 3;
// Larger constants go into the weights file, since nobody would read them.
inline constexpr int64_t kMostInlineElements = 16;

// `file` holds the text. If it is null, there can be no weights file.
Program ParseText(std::string_view text, std::string_view source_name,
                  const ProgramFile* file);

// The file in its `weights` statement. The rest need not be valid.
std::optional<std::string> WeightsNamedIn(std::string_view text);

// Writes "..." for the constants that are not inline, and names `weights_file`
// as their home unless it is empty.
std::string PrintText(const Program& program,
                      const std::function<bool(const VarDesc&)>& is_inline,
                      std::string_view weights_file = {},
                      std::string_view fingerprint = {});

// For people to read: large constants are written "...".
std::string PrintShortText(const Program& program);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TEXT_TEXT_PROGRAM_H_
