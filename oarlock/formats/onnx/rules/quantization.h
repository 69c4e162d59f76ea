// What the rules for quantised nodes share.

#ifndef OARLOCK_FORMATS_ONNX_RULES_QUANTIZATION_H_
#define OARLOCK_FORMATS_ONNX_RULES_QUANTIZATION_H_

#include <cstdint>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {

// In each, a zero point may be left out. It and the scale have one element, or
// one for each index along `axis`. They throw if that is not so.

// The result has the dtype of the zero point, or else `dtype`.
Expr Quantize(const Expr& x, const Expr& scale, const Expr& zero,
              DataType dtype = DataType::kUInt8, int64_t axis = 1);
// Gives float32.
Expr Dequantize(const Expr& x, const Expr& scale, const Expr& zero,
                int64_t axis = 1);

// A scale or a zero point as float32, in a shape that broadcasts to `x`.
Expr AlongAxis(const Expr& factor, const Expr& x, int64_t axis);

// MatMulInteger: the exact int32 sums. Later passes give its kernel the cast,
// the scaling, the bias and the quantising that follow.
Expr IntegerMatmul(const Expr& a, const Expr& a_zero, const Expr& b,
                   const Expr& b_zero);
// Quantises `sums` times `factor`, which broadcasts, with a scale of 1.
Expr Requantize(const Expr& sums, const Expr& factor, const Expr& zero);

}  // namespace oarlock::formats::onnx

#endif  // OARLOCK_FORMATS_ONNX_RULES_QUANTIZATION_H_
