// Powers of two as scales make the float32 program exact, so the integer one
// must give the same bits.

#include <string>

#include "absl/strings/str_cat.h"
#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// Statements that take float `x` to `name`, and through bytes back to `name`f.
std::string ThroughBytes(const std::string& name, const std::string& x,
                         double scale, int zero,
                         const std::string& dtype = "uint8") {
  const std::string grid =
      absl::StrCat(", Scale=", name, "s, ZeroPoint=", name, "z");
  return absl::StrCat("const ", name, "s: float32[] = ", scale, "\nconst ",
                      name, "z: float32[] = ", zero, "\n", name,
                      " = affine_quantize(X=", x, grid, ", dtype=", dtype,
                      ")\n", name, "f = affine_dequantize(X=", name, grid,
                      ")\n");
}

// All inputs but x become constants.
void ExpectSteps(const std::string& text,
                 const std::vector<std::string>& expected) {
  Program program = ParseProgram(text);
  const Scope feeds = RandomFeeds(program);
  MakeConstants(feeds, &program);
  const Scope x = {{"x", *feeds.FindVar("x")}};
  const CompiledProgram optimized = Executor().Compile(program);
  std::vector<std::string> steps;
  for (const auto& step : optimized.steps()) {
    if (!step.type.starts_with('@')) steps.push_back(step.type);
  }
  EXPECT_EQ(steps, expected);
  EXPECT_TRUE(Agree(optimized.Run(x),
                    Executor({.optimize = false}).Run(program, x), 0));
}

const std::string kByteImage = "input x: float32[2, 8, 6, 6]\n" +
                               ThroughBytes("a", "x", 0.015625, -9, "int8");
const std::string kConv = kByteImage + "input w: float32[8, 8, 3, 3]\n" +
                          ThroughBytes("q", "w", 0.03125, 3, "int8") +
                          "c = conv2d(Input=af, Filter=qf, paddings=[1, 1])\n";

TEST(Quantization, ALayerTakesItsClampTableAndResidual) {
  ExpectSteps(kConv + "r = relu6(X=c)\n" + ThroughBytes("d", "r", 0.0625, 30) +
                  "e = sigmoid(X=df)\n" + ThroughBytes("g", "e", 0.0078125, 0) +
                  "h = elementwise_mul(X=df, Y=gf)\n" +
                  ThroughBytes("m", "h", 0.03125, 5) +
                  "j = elementwise_add(X=af, Y=mf)\n" +
                  ThroughBytes("y", "j", 0.0625, 77) + "output y",
              {"affine_quantize", "quantized_conv2d"});
}

TEST(Quantization, AResultWithTwoReadersIsStored) {
  ExpectSteps(kConv + ThroughBytes("d", "c", 0.0625, 130) + "e = tanh(X=df)\n" +
                  ThroughBytes("y", "e", 0.015625, 100) + "output d, y",
              {"affine_quantize", "quantized_conv2d", "lookup_bytes"});
}

TEST(Quantization, AFloatResultTakesTheFloatEpilogue) {
  ExpectSteps(kConv + "s = elementwise_add(X=c, Y=x)\ny = relu(X=s)\noutput y",
              {"affine_quantize", "quantized_conv2d"});
}

TEST(Quantization, DataMovesAsBytes) {
  ExpectSteps(
      kByteImage + R"(
      p = pool2d(X=af, pooling_type="max", ksize=[2, 2], strides=[2, 2])
      u, v = split(X=p, axis=1, num=2)
      t = transpose2(X=v, axis=[0, 1, 3, 2])
      k = concat(X=[t, u], axis=1)
      )" + ThroughBytes("y", "k", 0.015625, 119) +
          "output y",
      {"affine_quantize", "quantized_pool2d", "split", "transpose2", "concat"});
}

TEST(Quantization, ChannelsAreScaledAndAveragedAsBytes) {
  ExpectSteps("input x: float32[2, 3, 4, 4]\n" +
                  ThroughBytes("a", "x", 0.015625, 100) + R"(
      const k: float32[3, 1, 1] = [0.5, -2, 3]
      b = elementwise_mul(X=af, Y=k)
      )" + ThroughBytes("c", "b", 0.03125, 121) +
                  "m = reduce_mean(X=cf, dim=[-1, 2], keep_dim=true)\n" +
                  ThroughBytes("y", "m", 0.0078125, 127) + "output y",
              {"affine_quantize", "quantized_conv2d", "quantized_pool2d"});
}

TEST(Quantization, WeightsMayBeQuantizedTwice) {
  ExpectSteps(kByteImage + "input w: float32[16, 8, 3, 3]\n" +
                  ThroughBytes("p", "w", 0.015625, 0, "int8") +
                  ThroughBytes("q", "pf", 0.03125, 0, "int8") +
                  "y = conv2d(Input=af, Filter=qf)\noutput y",
              {"affine_quantize", "quantized_conv2d"});
}

TEST(Quantization, ANegativeScaleKeepsAMaximumInFloats) {
  ExpectSteps(
      "input x: float32[1, 2, 4, 4]\n" +
          ThroughBytes("a", "x", -0.015625, 128) +
          "y = pool2d(X=af, pooling_type=\"max\", ksize=[2, 2])\noutput y",
      {"elementwise_chain", "pool2d"});
}

TEST(Quantization, ChannelScalesFollowATransposeOfTheWeights) {
  ExpectSteps(
      "input x: float32[5, 3]\n" + ThroughBytes("a", "x", 0.015625, 128) + R"(
      const w: int8[2, 3] = [1, -2, 3, 127, -128, 6]
      const s: float32[2, 1] = [0.5, 0.25]
      const z: float32[2, 1] = [1, -1]
      f = affine_dequantize(X=w, Scale=s, ZeroPoint=z)
      t = transpose2(X=f, axis=[1, 0])
      y = matmul_v2(X=af, Y=t)
      output y)",
      {"affine_quantize", "quantized_matmul"});
}

TEST(Quantization, ScalesAlongTheSumKeepAMatmulInFloats) {
  ExpectSteps(
      "input x: float32[5, 2]\n" + ThroughBytes("a", "x", 0.015625, 128) + R"(
      const w: int8[2, 2] = [1, -2, 3, 127]
      const s: float32[2, 1] = [0.5, 0.25]
      const z: float32[] = 0
      f = affine_dequantize(X=w, Scale=s, ZeroPoint=z)
      y = matmul_v2(X=af, Y=f)
      output y)",
      {"elementwise_chain", "matmul_v2"});
}

}  // namespace
}  // namespace oarlock
