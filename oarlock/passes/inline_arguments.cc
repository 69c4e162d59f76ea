// Turns constant inputs into the attributes that other passes and kernel choice
// look for. A model's reader cannot do that for an optional input.

#include <vector>

#include "oarlock/passes/rewriter.h"

namespace oarlock {
namespace {

void InlineAxes(Rewriter& rewriter, OpDesc* op) {
  if (!rewriter.Is(*op, {"reduce_mean", "reduce_sum", "reduce_max"}) ||
      !op->inputs.contains("AxisTensor") || op->inputs.size() != 2) {
    return;
  }
  const Tensor& axes = rewriter.Var(In(*op, "AxisTensor")).value;
  if (!axes.IsInitialized() || axes.dims().size() > 1) return;
  std::vector<int64_t> listed;
  for (int64_t i = 0; i < axes.numel(); ++i) {
    listed.push_back(axes.at(i).To<int64_t>());
  }
  OpDesc inlined = *op;
  inlined.inputs.erase("AxisTensor");
  inlined.attrs["dim"] = listed;
  rewriter.Replace(op, inlined);
}

// Inlines the exponents 2 and 3, which layer norm and GELU patterns look for.
void InlineExponent(Rewriter& rewriter, OpDesc* op) {
  if (!rewriter.Is(*op, {"elementwise_pow"})) return;
  const Tensor* exponent = rewriter.Floats(In(*op, "Y"));
  if (exponent == nullptr || exponent->numel() != 1 ||
      exponent->dims().size() > rewriter.Dims(In(*op)).size()) {
    return;
  }
  const float factor = *exponent->data<float>();
  if (factor != 2 && factor != 3) return;
  rewriter.Replace(
      op, {"pow", {{"X", {In(*op)}}}, op->outputs, {{"factor", factor}}});
}

bool InlineArguments(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    InlineAxes(rewriter, &op);
    InlineExponent(rewriter, &op);
  });
}

REGISTER_PASS(inline_arguments, 205, InlineArguments);

}  // namespace
}  // namespace oarlock
