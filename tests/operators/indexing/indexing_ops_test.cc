#include <gtest/gtest.h>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/expect_stored.h"
#include "tests/operators/inference_helpers.h"

namespace oarlock {
namespace {

// [[0, 1, 2], [3, 4, 5]]
void InputMatrix(OpTest& test, const char* slot) {
  test.Input(slot, {2, 3}, {0, 1, 2, 3, 4, 5});
}

OP_TEST(gather, CountsFromTheEnd) {
  InputMatrix(test, "X");
  test.Input("Index", {2, 1}, {-1, 0});
  test.Input("Axis", {1}, {1});
  ExpectStored(test, "Out", {2, 2}, {2, 0, 5, 3});
}

OP_TEST(gather, RefusesAnIndexPastTheEnd, kFloat) {
  InputMatrix(test, "X");
  test.Input("Index", {1}, {2});
  test.ExpectError("index 2 is out of range");
}

OP_TEST(index_select, PicksRows) {
  InputMatrix(test, "X");
  test.Input("Index", {2}, {1, 0});
  ExpectStored(test, "Out", {2, 3}, {3, 4, 5, 0, 1, 2});
}

OP_TEST(gather_nd, PicksByCoordinates) {
  InputMatrix(test, "X");
  test.Input("Index", {2, 2}, {1, -1, 0, 0});
  ExpectStored(test, "Out", {2}, {5, 0});
}

OP_TEST(take_along_axis, TakesASmallerIndex) {
  InputMatrix(test, "Input");
  test.Input("Index", {1, 2}, {0, 1});
  test.Attr("Axis", 0);
  ExpectStored(test, "Result", {1, 2}, {0, 4});
}

OP_TEST(index_sample, PicksInEachRow) {
  InputMatrix(test, "X");
  test.Input("Index", {2, 1}, {0, 2});
  ExpectStored(test, "Out", {2, 1}, {0, 5});
}

OP_TEST(scatter, ReplacesARowByTheSumOfItsUpdates) {
  InputMatrix(test, "X");
  test.Input("Ids", {2}, {1, 1});
  test.Input("Updates", {2, 3}, {0, 1, 2, 0, 5, 6});
  test.Attr("overwrite", false);
  ExpectStored(test, "Out", {2, 3}, {0, 1, 2, 0, 6, 8});
}

OP_TEST(index_add, AddsToColumns) {
  InputMatrix(test, "X");
  test.Input("Index", {1}, {0});
  test.Input("AddValue", {2, 1}, {7, 1});
  test.Attr("axis", 1);
  ExpectStored(test, "Out", {2, 3}, {7, 1, 2, 4, 4, 5});
}

OP_TEST(scatter_nd_add, AddsEachUpdate) {
  InputMatrix(test, "X");
  test.Input("Index", {2, 2}, {0, 0, 0, 0});
  test.Input("Updates", {2}, {3, 4});
  ExpectStored(test, "Out", {2, 3}, {7, 1, 2, 3, 4, 5});
}

OP_TEST(put_along_axis, AveragesWithoutWhatWasThere) {
  InputMatrix(test, "Input");
  test.Input("Index", {1, 2}, {2, 2});
  test.Input("Value", {1, 2}, {0, 0});
  test.Attr("Axis", 1);
  test.Attr("Reduce", "mean");
  test.Attr("Include_self", false);
  ExpectStored(test, "Result", {2, 3}, {0, 1, 0, 3, 4, 5});
}

OP_TEST(put_along_axis, RefusesAnIndexBeforeTheStart, kFloat) {
  InputMatrix(test, "Input");
  test.Input("Index", {1, 1}, {-4});
  test.Input("Value", {}, {9});
  test.Attr("Axis", 1);
  test.ExpectError("index -4 is out of range");
}

OP_TEST(index_put, MixesAMaskAndPositions) {
  InputMatrix(test, "x");
  test.Input("indices", {2}, {0, 1}, DataType::kBool);
  test.Input("indices", {2}, {0, -1}, DataType::kInt64);
  test.Input("value", {2}, {0, 9});
  ExpectStored(test, "out", {2, 3}, {0, 1, 2, 0, 4, 9});
}

void CutColumns(OpTest& test, int start, int end, const char* steps, int step) {
  InputMatrix(test, "Input");
  test.Attr("axes", 1);
  test.Attr("starts", start);
  test.Attr("ends", end);
  test.Attr(steps, step);
}

OP_TEST(strided_slice, RunsBackThroughTheFirst) {
  CutColumns(test, 9, -1, "strides", -2);
  ExpectStored(test, "Out", {2, 2}, {2, 0, 5, 3});
}

OP_TEST(strided_slice, CanReadMinusOneAsPythonDoes, kFloat) {
  CutColumns(test, 9, -1, "strides", -2);
  test.Attr("minus_one_is_open", false);
  ExpectStored(test, "Out", {2, 0}, {});
}

OP_TEST(set_value, BroadcastsOverTheWindow) {
  CutColumns(test, 0, 3, "steps", 2);
  test.Input("ValueTensor", {2}, {8, 0});
  ExpectStored(test, "Out", {2, 3}, {8, 1, 0, 8, 4, 0});
}

OP_TEST(set_value, TakesTheListOfAnOlderProgram, kFloat) {
  CutColumns(test, -1, 0, "steps", 1);
  test.Attr("decrease_axes", 1);
  test.Attr("fp32_values", {8, 9});
  test.Attr("shape", 2);
  ExpectStored(test, "Out", {2, 3}, {0, 1, 8, 3, 4, 9});
}

OP_TEST(where_index, ListsCoordinates) {
  test.Input("Condition", {2, 2}, {0, 1, 2, 0});
  test.Expect("Out", {2, 2}, {0, 1, 1, 0});
}

OP_TEST(masked_select, BroadcastsTheMask) {
  InputMatrix(test, "X");
  test.Input("Mask", {3}, {1, 0, 1});
  ExpectStored(test, "Y", {4}, {0, 2, 3, 5});
}

OP_TEST(one_hot, ReplacesTheLastAxis) {
  test.Input("X", {2, 1}, {2, 0});
  test.Attr("depth", 3);
  test.Expect("Out", {2, 3}, {0, 0, 1, 1, 0, 0}, DataType::kFloat32);
}

OP_TEST(one_hot_v2, CanPassOverOtherClasses) {
  test.Input("X", {2}, {1, 2});
  test.Input("depth_tensor", {}, {2});
  test.Attr("allow_out_of_range", true);
  test.Expect("Out", {2, 2}, {0, 1, 0, 0}, DataType::kFloat32);
}

OP_TEST(one_hot_v2, RefusesOtherClasses) {
  test.Input("X", {1}, {2});
  test.Attr("depth", 2);
  test.ExpectError("class 2 is out of range");
}

TEST(ComputedShapes, KeepTheirNames) {
  EXPECT_EQ(
      InferredShape(
          {Dim::Named("n"), Dim::Named("m"), 3},
          {Assign("sizes", "shape64", {{"Input", {"x"}}}),
           Assign("back", "strided_slice", {{"Input", {"sizes"}}},
                  {{"axes", 0}, {"starts", -1}, {"ends", -9}, {"strides", -1}}),
           Assign("one", "fill_constant", {},
                  {{"value", 1}, {"dtype", DataType::kInt64}}),
           Assign("m", "gather", {{"X", {"back"}}, {"Index", {"one"}}}),
           {"stack", {{"X", {"m", "one", "m"}}}, {{"Y", {"shape"}}}},
           Assign("out", "fill_constant", {{"ShapeTensor", {"shape"}}})}),
      "[m, 1, m]");
}

OP_TEST(strided_slice, GoingBackFromBeforeTheStartMayTakeNothing) {
  test.Input("Input", {3}, {1, 0, 1});
  test.Attr("axes", 0);
  test.Attr("starts", -4);
  test.Attr("ends", -9);
  test.Attr("strides", -1);
  test.Attr("clamps_start", false);
  test.Expect("Out", {0}, {});
}

}  // namespace
}  // namespace oarlock
