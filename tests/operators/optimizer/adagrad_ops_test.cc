#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(adagrad, DividesByTheRootOfAllSquares) {
  test.Input("Param", {2}, {1, 2});
  test.Input("Grad", {2}, {3, -2});
  test.Input("Moment", {2}, {16, 5});
  test.Input("LearningRate", {1}, {0.5});
  test.Attr("epsilon", 1);
  test.Expect("MomentOut", {2}, {25, 9});
  test.Expect("ParamOut", {2}, {0.75, 2.25});
}

// Algorithm 1 of Zeiler. The updates are -2 * 2 / 4 and 1 * 4 / 4.
OP_TEST(adadelta, FollowsThePaper) {
  test.Input("Param", {2}, {1, 2});
  test.Input("Grad", {2}, {2, -4});
  test.Input("AvgSquaredGrad", {2}, {26, 14});
  test.Input("AvgSquaredUpdate", {2}, {3, 0});
  test.Input("LearningRate", {1}, {0.25});
  test.Attr("rho", 0.5);
  test.Attr("epsilon", 1);
  test.Expect("AvgSquaredGradOut", {2}, {15, 15});
  test.Expect("AvgSquaredUpdateOut", {2}, {2, 0.5});
  test.Expect("ParamOut", {2}, {0.75, 2.25});
}

}  // namespace
}  // namespace oarlock
