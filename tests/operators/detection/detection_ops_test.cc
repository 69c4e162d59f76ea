// Worked by hand. tests/peers compares many more cases with Paddle.

#include <cmath>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void OneCell(OpTest& test) {
  test.RandomInput("Input", {1, 1, 1, 1});
  test.RandomInput("Image", {1, 1, 8, 8});
}

OP_TEST(prior_box, SquaresAndRatios) {
  OneCell(test);
  test.Attr("min_sizes", {2});
  test.Attr("max_sizes", {8});
  test.Attr("aspect_ratios", {4});
  test.Attr("flip", false);
  test.Expect("Boxes", {1, 1, 3, 4},
              {0.375, 0.375, 0.625, 0.625, 0.25, 0.4375, 0.75, 0.5625, 0.25,
               0.25, 0.75, 0.75});
}

OP_TEST(density_prior_box, TilesTheCell) {
  OneCell(test);
  test.Attr("fixed_sizes", {4});
  test.Attr("fixed_ratios", {1});
  test.Attr("densities", {2});
  test.Attr("flatten_to_2d", true);
  test.Expect("Boxes", {4, 4},
              {0, 0, 0.5, 0.5, 0.5, 0, 1, 0.5, 0, 0.5, 0.5, 1, 0.5, 0.5, 1, 1});
}

OP_TEST(anchor_generator, CentresOnEachCell) {
  test.RandomInput("Input", {1, 1, 1, 2});
  test.Attr("anchor_sizes", {32});
  test.Attr("aspect_ratios", {1});
  test.Expect("Anchors", {1, 2, 1, 4}, {-8, -8, 23, 23, 8, -8, 39, 23});
}

OP_TEST(box_coder, Encodes) {
  test.Input("PriorBox", {1, 4}, {0, 0, 2, 4});
  test.Input("TargetBox", {1, 4}, {0, 1, 4, 5});
  test.Expect("OutputBox", {1, 1, 4}, {0.5, 0.25, std::log(2), 0});
}

OP_TEST(iou_similarity, EachPair) {
  test.Input("X", {1, 4}, {0, 0, 2, 2});
  test.Input("Y", {2, 4}, {1, 0, 3, 2, 5, 5, 6, 6});
  test.Expect("Out", {1, 2}, {1.0 / 3, 0});
}

OP_TEST(yolo_box, ZerosGiveTheAnchorInTheMiddle) {
  test.Input("X", {1, 6, 1, 1}, {0, 0, 0, 0, 0, 0});
  test.Input("ImgSize", {1, 2}, {32, 64});
  test.Attr("anchors", {8, 4});
  test.Expect("Boxes", {1, 1, 4}, {24, 14, 40, 18});
  test.Expect("Scores", {1, 1, 1}, {0.25});
}

OP_TEST(roi_align, AveragesSamples) {
  test.Input("X", {1, 1, 2, 2}, {1, 2, 3, 4});
  test.Input("ROIs", {1, 4}, {0, 0, 1, 1});
  test.Expect("Out", {1, 1, 1, 1}, {2.5});
}

OP_TEST(roi_align, RefusesCountsThatDoNotAddUp) {
  test.RandomInput("X", {1, 1, 2, 2});
  test.RandomInput("ROIs", {1, 4});
  test.Input("RoisNum", {1}, {2});
  test.ExpectError("adds up to 2");
}

OP_TEST(roi_pool, TakesTheGreatest) {
  test.Input("X", {1, 1, 2, 2}, {1, 5, 3, 4});
  test.Input("ROIs", {2, 4}, {0, 0, 1, 1, 7, 7, 8, 8});
  test.Expect("Out", {2, 1, 1, 1}, {5, 0});
  test.Expect("Argmax", {2, 1, 1, 1}, {1, -1});
}

// The first two overlap by a half.
const Values kBoxes = {0, 0, 2, 1, 0, 0, 1, 1, 5, 5, 6, 6};

void ThreeBoxes(OpTest& test, float least_score) {
  test.Input("BBoxes", {1, 3, 4}, kBoxes);
  test.Input("Scores", {1, 2, 3}, {1, 1, 1, 0.5, 0.75, 0.375});
  test.Attr("score_threshold", least_score);
  test.Attr("nms_top_k", -1);
  test.Attr("keep_top_k", -1);
}

OP_TEST(multiclass_nms, MarksThatThereIsNone) {
  ThreeBoxes(test, 0.9F);
  test.Expect("Out", {1, 1}, {-1});
}

OP_TEST(multiclass_nms2, GivesIndices) {
  ThreeBoxes(test, 0);
  test.Expect("Index", {2, 1}, {1, 2});
}

OP_TEST(multiclass_nms3, SuppressesAndCounts) {
  ThreeBoxes(test, 0);
  test.Expect("Out", {2, 6}, {1, 0.75, 0, 0, 1, 1, 1, 0.375, 5, 5, 6, 6});
  test.ExpectLoD("Out", {{0, 2}});
  test.Expect("NmsRoisNum", {1}, {2});
}

OP_TEST(matrix_nms, DecaysByTheOverlap) {
  ThreeBoxes(test, 0.4F);
  test.Expect("Out", {2, 6}, {1, 0.75, 0, 0, 1, 1, 1, 0.25, 0, 0, 2, 1});
}

OP_TEST(nms, KeepsTheEarlier) {
  test.Input("Boxes", {3, 4}, kBoxes);
  test.Attr("iou_threshold", 0.4);
  test.Expect("KeepBoxesIdxs", {2}, {0, 2});
}

OP_TEST(batched_nms, KeepsSoManyOfEachClass) {
  test.Input("Boxes", {1, 3, 4}, kBoxes);
  test.Input("Scores", {1, 1, 3}, {2, 3, 1});
  test.Input("MaxPerClass", {}, {2});
  test.Expect("Out", {2, 3}, {0, 0, 1, 0, 0, 2});
}

OP_TEST(generate_proposals_v2, ShiftsAndClips) {
  test.Input("Scores", {1, 1, 1, 1}, {0.5});
  test.Input("BboxDeltas", {1, 4, 1, 1}, {0.5, 0, 0, 0});
  test.Input("ImShape", {1, 2}, {9, 5});
  test.Input("Anchors", {1, 4}, {0, 0, 3, 3});
  test.Input("Variances", {1, 4}, {1, 1, 1, 1});
  test.Expect("RpnRois", {1, 4}, {2, 0, 4, 3});
}

OP_TEST(distribute_fpn_proposals, SortsBySize) {
  test.Input("FpnRois", {2, 4}, {0, 0, 300, 300, 0, 0, 9, 9});
  test.Attr("min_level", 3);
  test.Attr("max_level", 4);
  test.Expect("MultiFpnRois", {1, 4}, {0, 0, 9, 9});
  test.Expect("MultiFpnRois", {1, 4}, {0, 0, 300, 300});
  test.Expect("RestoreIndex", {2, 1}, {1, 0});
}

// They share 0.64 of a union of 0.36, by Paddle's formula.
OP_TEST(multiclass_nms3, SuppressesABoxThatIsInsideOut) {
  test.Input("BBoxes", {1, 2, 4}, {0, 0, 1, 1, 0.9, 0.9, 0.1, 0.1});
  test.Input("Scores", {1, 1, 2}, {0.75, 0.5});
  test.Attr("background_label", -1);
  test.Attr("score_threshold", 0);
  test.Attr("nms_top_k", -1);
  test.Attr("keep_top_k", -1);
  test.Attr("nms_threshold", 0.6);
  test.Expect("Out", {1, 6}, {0, 0.75, 0, 0, 1, 1});
  test.ExpectLoD("Out", {{0, 1}});
}

OP_TEST(box_clip, KeepsEachBoxInItsUnscaledImage) {
  test.Input("Input", {2, 4}, {-1, 2, 9, 9, 1, -2, 9, 9});
  test.SetLoD("Input", {{0, 1, 2}});
  test.Input("ImInfo", {2, 3}, {8, 12, 2, 20, 7, 1});
  test.Expect("Output", {2, 4}, {0, 2, 5, 3, 1, 0, 6, 9});
}

OP_TEST(collect_fpn_proposals, KeepsTheBestOfAllLevelsByImage) {
  test.Input("MultiLevelRois", {2, 4}, {1, 1, 1, 1, 2, 2, 2, 2});
  test.Input("MultiLevelScores", {2, 1}, {0.25, 1});
  test.Input("MultiLevelRoIsNum", {3}, {1, 0, 1});
  test.Input("MultiLevelRois", {1, 4}, {3, 3, 3, 3});
  test.Input("MultiLevelScores", {1, 1}, {0.5});
  test.Input("MultiLevelRoIsNum", {3}, {1, 0, 0});
  test.Attr("post_nms_topN", 2);
  test.Expect("FpnRois", {2, 4}, {3, 3, 3, 3, 2, 2, 2, 2});
  test.Expect("RoisNum", {3}, {1, 0, 1});
}

}  // namespace
}  // namespace oarlock
