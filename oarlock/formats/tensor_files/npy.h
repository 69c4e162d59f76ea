#ifndef OARLOCK_FORMATS_TENSOR_FILES_NPY_H_
#define OARLOCK_FORMATS_TENSOR_FILES_NPY_H_

#include <filesystem>
#include <string_view>

#include "oarlock/formats/files/input_file.h"
#include "oarlock/formats/files/staged_files.h"
#include "oarlock/framework/tensor.h"

namespace oarlock::formats {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr DataTypeSet kTypesNumPyLacks =
    kStorageTypes | kTypes<bfloat16>;

Tensor ReadNpyFile(const std::filesystem::path& path);
// Its errors name no file.
Tensor ReadNpyFrom(InputFile file);

// WriteNpy(), as one of several files.
void StageNpy(const Tensor& tensor, const std::filesystem::path& path,
              StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_TENSOR_FILES_NPY_H_
