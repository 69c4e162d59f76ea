// The operators that pad, repeat, spread, stack and reverse.

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
#include "tests/operators/expect_stored.h"

namespace oarlock {
namespace {

void ExpectOfMatrix(OpTest& test, const DDim& dims, const Values& expected) {
  test.Input("X", {2, 2}, {0, 1, 2, 3});
  ExpectStored(test, "Out", dims, expected);
}

OP_TEST(pad, AddsAndCuts) {
  test.Attr("paddings", {1, 0, -1, 1});
  test.Attr("pad_value", 9);
  ExpectOfMatrix(test, {3, 2}, {9, 9, 1, 9, 3, 9});
}

void ExpectPadded(OpTest& test, const char* mode, const Values& expected) {
  test.Input("X", {3}, {1, 2, 3});
  test.Input("Paddings", {2}, {4, 1});
  test.Attr("mode", mode);
  ExpectStored(test, "Out", {8}, expected);
}

OP_TEST(pad, Reflects, kFloat) {
  ExpectPadded(test, "reflect", {1, 2, 3, 2, 1, 2, 3, 2});
}
OP_TEST(pad, Replicates, kFloat) {
  ExpectPadded(test, "edge", {1, 1, 1, 1, 1, 2, 3, 3});
}
OP_TEST(pad, Wraps, kFloat) {
  ExpectPadded(test, "circular", {3, 1, 2, 3, 1, 2, 3, 1});
}

OP_TEST(pad2d, StartsAtTheTop) {
  test.Input("X", {1, 1, 1, 2}, {1, 2});
  test.Attr("paddings", {1, 0, 0, 1});
  ExpectStored(test, "Out", {1, 1, 2, 3}, {0, 0, 0, 1, 2, 0});
}

OP_TEST(pad3d, StartsAtTheLeft) {
  test.Input("X", {1, 1, 1, 1, 2}, {1, 2});
  test.Attr("paddings", {1, 0, 0, 0, 0, 1});
  test.Attr("data_format", "NDHWC");
  ExpectStored(test, "Out", {1, 2, 1, 2, 2}, {0, 0, 1, 2, 0, 0, 0, 0});
}

OP_TEST(tile, GainsAnAxis) {
  test.Input("RepeatTimes", {3}, {1, 1, 2});
  ExpectOfMatrix(test, {1, 2, 4}, {0, 1, 0, 1, 2, 3, 2, 3});
}

OP_TEST(expand, Tiles) {
  test.Attr("expand_times", {2, 1});
  ExpectOfMatrix(test, {4, 2}, {0, 1, 2, 3, 0, 1, 2, 3});
}

OP_TEST(repeat_interleave, TakesACountForEach) {
  test.Input("RepeatsTensor", {2}, {2, 1});
  test.Attr("dim", 1);
  ExpectOfMatrix(test, {2, 3}, {0, 0, 1, 2, 2, 3});
}

OP_TEST(roll, RollsAllAsOneRow) {
  test.Attr("shifts", -5);
  ExpectOfMatrix(test, {2, 2}, {1, 2, 3, 0});
}

OP_TEST(flip, Reverses) {
  test.Attr("axis", -1);
  ExpectOfMatrix(test, {2, 2}, {1, 0, 3, 2});
}

OP_TEST(reverse, Reverses) {
  test.Attr("axis", {0, 1});
  ExpectOfMatrix(test, {2, 2}, {3, 2, 1, 0});
}

OP_TEST(expand_v2, KeepsASizeForMinusOne) {
  test.Input("Shape", {3}, {2, -1, 2});
  ExpectOfMatrix(test, {2, 2, 2}, {0, 1, 2, 3, 0, 1, 2, 3});
}

OP_TEST(expand_as_v2, FollowsY) {
  test.Input("X", {2, 1}, {0, 1});
  test.RandomInput("Y", {2, 2});
  ExpectStored(test, "Out", {2, 2}, {0, 0, 1, 1});
}

void ExpectGrid(OpTest& test, const DDim& first) {
  test.Input("X", first, {0, 1});
  test.Input("X", {3}, {2, 0, 4});
  ExpectStored(test, "Out", {2, 3}, {0, 0, 0, 1, 1, 1});
  ExpectStored(test, "Out", {2, 3}, {2, 0, 4, 2, 0, 4});
}

OP_TEST(meshgrid, Spreads) { ExpectGrid(test, {2}); }
OP_TEST(broadcast_tensors, Spreads) { ExpectGrid(test, {2, 1}); }

OP_TEST(stack, AddsALastAxis) {
  test.Input("X", {2}, {0, 1});
  test.Input("X", {2}, {2, 3});
  test.Attr("axis", -1);
  ExpectStored(test, "Y", {2, 2}, {0, 2, 1, 3});
}

void ExpectColumns(OpTest& test, const char* slot) {
  test.Input("X", {2, 2}, {0, 1, 2, 3});
  test.Attr("axis", 1);
  ExpectStored(test, slot, {2}, {0, 2});
  ExpectStored(test, slot, {2}, {1, 3});
}

OP_TEST(unstack, GivesColumns) { ExpectColumns(test, "Y"); }
OP_TEST(unbind, GivesColumns) { ExpectColumns(test, "Out"); }
OP_TEST(share_data, Copies) { ExpectOfMatrix(test, {2, 2}, {0, 1, 2, 3}); }

OP_TEST(crop_tensor, RunsToTheEnd) {
  test.Attr("shape", {-1, 1});
  test.Input("Offsets", {2}, {0, 1});
  ExpectOfMatrix(test, {2, 1}, {1, 3});
}

OP_TEST(size, Counts) {
  test.RandomInput("Input", {2, 3});
  test.Expect("Out", {}, {6});
}

OP_TEST(is_empty, SeesASizeOfZero) {
  test.Input("X", {2, 0}, {});
  test.Expect("Out", {}, {true});
}

OP_TEST(unsqueeze, CanTakeAxesOfOut) {
  test.Attr("axes", {2, 0});
  test.Attr("all_at_once", true);
  ExpectOfMatrix(test, {1, 2, 1, 2}, {0, 1, 2, 3});
}

OP_TEST(squeeze, TakesAxesFromATensor) {
  test.Input("X", {1, 2, 1}, {0, 1});
  test.Input("AxesTensor", {1}, {-1});
  ExpectStored(test, "Out", {1, 2}, {0, 1});
}

OP_TEST(squeeze, CanInsistOnSizeOne, kFloat) {
  test.Input("X", {2}, {0, 1});
  test.Attr("axes", 0);
  test.Attr("strict", true);
  test.ExpectError("does not have size 1");
}

}  // namespace
}  // namespace oarlock
