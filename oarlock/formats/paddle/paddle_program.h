// Paddle's protobuf programs.

#ifndef OARLOCK_FORMATS_PADDLE_PADDLE_PROGRAM_H_
#define OARLOCK_FORMATS_PADDLE_PADDLE_PROGRAM_H_

#include <filesystem>
#include <string_view>

#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// What Paddle's schema cannot say goes where Paddle does not look.
// A note on a variable: its declaration, as a text program spells the type.
inline constexpr std::string_view kTypeNote = "oarlock.type";
// The note on a constant that is an optional input, with the type of a feed.
inline constexpr std::string_view kOptionalNote = "oarlock.optional";
// Paddle's own flag is disregarded, since an export for inference may set it on
// anything.
inline constexpr std::string_view kStopGradientNote = "oarlock.stop_gradient";
// Ends the name of the attribute that holds another's value without loss.
inline constexpr std::string_view kExactSuffix = "@exact";

// Starts the type of an operator that uses something which Paddle would ignore,
// so that Paddle refuses it instead.
inline constexpr std::string_view kExtendedPrefix = "oarlock.";

// The weights are looked for beside it.
Program ReadPaddleProgram(const ProgramFile& file,
                          const std::filesystem::path& weights = {});

using WeightsPathOf = std::filesystem::path (*)(const std::filesystem::path&);

// Stages `path` and, if the program has constants, its .pdiparams. Returns
// whether it has.
bool StagePaddleProgram(const Program& program,
                        const std::filesystem::path& path,
                        WeightsPathOf weights_path_of, StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_PADDLE_PROGRAM_H_
