#include <cmath>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void SetUpLinear(OpTest& test, const Values& x, double scale) {
  test.Input("X", {x.get().size()}, x);
  test.Input("Scale", {1}, {scale});
  test.Input("ZeroPoint", {1}, {0}, DataType::kInt32);
  test.Attr("quant_axis", -1);
}

OP_TEST(quantize_linear, RoundsTiesToEven) {
  SetUpLinear(test, {0.5, -0.5, 0.25, 2, -2}, 1);
  test.Attr("qmax", 5);
  test.Expect("Y", {5}, {2, -2, 1, 5, -6});
}

OP_TEST(quantize_linear, RoundsTiesAwayFromZero) {
  SetUpLinear(test, {0.5, -0.5, 0.25, 2, -2}, 1);
  test.Attr("qmax", 5);
  test.Attr("round_type", 1);
  test.Expect("Y", {5}, {3, -3, 1, 5, -5});
}

// Between 16 and 32, float8_e4m3fn has the even numbers.
OP_TEST(quantize_linear, RoundsToFloat8) {
  SetUpLinear(test, {18.5, -21.5, 512}, 448);
  test.Attr("qmax", 448);
  test.Expect("Y", {3}, {18, -22, 448});
}

OP_TEST(quantize_linear, MayOnlyObserve) {
  SetUpLinear(test, {0.25, 9}, 1);
  test.Attr("only_observer", true);
  test.Expect("Y", {2}, {0.25, 9});
}

OP_TEST(quantize_linear, RefusesAnInfiniteScale) {
  SetUpLinear(test, {1}, HUGE_VAL);
  test.ExpectError("a scale must be finite and not negative");
}

OP_TEST(dequantize_linear, ScalesEachColumnOfBytes) {
  test.Input("X", {2, 2}, {1, 2, -128, 127}, DataType::kInt8);
  test.Input("Scale", {2}, {127, 63.5});
  test.Input("ZeroPoint", {2}, {0, 0}, DataType::kInt32);
  test.Attr("quant_axis", 1);
  test.Expect("Y", {2, 2}, {1, 1, -128, 63.5});
}

OP_TEST(dequantize_linear, RefusesANegativeScale) {
  SetUpLinear(test, {1}, -1);
  test.ExpectError("a scale must be finite and not negative");
}

OP_TEST(dequantize_linear, RefusesTooFewScales) {
  SetUpLinear(test, {1, 2, 3}, 1);
  test.Attr("quant_axis", 0);
  test.ExpectError("takes 3 scales, but there are 1");
}

OP_TEST(dequantize_linear, RefusesAMissingAxis) {
  SetUpLinear(test, {1}, 1);
  test.Attr("quant_axis", 1);
  test.ExpectError("has no axis 1");
}

// With 3 bits, the integers run from -3 to 3.
void SetUpThreeBits(OpTest& test) {
  test.Input("X", {2, 2}, {1.25, -6, 0.75, 3.5});
  test.Attr("bit_length", 3);
}

OP_TEST(fake_quantize_abs_max, ScalesByTheLargest) {
  SetUpThreeBits(test);
  test.Expect("Out", {2, 2}, {1, -3, 0, 2});
  test.Expect("OutScale", {1}, {6});
}

OP_TEST(fake_quantize_abs_max, KeepsZeros) {
  test.Input("X", {2}, {0, 0});
  test.Expect("Out", {2}, {0, 0});
}

OP_TEST(fake_quantize_dequantize_abs_max, RoundsToSteps) {
  SetUpThreeBits(test);
  test.Expect("Out", {2, 2}, {2, -6, 0, 4});
}

OP_TEST(fake_channel_wise_quantize_abs_max, ScalesEachRow) {
  SetUpThreeBits(test);
  test.Expect("Out", {2, 2}, {1, -3, 1, 3});
  test.Expect("OutScale", {2}, {6, 3.5});
}

OP_TEST(fake_channel_wise_quantize_dequantize_abs_max, RoundsEachColumn) {
  SetUpThreeBits(test);
  test.Attr("quant_axis", 1);
  test.Expect("Out", {2, 2}, {1.25, -6, 2.5 / 3, 4});
  test.Expect("OutScale", {2}, {1.25, 6});
}

// The next average is (6 / 2 + 6) / (4 / 2 + 1).
void SetUpMovingAverage(OpTest& test) {
  test.Input("InAccum", {1}, {6});
  test.Input("InState", {1}, {4});
  test.Attr("moving_rate", 0.5);
  test.Expect("OutAccum", {1}, {9});
  test.Expect("OutState", {1}, {3});
  test.Expect("OutScale", {1}, {3});
}

OP_TEST(fake_quantize_moving_average_abs_max, Learns) {
  SetUpThreeBits(test);
  SetUpMovingAverage(test);
  test.Input("InScale", {1}, {9});
  test.Expect("Out", {2, 2}, {1, -3, 1, 3});
}

OP_TEST(fake_quantize_moving_average_abs_max, NeedsAStateToLearn) {
  SetUpThreeBits(test);
  test.Input("InScale", {1}, {9});
  test.ExpectError("it needs InAccum and InState");
}

OP_TEST(fake_quantize_dequantize_moving_average_abs_max, KeepsItsScaleInATest) {
  SetUpThreeBits(test);
  test.Input("InScale", {1}, {9});
  test.Attr("is_test", true);
  test.Expect("Out", {2, 2}, {0, -6, 0, 3});
}

OP_TEST(moving_average_abs_max_scale, OnlyObserves) {
  test.Input("X", {2}, {1.25, -6});
  SetUpMovingAverage(test);
  test.Expect("Out", {2}, {1.25, -6});
}

void SetUpScaleWindow(OpTest& test, int step) {
  SetUpThreeBits(test);
  test.Input("InScale", {1}, {12});
  test.Input("InScales", {3}, {12, 9, 1});
  test.Input("Iter", {1}, {step}, DataType::kInt64);
  test.Attr("window_size", 3);
}

OP_TEST(fake_quantize_range_abs_max, KeepsTheGreatestInTheWindow) {
  SetUpScaleWindow(test, 4);
  test.Expect("OutScale", {1}, {12});
  test.Expect("OutScales", {3}, {12, 6, 1});
}

OP_TEST(fake_quantize_range_abs_max, ForgetsWhatLeavesTheWindow) {
  SetUpScaleWindow(test, 3);
  test.Expect("OutScale", {1}, {9});
  test.Expect("Out", {2, 2}, {0, -2, 0, 1});
}

OP_TEST(fake_dequantize_max_abs, Scales) {
  test.Input("X", {2}, {3, -8});
  test.Input("Scale", {1}, {2});
  test.Attr("max_range", 8);
  test.Expect("Out", {2}, {0.75, -2});
}

OP_TEST(fake_dequantize_max_abs, RefusesANanScale) {
  test.Input("X", {1}, {3});
  test.Input("Scale", {1}, {std::nan("")});
  test.Attr("max_range", 8);
  test.ExpectError("a scale must be finite and not negative");
}

OP_TEST(fake_channel_wise_dequantize_max_abs, ScalesEachRowOfWeights) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Scales", {2}, {127, 254});
  test.Expect("Out", {2, 2}, {1, 2, 6, 8});
}

OP_TEST(fake_channel_wise_dequantize_max_abs, ScalesEachColumnOfSums) {
  test.Input("X", {2, 2}, {1, 2, 3, 4});
  test.Input("Scales", {2}, {7, 14});
  test.Input("Scales", {1}, {1.5});
  test.Attr("quant_bits", {4, 3});
  test.Expect("Out", {2, 2}, {0.5, 2, 1.5, 4});
}

}  // namespace
}  // namespace oarlock
