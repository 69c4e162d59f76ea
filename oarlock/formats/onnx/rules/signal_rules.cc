// The windows of signal processing.

#include <initializer_list>
#include <numbers>

#include "oarlock/formats/onnx/translation.h"

namespace oarlock::formats::onnx {
namespace {

// weights[0] + weights[1] cos(t) + weights[2] cos(2t), with t once around.
void SumOfCosines(Translation& node, std::initializer_list<double> weights) {
  const DataType dtype = node.Dtype("output_datatype", DataType::kFloat32);
  const Expr period = CastTo(node.In(0), DataType::kFloat64) -
                      (node.Flag("periodic", true) ? 0 : 1);
  const Expr angles = CastTo(CountTo(node.In(0)), DataType::kFloat64) *
                      (2 * std::numbers::pi) / period;
  Expr sum = NumberLike(angles, 0);
  int turns = 0;
  for (const double weight : weights) {
    sum = sum + (Apply("cos", angles * turns++) * weight);
  }
  node.Set(CastTo(sum, dtype));
}

ONNX_RULE(HannWindow) { SumOfCosines(node, {0.5, -0.5}); }
ONNX_RULE(HammingWindow) {
  if (node.opset() < 29) return SumOfCosines(node, {25.0 / 46, -21.0 / 46});
  SumOfCosines(node, {node.Float("alpha", 0.54F), -node.Float("beta", 0.46F)});
}
ONNX_RULE(BlackmanWindow) { SumOfCosines(node, {0.42, -0.5, 0.08}); }

}  // namespace
}  // namespace oarlock::formats::onnx
