#ifndef OARLOCK_FORMATS_ONNX_READER_H_
#define OARLOCK_FORMATS_ONNX_READER_H_

#include <filesystem>
#include <string_view>

#include "oarlock/formats/onnx/messages.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

Program ReadModel(std::string_view bytes, bool trusts_size_names);
// External data is looked for beside it.
Program ReadModelFile(const std::filesystem::path& path,
                      bool trusts_size_names);

// Throws for what is no model.
wire::Model DecodeModel(std::string_view bytes);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_READER_H_
