// The operators that keep the elements and change only the shape.

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"

namespace oarlock {
namespace {

void ExpectNewShape(OpTest& test, const DDim& from, const DDim& to) {
  test.ExpectExactly("Out", to, test.RandomInput("X", from, -100, 100));
}

void ExpectRefusal(OpTest& test, const DDim& from, std::string_view text) {
  test.RandomInput("X", from);
  test.ExpectError(text);
}

OP_TEST(assign, CopiesElementsAndLoD) {
  ExpectNewShape(test, {3, 2, 4, 5}, {3, 2, 4, 5});
  test.SetLoD("X", {{0, 1, 3}});
  test.ExpectLoD("Out", {{0, 1, 3}});
}

OP_TEST(reshape, CopiesZerosAndInfersMinusOne) {
  test.Attr("shape", {-1, 0, 2});
  ExpectNewShape(test, {2, 3, 2, 4}, {8, 3, 2});
  test.SetLoD("X", {{0, 2}});
  test.ExpectLoD("Out", {});
}

OP_TEST(reshape2, GivesXShapeAndKeepsTheLoDOfWholeRows) {
  test.Attr("shape", {0, -1});
  ExpectNewShape(test, {2, 3, 4}, {2, 12});
  test.SetLoD("X", {{0, 1, 2}});
  test.ExpectLoD("Out", {{0, 1, 2}});
  test.Expect("XShape", {0, 2, 3, 4}, {});
}

OP_TEST(reshape2, PrefersATensorToTheAttribute, kFloat) {
  test.Attr("shape", {-1, -1, -1});
  test.Input("Shape", {3}, {0, -1, 2}, DataType::kInt32);
  ExpectNewShape(test, {2, 12}, {2, 6, 2});
}

OP_TEST(reshape2, PrefersAListToATensor, kFloat) {
  test.Input("Shape", {1}, {24});
  test.Input("ShapeTensor", {}, {-1}, DataType::kInt32);
  test.Input("ShapeTensor", {1}, {8}, DataType::kInt64);
  ExpectNewShape(test, {2, 12}, {3, 8});
}

OP_TEST(reshape2, MakesA0DTensor, kFloat) { ExpectNewShape(test, {1, 1}, {}); }

OP_TEST(reshape2, ReshapesAnEmptyTensor, kFloat) {
  test.Attr("shape", {-1, 5, 2});
  ExpectNewShape(test, {0, 3}, {0, 5, 2});
}

OP_TEST(reshape2, RefusesAnotherCount, kFloat) {
  test.Attr("shape", {4, 2});
  ExpectRefusal(test, {2, 3}, "cannot become [4, 2]");
}

OP_TEST(reshape2, RefusesAMinusOneThatDoesNotDivide, kFloat) {
  test.Attr("shape", {4, -1});
  ExpectRefusal(test, {2, 3}, "cannot become [4, -1]");
}

OP_TEST(reshape2, RefusesAMinusOneThatCouldBeAnything, kFloat) {
  test.Attr("shape", {0, -1});
  ExpectRefusal(test, {0, 3}, "cannot become [0, -1]");
}

OP_TEST(reshape2, RefusesTwoMinusOnes, kFloat) {
  test.Input("Shape", {2}, {-1, -1});
  ExpectRefusal(test, {2, 3}, "only one may be negative");
}

OP_TEST(reshape2, RefusesSizesThatOverflow, kFloat) {
  test.Attr("shape", {INT64_MAX, 4, -1});
  ExpectRefusal(test, {4}, "overflows");
}

OP_TEST(reshape2, RefusesTooManyDimensions, kFloat) {
  test.Attr("shape", std::vector<int>(10, 1));
  ExpectRefusal(test, {1}, "at most 9 dimensions");
}

OP_TEST(reshape2, RefusesSeveralSizesInOneListItem, kFloat) {
  test.Input("ShapeTensor", {2}, {2, 3});
  ExpectRefusal(test, {6}, "ShapeTensor must have one element");
}

OP_TEST(flatten, KeepsTheFirstAxisByDefault) {
  ExpectNewShape(test, {2, 3, 2, 4}, {2, 24});
}

OP_TEST(flatten2, MakesOneRowAtAxis0) {
  test.Attr("axis", 0);
  ExpectNewShape(test, {2, 3}, {1, 6});
  test.Expect("XShape", {0, 2, 3}, {});
}

OP_TEST(flatten2, MakesOneColumnAtTheRank, kFloat) {
  test.Attr("axis", 2);
  ExpectNewShape(test, {2, 3}, {6, 1});
}

OP_TEST(flatten2, RefusesAnAxisPastTheRank, kFloat) {
  test.Attr("axis", 3);
  ExpectRefusal(test, {2, 3}, "axis is 3");
}

OP_TEST(flatten_contiguous_range, MergesTheMiddle) {
  test.Attr("stop_axis", -2);
  ExpectNewShape(test, {2, 3, 4, 5}, {2, 12, 5});
}

OP_TEST(flatten_contiguous_range, GivesA0DTensorAnAxis, kFloat) {
  test.Attr("start_axis", 0);
  test.Attr("stop_axis", -1);
  ExpectNewShape(test, {}, {1});
}

OP_TEST(flatten_contiguous_range, RefusesABackwardRange, kFloat) {
  test.Attr("stop_axis", 0);
  ExpectRefusal(test, {2, 3}, "start_axis 1 is after stop_axis 0");
}

OP_TEST(squeeze2, RemovesEveryOneByDefault) {
  ExpectNewShape(test, {1, 3, 1, 2}, {3, 2});
}

OP_TEST(squeeze2, KeepsAListedAxisOfAnotherSize, kFloat) {
  test.Attr("axes", {1, -2});
  ExpectNewShape(test, {1, 3, 1, 2}, {1, 3, 2});
}

OP_TEST(squeeze2, RefusesAnAxisListedTwice, kFloat) {
  test.Attr("axes", {0, -2});
  ExpectRefusal(test, {1, 3}, "axis 0 twice");
}

OP_TEST(unsqueeze2, InsertsOneAxisAfterAnother) {
  test.Attr("axes", {2, 0, -1});
  ExpectNewShape(test, {2, 3}, {1, 2, 3, 1, 1});
}

OP_TEST(unsqueeze2, ReadsAxesFromATensor, kFloat) {
  test.Input("AxesTensor", {2}, {1, 1});
  ExpectNewShape(test, {2, 3}, {2, 1, 1, 3});
}

OP_TEST(unsqueeze2, ReadsAxesFromAList, kFloat) {
  test.Input("AxesTensorList", {1}, {-1});
  ExpectNewShape(test, {}, {1});
}

OP_TEST(unsqueeze2, RefusesAnAxisOutOfRange, kFloat) {
  test.Attr("axes", {INT64_MIN});
  ExpectRefusal(test, {2}, "no axis");
}

OP_TEST(ensure_rank, PassesThatRank) {
  test.Attr("rank", 2);
  ExpectNewShape(test, {3, 2}, {3, 2});
}

OP_TEST(ensure_rank, RefusesAnother, kFloat) {
  test.Attr("rank", 2);
  ExpectRefusal(test, {3}, "counts on rank 2, but the shape is [");
}

}  // namespace
}  // namespace oarlock
