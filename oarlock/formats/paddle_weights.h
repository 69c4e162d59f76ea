// Paddle's tensor records, and the files that they lie in.

#ifndef OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
#define OARLOCK_FORMATS_PADDLE_WEIGHTS_H_

#include <filesystem>
#include <vector>

#include "oarlock/formats/paddle.pb.h"
#include "oarlock/formats/staged_files.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats {

// Sets the dtype and dims of `var`.
void ReadTensorType(const wire::TensorType& type, VarDesc* var);
void WriteTensorType(DataType dtype, const DDim& dims, wire::TensorType* type);

// Makes constants of `parameters`, unless the program came without weights.
void ReadPaddleWeights(const std::filesystem::path& program_path,
                       std::vector<VarDesc*> parameters);

void StagePaddleWeights(std::vector<const VarDesc*> constants,
                        const std::filesystem::path& path, StagedFiles* files);

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_WEIGHTS_H_
