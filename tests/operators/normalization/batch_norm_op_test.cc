#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

void Parameters(OpTest& test) {
  test.Input("Scale", {2}, {2, 3});
  test.Input("Bias", {2}, {10, 20});
  test.Input("Mean", {2}, {1, 2});
  test.Input("Variance", {2}, {4, 16});
  test.Attr("epsilon", 0);
}

OP_TEST(batch_norm, UsesAndKeepsTheStoredStatistics) {
  test.Input("X", {1, 2, 1, 2}, {1, 3, 6, 10});
  Parameters(test);
  test.Attr("is_test", true);
  test.Expect("Y", {1, 2, 1, 2}, {10, 12, 23, 26});
  test.Expect("MeanOut", {2}, {1, 2});
  test.Expect("VarianceOut", {2}, {4, 16});
}

OP_TEST(batch_norm, TakesChannelsLastAndEpsilon) {
  test.Input("X", {2, 1, 2}, {4, 2, 1, 2});
  Parameters(test);
  test.Attr("epsilon", 5);
  test.Attr("use_global_stats", true);
  test.Attr("data_layout", "NHWC");
  test.Expect("Y", {2, 1, 2}, {12, 20, 10, 20});
}

OP_TEST(batch_norm, TrainsOnTheBatchsStatistics) {
  test.Input("X", {2, 2, 1, 2}, {1, 3, 0, 8, 3, 1, 8, 0});
  Parameters(test);
  test.Input("MomentumTensor", {1}, {0.75});
  test.Expect("Y", {2, 2, 1, 2}, {8, 12, 17, 23, 12, 8, 23, 17});
  test.Expect("MeanOut", {2}, {1.25, 2.5});
  test.Expect("VarianceOut", {2}, {3.25, 16});
  test.Expect("SavedMean", {2}, {2, 4});
  test.Expect("SavedVariance", {2}, {1, 0.25});
}

OP_TEST(batch_norm, RefusesTheWrongChannels, kTypes<float>) {
  test.RandomInput("X", {1, 3});
  Parameters(test);
  test.ExpectError("Scale must have shape [3]");
}

OP_TEST(sync_batch_norm, NeedsNeitherScaleNorBias) {
  test.Input("X", {1, 2}, {5, 8});
  test.Input("Mean", {2}, {1, 2});
  test.Input("Variance", {2}, {4, 9});
  test.Attr("epsilon", 0);
  test.Attr("is_test", true);
  test.Expect("Y", {1, 2}, {2, 2});
}

}  // namespace
}  // namespace oarlock
