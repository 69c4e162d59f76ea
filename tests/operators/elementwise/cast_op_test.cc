#include <bit>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

void CastSmallNumbers(OpTest& test, DataType to) {
  const auto x = test.Input("X", {1, 2, 2, 1}, {0, 1, 3, 12});
  test.Attr("out_dtype", to);
  test.ExpectExactly("Out", {1, 2, 2, 1},
                     to == DataType::kBool ? Values{0, 1, 1, 1} : Values(x),
                     to);
}

OP_TEST(cast, ToBool) { CastSmallNumbers(test, DataType::kBool); }
OP_TEST(cast, ToInt8) { CastSmallNumbers(test, DataType::kInt8); }
OP_TEST(cast, ToUInt8) { CastSmallNumbers(test, DataType::kUInt8); }
OP_TEST(cast, ToInt16) { CastSmallNumbers(test, DataType::kInt16); }
OP_TEST(cast, ToInt32) { CastSmallNumbers(test, DataType::kInt32); }
OP_TEST(cast, ToInt64) { CastSmallNumbers(test, DataType::kInt64); }
OP_TEST(cast, ToFloat8) { CastSmallNumbers(test, DataType::kFloat8E4M3Fn); }
OP_TEST(cast, ToFloat16) { CastSmallNumbers(test, DataType::kFloat16); }
OP_TEST(cast, ToBFloat16) { CastSmallNumbers(test, DataType::kBFloat16); }
OP_TEST(cast, ToFloat32) { CastSmallNumbers(test, DataType::kFloat32); }
OP_TEST(cast, ToFloat64) { CastSmallNumbers(test, DataType::kFloat64); }

OP_TEST(cast, ToUInt4) { CastSmallNumbers(test, DataType::kUInt4); }
OP_TEST(cast, ToUInt16) { CastSmallNumbers(test, DataType::kUInt16); }
OP_TEST(cast, ToUInt32) { CastSmallNumbers(test, DataType::kUInt32); }
OP_TEST(cast, ToUInt64) { CastSmallNumbers(test, DataType::kUInt64); }
OP_TEST(cast, ToFloat8E5M2) { CastSmallNumbers(test, DataType::kFloat8E5M2); }

OP_TEST(cast, ExtendsTheSignOfInt4, kTypes<int4>) {
  test.Input("X", {4}, {-8, -1, 0, 7});
  test.Attr("out_dtype", DataType::kFloat16);
  test.ExpectExactly("Out", {4}, {-8, -1, 0, 7}, DataType::kFloat16);
}

OP_TEST(cast, SaturatesFloatsInInt4, kTypes<float, float16>) {
  test.Input("X", {5}, {-100, -7.5, 6.5, 8, NAN});
  test.Attr("out_dtype", DataType::kInt4);
  test.ExpectExactly("Out", {5}, {-8, -7, 6, 7, 0}, DataType::kInt4);
}

OP_TEST(cast, WrapsIntegersInInt4, kTypes<int8_t>) {
  test.Input("X", {4}, {-9, 8, 15, 16});
  test.Attr("out_dtype", DataType::kInt4);
  test.ExpectExactly("Out", {4}, {7, -8, -1, 0}, DataType::kInt4);
}

OP_TEST(cast, KeepsUInt64Positive, kTypes<uint64_t>) {
  test.Input("X", {1}, {UINT64_MAX});
  test.Attr("out_dtype", DataType::kFloat32);
  test.ExpectExactly("Out", {1}, {0x1p64}, DataType::kFloat32);
}

OP_TEST(cast, RoundsBFloat16ToNearestEven, kTypes<float>) {
  test.Input("X", {4},
             {1.005, 1.00390625, 1.01171875, std::bit_cast<float>(0x7F800001)});
  test.Attr("out_dtype", DataType::kBFloat16);
  test.ExpectExactly("Out", {4}, {1.0078125, 1.0, 1.015625, kNan},
                     DataType::kBFloat16);
}

OP_TEST(cast, TruncatesAndSaturatesFloats, kFloatTypes) {
  test.Input("X", {7}, {2.75, -2.75, 300, -300, kInf, -kInf, kNan});
  test.Attr("out_dtype", DataType::kInt8);
  test.Expect("Out", {7}, {2, -2, 127, -128, 127, -128, 0}, DataType::kInt8);
}

OP_TEST(cast, SaturatesAtTheEdgeOfInt64, kWideFloatTypes) {
  test.Input("X", {2}, {0x1p63, -0x1p63});
  test.Attr("out_dtype", DataType::kInt64);
  test.Expect("Out", {2}, {INT64_MAX, INT64_MIN}, DataType::kInt64);
}

OP_TEST(cast, WrapsIntegers, kIndexTypes) {
  test.Input("X", {2}, {300, -1});
  test.Attr("out_dtype", DataType::kUInt8);
  test.Expect("Out", {2}, {44, 255}, DataType::kUInt8);
}

OP_TEST(cast, MakesAnyNonZeroTrue, kFloatTypes) {
  test.Input("X", {4}, {0.5, -0.0, kNan, 256});
  test.Attr("out_dtype", DataType::kBool);
  test.Expect("Out", {4}, {true, false, true, true}, DataType::kBool);
}

OP_TEST(cast, RefusesAnUnknownDtypeCode, kTypes<float>) {
  test.Input("X", {1}, {1});
  test.Attr("out_dtype", 23);
  test.ExpectError("dtype code 23");
}

}  // namespace
}  // namespace oarlock
