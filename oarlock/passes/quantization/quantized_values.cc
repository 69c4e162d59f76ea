#include "oarlock/passes/quantization/quantized_values.h"

#include <algorithm>
#include <cmath>

#include "oarlock/framework/executor.h"

namespace oarlock {

bool HasQuantization(const Program& program) {
  return std::ranges::any_of(program.main().ops, [](const OpDesc& op) {
    return op.type.find("quantize") != std::string::npos;
  });
}

std::optional<QuantizedTensor> QuantizedTensor::Of(const Rewriter& rewriter,
                                                   const OpDesc& op) {
  if (!rewriter.Is(op, {"affine_quantize", "affine_dequantize"})) {
    return std::nullopt;
  }
  const bool quantizes = op.type == "affine_quantize";
  const VarDesc& bytes = rewriter.Var(quantizes ? Out(op) : In(op));
  const Tensor* scale = rewriter.Floats(In(op, "Scale"));
  const Tensor* zero = rewriter.Floats(In(op, "ZeroPoint"));
  if (!kByteTypes.contains(bytes.dtype) || scale == nullptr ||
      zero == nullptr || !scale->dims().empty() || !zero->dims().empty() ||
      rewriter.Var(quantizes ? In(op) : Out(op)).dtype != DataType::kFloat32) {
    return std::nullopt;
  }
  const float step = ElementsOf(*scale)[0];
  const float origin = ElementsOf(*zero)[0];
  if (!std::isnormal(step) || step < 0 || origin != std::trunc(origin) ||
      !Scalar(origin).FitsIn(bytes.dtype)) {
    return std::nullopt;
  }
  return QuantizedTensor{bytes.name, bytes.dtype, step,
                         static_cast<int>(origin)};
}

std::optional<QuantizedTensor> QuantizedTensor::Behind(
    const Rewriter& rewriter, const std::string& name) {
  const OpDesc* op = rewriter.Producer(name, {"affine_dequantize"});
  return op == nullptr ? std::nullopt : Of(rewriter, *op);
}

void QuantizedTensor::SetAttrs(const std::string& prefix, OpDesc* op) const {
  op->attrs[prefix + "_scale"] = scale;
  op->attrs[prefix + "_zero_point"] = zero;
}

bool IsPerChannel(const Tensor* factor, const DDim& dims, int axis) {
  if (factor == nullptr || factor->dims().size() > dims.size()) return false;
  const int own_axis = axis - (dims.size() - factor->dims().size());
  return factor->numel() == 1 ||
         (own_axis >= 0 && factor->numel() == dims[axis] &&
          factor->dims()[own_axis] == dims[axis]);
}

Tensor Evaluate(const Program& program) {
  return Executor({.threads = 1, .optimize = false}).Run(program)[0];
}

}  // namespace oarlock
