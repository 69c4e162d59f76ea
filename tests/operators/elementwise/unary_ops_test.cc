#include <algorithm>
#include <cmath>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/unary_checks.h"

namespace oarlock {
namespace {

OP_TEST(exp, MatchesReference) {
  CheckUnary(test, [](double x) { return std::exp(x); });
}

OP_TEST(exp, OverflowsAndUnderflows) {
  CheckSpecialValues(test, {kNan, kInf, -kInf, 1024, -1024, 88},
                     {kNan, kInf, 0, kInf, 0, std::exp(88.0)});
}

OP_TEST(sqrt, MatchesReference) {
  CheckUnary(test, [](double x) { return std::sqrt(x); }, 0, 100);
}

OP_TEST(scale, MultipliesThenAdds) {
  test.Attr("scale", 3);
  test.Attr("bias", 2);
  CheckUnary(test, [](double x) { return (3 * x) + 2; });
}

OP_TEST(scale, AddsThenMultipliesByATensor) {
  test.Input("ScaleTensor", {1}, {4}, DataType::kFloat32);
  test.Attr("scale", 3);
  test.Attr("bias", 2);
  test.Attr("bias_after_scale", false);
  CheckUnary(test, [](double x) { return 4 * (x + 2); });
}

OP_TEST(scale, KeepsLargeIntegersExact, kTypes<int64_t>) {
  test.Input("X", {1}, {9007199254740993});
  test.Expect("Out", {1}, {9007199254740993});
}

OP_TEST(scale, RefusesSeveralFactors, kTypes<float>) {
  test.Input("X", {1}, {1});
  test.Input("ScaleTensor", {2}, {1, 2});
  test.ExpectError("ScaleTensor must have one element");
}

OP_TEST(clip, TakesBoundsFromAttributesAndTensors) {
  test.Attr("min", -2);
  test.Attr("max", 1);
  test.Input("Max", {}, {3});
  CheckUnary(test, [](double x) { return std::clamp(x, -2.0, 3.0); });
}

OP_TEST(clip, IsUnboundedByDefault) {
  CheckUnary(test, [](double x) { return x; });
}

OP_TEST(clip, RefusesCrossedBounds, kTypes<float>) {
  test.Input("X", {1}, {1});
  test.Attr("min", 2);
  test.Attr("max", 1);
  test.ExpectError("min 2.0 is above max 1.0");
}

}  // namespace
}  // namespace oarlock
