#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

OP_TEST(fill_constant, FillsEveryElement) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {3, 67});
  test.Attr("value", 1);
  test.Expect("Out", {3, 67}, std::vector<int>(201, 1));
}

OP_TEST(fill_constant, IsA0DFloatZeroByDefault, kFloat) {
  test.Expect("Out", {}, {0});
}

OP_TEST(fill_constant, PrefersExactText, kTypes<int64_t>) {
  test.Attr("dtype", test.dtype());
  test.Attr("value", 16777216.0F);
  test.Attr("str_value", "16777217");
  test.Expect("Out", {}, {16777217});
}

OP_TEST(fill_constant, IgnoresEmptyText, kTypes<int64_t>) {
  test.Attr("dtype", test.dtype());
  test.Attr("value", 3.0F);
  test.Attr("str_value", "");
  test.Expect("Out", {}, {3});
}

OP_TEST(fill_constant, RefusesTextThatIsNoNumber, kFloat) {
  test.Attr("str_value", "1x");
  test.ExpectError("'1x' is not a number");
}

OP_TEST(fill_constant, PrefersAValueTensorOfAnyDtype, kNumberTypes) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {2});
  test.Attr("str_value", "1e300");
  test.Input("ValueTensor", {1, 1}, {7}, DataType::kFloat16);
  test.Expect("Out", {2}, {7, 7});
}

OP_TEST(fill_constant, RefusesSeveralValues, kFloat) {
  test.Input("ValueTensor", {2}, {1, 2});
  test.ExpectError("ValueTensor must have one element");
}

OP_TEST(fill_constant, PrefersAShapeTensorToAList, kFloat) {
  test.Input("ShapeTensor", {2}, {1, 2}, DataType::kInt32);
  test.Input("ShapeTensorList", {1}, {5});
  test.Expect("Out", {1, 2}, {0, 0});
}

OP_TEST(fill_constant, PrefersAListToTheAttribute, kFloat) {
  test.Attr("shape", {-1, -1});
  test.Input("ShapeTensorList", {}, {3});
  test.Input("ShapeTensorList", {1}, {0}, DataType::kInt32);
  test.Expect("Out", {3, 0}, {});
}

OP_TEST(fill_constant, RefusesANegativeSize, kFloat) {
  test.Attr("shape", {2, -1});
  test.ExpectError("dimension 1 of the shape is negative: -1");
}

OP_TEST(fill_constant, RefusesASizeThatOverflows, kFloat) {
  test.Input("ShapeTensor", {1}, {INT64_MAX});
  test.ExpectError("overflows");
}

}  // namespace
}  // namespace oarlock
