#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

OP_TEST(fill_any_like, InheritsTheDtype) {
  test.RandomInput("X", {3, 67});
  test.Attr("value", 1);
  test.Expect("Out", {3, 67}, std::vector<int>(201, 1));
}

// For bool, too, whose code is 0.
OP_TEST(fill_any_like, TakesAnotherDtype) {
  test.Input("X", {2}, {5, 6}, DataType::kInt64);
  test.Attr("dtype", test.dtype());
  test.Attr("value", 1);
  test.Expect("Out", {2}, {1, 1});
}

OP_TEST(fill_any_like, TakesFloat8AsInput, kFloat) {
  test.Input("X", {2}, {1, 2}, DataType::kFloat8E4M3Fn);
  test.Attr("dtype", test.dtype());
  test.Attr("value", 1.5);
  test.Expect("Out", {2}, {1.5, 1.5});
}

OP_TEST(fill_any_like, FillsA0DTensorWithZero) {
  test.Input("X", {}, {1});
  test.ExpectExactly("Out", {}, {0});
}

OP_TEST(fill_any_like, KeepsAZeroSize) {
  test.Input("X", {2, 0}, {});
  test.Expect("Out", {2, 0}, {});
}

OP_TEST(fill_any_like, SharesTheLoD, kFloat) {
  test.RandomInput("X", {3, 1});
  test.SetLoD("X", {{0, 1, 3}});
  test.Expect("Out", {3, 1}, {0, 0, 0});
  test.ExpectLoD("Out", {{0, 1, 3}});
}

OP_TEST(fill_any_like, RefusesAValueEvenForNoElements, kTypes<uint8_t>) {
  test.Input("X", {0}, {});
  test.Attr("value", 300);
  test.ExpectError("300 does not fit in uint8");
}

OP_TEST(fill_any_like, RefusesAnUnknownDtypeCode, kFloat) {
  test.Input("X", {1}, {0});
  test.Attr("dtype", 99);
  test.ExpectError("99");
}

OP_TEST(fill_zeros_like, KeepsShapeDtypeAndLoD) {
  test.RandomInput("X", {2, 2});
  test.SetLoD("X", {{0, 2}});
  test.ExpectExactly("Out", {2, 2}, {0, 0, 0, 0});
  test.ExpectLoD("Out", {{0, 2}});
}

OP_TEST(fill_constant_batch_size_like, TakesOneSizeFromTheInput) {
  test.RandomInput("Input", {5, 3});
  test.Attr("shape", {2, -1});
  test.Attr("input_dim_idx", 1);
  test.Attr("output_dim_idx", 1);
  test.Attr("dtype", test.dtype());
  test.Attr("value", 1);
  test.Expect("Out", {2, 3}, {1, 1, 1, 1, 1, 1});
}

OP_TEST(fill_constant_batch_size_like, CountsSequences, kFloat) {
  test.RandomInput("Input", {5, 3});
  test.SetLoD("Input", {{0, 1, 5}});
  test.Attr("shape", {-1, 1});
  test.Expect("Out", {2, 1}, {0, 0});
}

OP_TEST(fill_constant_batch_size_like, RefusesAMissingAxis, kFloat) {
  test.RandomInput("Input", {5});
  test.Attr("shape", {-1});
  test.Attr("input_dim_idx", 1);
  test.ExpectError("axis 1");
}

OP_TEST(constant_of_shape, TakesTheShapeFromValues) {
  test.Input("Shape", {2}, {2, 1});
  test.Attr("dtype", test.dtype());
  test.Attr("value", 1);
  test.Expect("Out", {2, 1}, {1, 1});
}

OP_TEST(constant_of_shape, IsFloatZerosByDefault, kFloat) {
  test.Input("Shape", {1}, {2});
  test.ExpectExactly("Out", {2}, {0, 0});
}

OP_TEST(constant_of_shape, KeepsAZeroSize, kFloat) {
  test.Input("Shape", {2}, {3, 0});
  test.Expect("Out", {3, 0}, {});
}

OP_TEST(constant_of_shape, MakesA0DTensorOfAnEmptyShape, kFloat) {
  test.Input("Shape", {0}, {});
  test.Expect("Out", {}, {0});
}

OP_TEST(constant_of_shape, RefusesANegativeSize, kFloat) {
  test.Input("Shape", {2}, {3, -1});
  test.ExpectError("dimension 1 of the shape is negative: -1");
}

OP_TEST(constant_of_shape, RefusesAnInt32Shape, kFloat) {
  test.Input("Shape", {1}, {2}, DataType::kInt32);
  test.ExpectError("int64");
}

OP_TEST(constant_of_shape, RefusesASecondInput, kFloat) {
  test.Input("Shape", {1}, {2});
  test.Input("Shape", {1}, {2});
  test.ExpectError("Shape");
}

OP_TEST(eye, IsSquareByDefault) {
  test.Attr("dtype", test.dtype());
  test.Attr("num_rows", 2);
  test.ExpectExactly("Out", {2, 2}, {1, 0, 0, 1});
}

OP_TEST(eye, MayBeWide, kFloat) {
  test.Attr("num_rows", 2);
  test.Attr("num_columns", 3);
  test.Expect("Out", {2, 3}, {1, 0, 0, 0, 1, 0});
}

OP_TEST(eye, MayBeTall, kFloat) {
  test.Attr("num_rows", 4);
  test.Attr("num_columns", 2);
  test.Expect("Out", {4, 2}, {1, 0, 0, 1, 0, 0, 0, 0});
}

OP_TEST(eye, MayBeEmpty, kFloat) {
  test.Attr("num_rows", 3);
  test.Attr("num_columns", 0);
  test.Expect("Out", {3, 0}, {});
}

OP_TEST(assign_value, ConvertsItsList) {
  test.Attr("dtype", test.dtype());
  test.Attr("shape", {1, 3});
  test.Attr("int32_values", {1, 0, 1});
  test.ExpectExactly("Out", {1, 3}, {1, 0, 1});
}

OP_TEST(assign_value, RefusesTheWrongCount, kFloat) {
  test.Attr("shape", {3});
  test.Attr("fp32_values", {1.0F, 2.0F});
  test.ExpectError("holds 3 values, but 2 were given");
}

OP_TEST(assign_value, RefusesTwoLists, kFloat) {
  test.Attr("shape", {1});
  test.Attr("int32_values", {1});
  test.Attr("fp32_values", {1.0F});
  test.ExpectError("both int32_values and fp32_values");
}

}  // namespace
}  // namespace oarlock
