#ifndef OARLOCK_FORMATS_ONNX_READER_H_
#define OARLOCK_FORMATS_ONNX_READER_H_

#include <filesystem>
#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

Program ReadModel(std::string_view bytes);
// External data is looked for beside it.
Program ReadModelFile(const std::filesystem::path& path);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_READER_H_
