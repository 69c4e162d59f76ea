// What the operators on quantised tensors share.

#ifndef OARLOCK_OPERATORS_QUANTIZATION_QUANTIZATION_H_
#define OARLOCK_OPERATORS_QUANTIZATION_QUANTIZATION_H_

#include <string>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/quantized/quantized_math.h"

namespace oarlock {

inline constexpr DataTypeSet kByteTypes = kTypes<int8_t, uint8_t>;

// The least and the greatest value of an integer dtype, as far as an int goes.
kernels::ByteRange FullRangeOf(DataType dtype);

// Declares attributes `min` and `max`, which narrow that range for a result.
void AddClampAttrs(OpProtoAndCheckerMaker& maker);
kernels::ByteRange ClampedRangeOf(const OpContext& ctx, DataType dtype);

// Declares `prefix`_scale and `prefix`_zero_point.
void AddQuantizationAttrs(OpProtoAndCheckerMaker& maker,
                          const std::string& prefix);
// These throw if the zero point is no value of `dtype`.
kernels::ByteFormat FormatOf(const OpContext& ctx, const std::string& prefix,
                             DataType dtype);
int ZeroPointOf(const OpContext& ctx, const std::string& attr, DataType dtype);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_QUANTIZATION_QUANTIZATION_H_
