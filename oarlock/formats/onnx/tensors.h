// ONNX's dtypes, types and stored tensors.

#ifndef OARLOCK_FORMATS_ONNX_TENSORS_H_
#define OARLOCK_FORMATS_ONNX_TENSORS_H_

#include "oarlock/formats/onnx/messages.h"
#include "oarlock/formats/onnx/model_file.h"
#include "oarlock/framework/program.h"

namespace oarlock::formats::onnx {

// Throws a Refusal that names a dtype which we lack.
DataType DataTypeOf(int64_t code);

// Throws a Refusal for what is no tensor.
VarDesc ReadType(const wire::ValueInfo& value);

wire::Tensor DecodeTensor(const wire::Parts& parts);

// `file` is the one that `stored` is a part of, or null. External data must be
// in its folder. If that is not there, the result is a parameter without a
// value.
VarDesc ReadStored(const wire::Tensor& stored, ModelFile* file);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_TENSORS_H_
