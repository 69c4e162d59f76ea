#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

void CutMatrix(OpTest& test, const std::vector<int>& axes,
               const std::vector<int64_t>& starts,
               const std::vector<int64_t>& ends) {
  test.Input("Input", {2, 3}, {1, 2, 3, 4, 5, 6});
  test.Attr("axes", axes);
  test.Attr("starts", starts);
  test.Attr("ends", ends);
}

// Elements [:, first:last, 1:, :-1] of a [2, 4, 3, 5] tensor.
std::vector<double> CutImages(OpTest& test, int first, int last) {
  const auto x = test.RandomInput("Input", {2, 4, 3, 5}, -100, 100);
  test.Attr("axes", {1, -1, 2});
  test.Attr("starts", {first, 0, 1});
  test.Attr("ends", {last, -1, 3});
  std::vector<double> out;
  for (int i = 0; i < std::ssize(x); ++i) {
    const int channel = i / 15 % 4;
    if (channel >= first && channel < last && i / 5 % 3 >= 1 && i % 5 < 4) {
      out.push_back(x[i]);
    }
  }
  return out;
}

OP_TEST(slice, CutsSeveralAxes) {
  test.ExpectExactly("Out", {2, 2, 2, 4}, CutImages(test, 1, 3));
  test.SetLoD("Input", {{0, 1, 2}});
  test.ExpectLoD("Out", {{0, 1, 2}});
}

OP_TEST(slice, RemovesTheChannelAxis, kFloat) {
  test.Attr("decrease_axis", {1});
  test.ExpectExactly("Out", {2, 2, 4}, CutImages(test, 2, 3));
}

OP_TEST(slice, ClampsBounds, kFloat) {
  CutMatrix(test, {0, 1}, {INT64_MIN, -2}, {1, INT64_MAX});
  test.Expect("Out", {1, 2}, {2, 3});
}

OP_TEST(slice, IsEmptyWhenTheEndComesFirst, kFloat) {
  CutMatrix(test, {1}, {2}, {1});
  test.Expect("Out", {2, 0}, {});
}

OP_TEST(slice, LeavesA0DTensorWithoutAnyAxis, kFloat) {
  CutMatrix(test, {0, 1}, {1, 0}, {2, 1});
  test.Attr("decrease_axis", {0, 1});
  test.Expect("Out", {}, {4});
}

OP_TEST(slice, IndexesTheLastElementFromMinusOneToZero, kFloat) {
  CutMatrix(test, {1}, {-1}, {0});
  test.Attr("decrease_axis", {1});
  test.Expect("Out", {2}, {3, 6});
}

OP_TEST(slice, PrefersTensorsToListsAndListsToAttributes, kFloat) {
  CutMatrix(test, {0, 1}, {0, 0}, {0, 0});
  test.Input("StartsTensor", {2}, {1, 1});
  test.Input("StartsTensorList", {1}, {0});
  test.Input("EndsTensorList", {}, {2}, DataType::kInt32);
  test.Input("EndsTensorList", {1}, {3});
  test.Expect("Out", {1, 2}, {5, 6});
}

OP_TEST(slice, ReadsStartsFromAListAndEndsFromATensor, kFloat) {
  CutMatrix(test, {1}, {}, {});
  test.Input("StartsTensorList", {1}, {-3});
  test.Input("EndsTensor", {1}, {-2}, DataType::kInt32);
  test.Expect("Out", {2, 1}, {1, 4});
}

OP_TEST(slice, RefusesToRemoveALongAxis, kFloat) {
  CutMatrix(test, {1}, {0}, {2});
  test.Attr("decrease_axis", {1});
  test.ExpectError("axis 1 is left with size 2");
}

OP_TEST(slice, RefusesTooFewBounds, kFloat) {
  CutMatrix(test, {0, 1}, {0, 0}, {1});
  test.ExpectError("2 axes, but 2 starts and 1 ends");
}

OP_TEST(slice, RefusesARepeatedAxis, kFloat) {
  CutMatrix(test, {1, 1}, {0, 0}, {1, 1});
  test.ExpectError("axis 1 twice");
}

OP_TEST(slice, RefusesAnAxisOutOfRange, kFloat) {
  CutMatrix(test, {2}, {0}, {1});
  test.ExpectError("no axis 2");
}

}  // namespace
}  // namespace oarlock
