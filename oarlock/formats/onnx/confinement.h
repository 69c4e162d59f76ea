#ifndef OARLOCK_FORMATS_ONNX_CONFINEMENT_H_
#define OARLOCK_FORMATS_ONNX_CONFINEMENT_H_

#include <filesystem>

namespace oarlock::formats::onnx {

// Throws if links lead a model's external data at `path` to a file that did not
// come with the model.
void CheckConfined(const std::filesystem::path& path,
                   const std::filesystem::path& model_path);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_CONFINEMENT_H_
