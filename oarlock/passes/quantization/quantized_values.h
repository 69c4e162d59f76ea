// Quantised models reach the passes in one form, whatever their files say:
// affine_quantize and affine_dequantize around float operators.

#ifndef OARLOCK_PASSES_QUANTIZATION_QUANTIZED_VALUES_H_
#define OARLOCK_PASSES_QUANTIZATION_QUANTIZED_VALUES_H_

#include <optional>
#include <string>

#include "oarlock/operators/quantization/quantization.h"  // IWYU pragma: export
#include "oarlock/passes/patterns.h"                      // IWYU pragma: export

namespace oarlock {

// Whether the program has any operator on quantised values.
bool HasQuantization(const Program& program);

// Bytes with one constant, positive scale and one constant zero point.
struct QuantizedTensor {
  // What an affine_dequantize reads or an affine_quantize writes, if it is one.
  static std::optional<QuantizedTensor> Of(const Rewriter& rewriter,
                                           const OpDesc& op);
  // The one that float value `name` is dequantised from.
  static std::optional<QuantizedTensor> Behind(const Rewriter& rewriter,
                                               const std::string& name);

  // Sets attributes `prefix`_scale and `prefix`_zero_point.
  void SetAttrs(const std::string& prefix, OpDesc* op) const;

  std::string name;
  DataType dtype;
  float scale;
  int zero;
};

// Whether a constant `factor`, which broadcasts to `dims`, has one element or
// varies along `axis` alone.
bool IsPerChannel(const Tensor* factor, const DDim& dims, int axis);

// The one result of a program without inputs.
Tensor Evaluate(const Program& program);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_QUANTIZATION_QUANTIZED_VALUES_H_
