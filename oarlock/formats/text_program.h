// The .oar format, with the constants that stand outside the text.

#ifndef OARLOCK_FORMATS_TEXT_PROGRAM_H_
#define OARLOCK_FORMATS_TEXT_PROGRAM_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Version 2 added bodies. A program without any is written as version 1.
inline constexpr int kTextFormatVersion = 2;
// Larger constants are no use to a reader.
inline constexpr int64_t kMostInlineElements = 16;

// `folder` is where to find a weights file.
Program ParseText(std::string_view text, std::string_view source_name,
                  const std::optional<std::filesystem::path>& folder);

// Writes "..." for the constants that are not inline, and names `weights_file`
// as their home unless it is empty.
std::string PrintText(const Program& program,
                      const std::function<bool(const VarDesc&)>& is_inline,
                      std::string_view weights_file = {});

// For people to read: large constants are written "...".
std::string PrintShortText(const Program& program);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TEXT_PROGRAM_H_
