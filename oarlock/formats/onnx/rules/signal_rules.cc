// Windows, Fourier transforms and the mel scale.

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

ONNX_RULE(DFT) {
  node.Set(Apply("dft",
                 {{"X", node.In(0)},
                  {"Length", node.Optional(1)},
                  {"AxisTensor", node.Optional(2)}},
                 {{"axis", node.opset() < 20 ? node.Int("axis", 1) : -2},
                  {"inverse", node.Flag("inverse")},
                  {"onesided", node.Flag("onesided")}}));
}

ONNX_RULE(STFT) {
  const bool is_onesided = node.Flag("onesided", true);
  Expr signal = Widened(node.In(0));
  // PyTorch leaves out the last axis of a real signal.
  if (signal.dims().size() == 2) signal = Unsqueeze(signal, 2);
  const auto size = [&](size_t input) {
    return CastTo(Reshape(node.In(input), {1}), DataType::kInt64);
  };
  const Expr window = Widened(node.Optional(2));
  const Expr total = SizeAlong(WithRank(signal, 3), 1);
  Expr length = window ? SizeAlong(window, 0) : total;
  if (node.Optional(3)) length = size(3);
  const Expr frames =
      Apply("elementwise_floordiv", total - length, size(1)) + 1;
  Expr framed = Gather(
      signal, Unsqueeze(CountTo(frames) * size(1), 1) + CountTo(length), 1);
  if (window) framed = framed * Unsqueeze(window, 1);
  node.Set(CastTo(Apply("dft", framed, {{"onesided", is_onesided}}),
                  node.In(0).dtype()));
}

// Triangles, each of which peaks where the one before it ends.
ONNX_RULE(MelWeightMatrix) {
  const DataType dtype = node.Dtype("output_datatype", DataType::kFloat32);
  const auto real = [](const Expr& x) { return CastTo(x, DataType::kFloat64); };
  const auto mel = [&](size_t input) {
    return Apply("log1p", real(node.In(input)) / 700);
  };
  const Expr points = CastTo(node.In(0), DataType::kInt64) + 2;
  const Expr hertz =
      Apply("expm1", mel(3) + (real(CountTo(points)) * (mel(4) - mel(3)) /
                               real(points))) *
      700;
  const Expr length = real(node.In(1));
  const Expr corners = Apply("floor", hertz * (length + 1) / real(node.In(2)));
  const Expr bins = Unsqueeze(
      real(CountTo(CastTo(Apply("floor", length / 2) + 1, DataType::kInt64))),
      1);
  const Expr peaks = Slice(corners, 0, 1, -1);
  const auto side = [&](const Expr& foot) {
    const Expr share = (bins - foot) / (peaks - foot);
    const Expr zero = NumberLike(share, 0);
    return Choose(Apply("logical_and", Apply("greater_than", share, zero),
                        Apply("less_than", share, NumberLike(share, 1))),
                  share, zero);
  };
  node.Set(CastTo(side(Slice(corners, 0, 0, -2)) +
                      real(Apply("equal", bins, peaks)) +
                      side(Slice(corners, 0, 2)),
                  dtype));
}

}  // namespace
}  // namespace oarlock::formats::onnx
