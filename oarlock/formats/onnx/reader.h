#ifndef OARLOCK_FORMATS_ONNX_READER_H_
#define OARLOCK_FORMATS_ONNX_READER_H_

#include <filesystem>
#include <optional>
#include <string_view>

#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// `folder` is where external data may be.
Program ReadModel(std::string_view bytes,
                  const std::optional<std::filesystem::path>& folder);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_READER_H_
