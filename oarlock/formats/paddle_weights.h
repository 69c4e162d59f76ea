// Paddle's tensor records, and the files that they lie in.

#ifndef OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
#define OARLOCK_FORMATS_PADDLE_WEIGHTS_H_

#include <filesystem>
#include <vector>

#include "oarlock/formats/paddle_messages.h"
#include "oarlock/formats/staged_files.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Sets the dtype and dims of `var`.
void ReadTensorType(const wire::TensorType& type, VarDesc* var);
wire::TensorType WriteTensorType(DataType dtype, const DDim& dims);

// Makes constants of `parameters`, unless the program came without weights.
void ReadPaddleWeights(const std::filesystem::path& program_path,
                       std::vector<VarDesc*> parameters);

void StagePaddleWeights(std::vector<const VarDesc*> constants,
                        const std::filesystem::path& path, StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
