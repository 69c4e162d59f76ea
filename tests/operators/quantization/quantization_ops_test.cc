// ONNX's node cases, which tests/python runs, have every block format.

#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(pack_codes, CodesSpanBytes) {
  test.Input("X", {2, 3}, {1, 2, 3, 31, 0, 16});
  test.Attr("radix", 32);
  test.Expect("Out", {2, 2}, {65, 12, 31, 64});
}

OP_TEST(pack_codes, FiveTernaryCodesFillAByte) {
  test.Input("X", {7, 1}, {0, 1, 2, 0, 1, 1, 2});
  test.Attr("axis", 0);
  test.Attr("radix", 3);
  test.Attr("group_size", 5);
  test.Expect("Out", {2, 1}, {102, 7});
}

OP_TEST(pack_codes, AGroupMustFitAnInt64) {
  test.Input("X", {1}, {1});
  test.Attr("radix", 2);
  test.Attr("group_size", 63);
  test.ExpectError("below 2 ^ 63");
}

OP_TEST(unpack_codes, IgnoresThePadding) {
  test.Input("X", {2, 1}, {255, 10});
  test.Input("Count", {}, {2});
  test.Attr("radix", 8);
  test.Expect("Out", {2, 2}, {7, 7, 2, 1});
}

OP_TEST(unpack_codes, NeedsTheRightNumberOfBytes) {
  test.Input("X", {1}, {255});
  test.Input("Count", {}, {3});
  test.ExpectError("do not hold exactly 3 codes");
}

OP_TEST(dequantize_packed, LowHalvesOfBytesComeFirst) {
  // The scale is 0.5, in float16.
  std::vector<int> block = {0x00, 0x38};
  std::vector<double> expected(32);
  for (int i = 0; i < 16; ++i) {
    block.push_back(i + (16 * (15 - i)));
    expected[i] = 0.5 * (i - 8);
    expected[16 + i] = 0.5 * (7 - i);
  }
  test.Input("X", {18}, block);
  test.Attr("format", "gguf:q4_0");
  test.Attr("shape", {1, 32});
  test.Expect("Out", {1, 32}, expected);
}

OP_TEST(dequantize_packed, NeedsWholeBlocks) {
  test.Input("X", {2}, {0, 0});
  test.Attr("format", "gguf:q8_0");
  test.Attr("shape", 32);
  test.ExpectError("[34]");
}

}  // namespace
}  // namespace oarlock
