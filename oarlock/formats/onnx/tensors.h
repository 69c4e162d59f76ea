// ONNX's dtypes, types and stored tensors.

#ifndef OARLOCK_FORMATS_ONNX_TENSORS_H_
#define OARLOCK_FORMATS_ONNX_TENSORS_H_

#include <filesystem>
#include <optional>

#include "oarlock/formats/onnx/messages.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// Throws a Refusal that names a dtype which we lack.
DataType DataTypeOf(int64_t code);

// Throws a Refusal for what is no tensor.
VarDesc ReadType(const wire::ValueInfo& value);

wire::Tensor DecodeTensor(wire::Bytes bytes);

// External data must be in the folder of `model_path`. If its file is not
// there, the result is a parameter without a value.
VarDesc ReadStored(const wire::Tensor& stored,
                   const std::optional<std::filesystem::path>& model_path);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_TENSORS_H_
