#ifndef OARLOCK_FORMATS_ONNX_READER_H_
#define OARLOCK_FORMATS_ONNX_READER_H_

#include <filesystem>
#include <optional>
#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// External data is looked for beside `model_path`.
Program ReadModel(std::string_view bytes,
                  const std::optional<std::filesystem::path>& model_path);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_READER_H_
