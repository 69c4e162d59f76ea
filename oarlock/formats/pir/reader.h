#ifndef OARLOCK_FORMATS_PIR_READER_H_
#define OARLOCK_FORMATS_PIR_READER_H_

#include <filesystem>
#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats::pir {

// `json` is what `path` holds. Unless `weights` names their file, they are
// looked for beside it.
Program ReadProgram(std::string_view json, const std::filesystem::path& path,
                    const std::filesystem::path& weights);

}  // namespace oarlock::formats::pir

#endif  // OARLOCK_FORMATS_PIR_READER_H_
