// Paddle's tensor records, and the files that they lie in.

#ifndef OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
#define OARLOCK_FORMATS_PADDLE_WEIGHTS_H_

#include <filesystem>
#include <string_view>
#include <vector>

#include "oarlock/formats/files/staged_files.h"
#include "oarlock/formats/paddle/messages.h"
#include "oarlock/formats/program_file/program_file.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Sets the dtype and dims of `var`.
void ReadTensorType(const wire::TensorType& type, VarDesc* var);
wire::TensorType WriteTensorType(DataType dtype, const DDim& dims);

// The files that may hold all the weights of a program. The first that is there
// does.
std::vector<std::filesystem::path> CombinedWeightsPaths(
    const std::filesystem::path& program_path);

// Makes constants of `parameters`, unless the program came without weights.
// They are looked for unless `weights` names their file. `file` and any
// `fingerprint` are given for a program that Save() can write.
void ReadPaddleWeights(const std::filesystem::path& program_path,
                       const std::filesystem::path& weights,
                       std::vector<VarDesc*> parameters,
                       const ProgramFile* file = nullptr,
                       std::string_view fingerprint = {});

void StagePaddleWeights(std::vector<const VarDesc*> constants,
                        const std::filesystem::path& path,
                        std::string_view fingerprint, StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
