#include <string>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

void ExpectLowered(const std::string& before, const std::string& after) {
  ExpectRewrite({"lower_paddle_quantization", "remove_dead_code"}, before,
                after);
}

// The scale is 127 / 128, so a step is 1 / 128.
const std::string kPaddleScales = R"(
    input x: float32[2, 2]
    const s: float32[1] = [0.9921875]
    const z: int32[1] = [0]
    )";

TEST(LowerPaddleQuantization, ALinearPairGoesThroughBytes) {
  ExpectLowered(kPaddleScales + R"(
      q = quantize_linear(X=x, Scale=s, ZeroPoint=z, quant_axis=-1)
      y = dequantize_linear(X=q, Scale=s, ZeroPoint=z, quant_axis=-1)
      output y)",
                R"(
      const x@Scale: float32[] = 0.0078125
      const x@ZeroPoint: float32[] = 0.0
      const "x@int8@Scale'": float32[] = 0.0078125
      const "x@int8@ZeroPoint'": float32[] = 0.0
      x@int8 = affine_quantize(X=x, Scale=x@Scale, ZeroPoint=x@ZeroPoint, dtype=int8, min=-128, max=127)
      y = affine_dequantize(X=x@int8, Scale="x@int8@Scale'", ZeroPoint="x@int8@ZeroPoint'")
      output y)");
}

TEST(LowerPaddleQuantization, FakeQuantizedWeightsBecomeBytes) {
  ExpectLowered(R"(
      input x: float32[2, 2]
      const w: float32[2, 2] = [[3, -1.5], [1.25, 0.375]]
      f = fake_channel_wise_quantize_dequantize_abs_max(X=w, quant_axis=1, bit_length=3)
      y = matmul_v2(X=x, Y=f)
      output y)",
                R"(
      const w@int8: int8[2, 2] = [[3, -3], [1, 1]]
      const w@int8@Scale: float32[2] = [1.0, 0.5]
      const w@int8@ZeroPoint: float32[] = 0.0
      f = affine_dequantize(X=w@int8, Scale=w@int8@Scale, ZeroPoint=w@int8@ZeroPoint)
      y = matmul_v2(X=x, Y=f)
      output y)");
}

TEST(LowerPaddleQuantization, AFrozenLayersScaleMovesToItsWeights) {
  ExpectLowered(kPaddleScales + R"(
      const w: float32[2, 2] = [[127, -5], [3, 100]]
      const t: float32[2] = [127, 254]
      q = fake_quantize_moving_average_abs_max(X=x, InScale=s, is_test=true, round_type=0)
      p = matmul_v2(X=q, Y=w)
      y = fake_channel_wise_dequantize_max_abs(X=p, Scales=[t, s], quant_bits=[8, 8])
      output y)",
                R"(
      const x@Scale: float32[] = 0.0078125
      const x@ZeroPoint: float32[] = 0.0
      const x@int8@Scale: float32[] = 1.0
      const x@int8@ZeroPoint: float32[] = 0.0
      const w@int8: int8[2, 2] = [[127, -5], [3, 100]]
      const w@int8@Scale: float32[2] = [0.0078125, 0.015625]
      const w@int8@ZeroPoint: float32[] = 0.0
      x@int8 = affine_quantize(X=x, Scale=x@Scale, ZeroPoint=x@ZeroPoint, dtype=int8, min=-128, max=127)
      q = affine_dequantize(X=x@int8, Scale=x@int8@Scale, ZeroPoint=x@int8@ZeroPoint)
      "w'" = affine_dequantize(X=w@int8, Scale=w@int8@Scale, ZeroPoint=w@int8@ZeroPoint)
      y = matmul_v2(X=q, Y="w'")
      output y)");
}

TEST(LowerPaddleQuantization, AnObserverIsACopy) {
  ExpectLowered(kPaddleScales + R"(
      y = quantize_linear(X=x, Scale=s, ZeroPoint=z, quant_axis=-1, only_observer=true)
      output y)",
                R"(y = assign(X=x)
      output y)");
}

TEST(LowerPaddleQuantization, LeavesWideIntegersAndScalesOfTheRun) {
  ExpectNoRewrite("lower_paddle_quantization", kPaddleScales + R"(
      a = quantize_linear(X=x, Scale=s, ZeroPoint=z, quant_axis=-1, bit_length=16)
      b = fake_quantize_dequantize_abs_max(X=x)
      output a, b)");
}

TEST(LowerPaddleQuantization, ABadScaleIsAnErrorBeforeAnyRun) {
  for (const std::string scale : {"-1", "nan", "inf"}) {
    const Program program =
        ParseProgram(kPaddleScales + "const bad: float32[1] = [" + scale + R"(]
        y = quantize_linear(X=x, Scale=bad, ZeroPoint=z, quant_axis=-1)
        output y)");
    for (const bool optimize : {false, true}) {
      EXPECT_THAT(
          ErrorOf([&] { Executor({.optimize = optimize}).Compile(program); }),
          HasSubstr("a scale must be finite and not negative"));
    }
  }
}

}  // namespace
}  // namespace oarlock
