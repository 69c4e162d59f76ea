#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

OP_TEST(sgd, StepsAgainstTheGradient) {
  test.Input("Param", {3}, {1, 2, 3});
  test.Input("Grad", {3}, {4, -2, 0});
  test.Input("LearningRate", {1}, {0.25});
  test.Expect("ParamOut", {3}, {0, 2.5, 3});
}

OP_TEST(sgd, RefusesAGradientOfAnotherShape) {
  test.Input("Param", {3}, {1, 2, 3});
  test.Input("Grad", {1}, {4});
  test.Input("LearningRate", {1}, {0.25});
  test.ExpectError("Grad");
}

void SetUpMomentum(OpTest& test) {
  test.Input("Param", {2}, {1, 2});
  test.Input("Grad", {2}, {4, -2});
  test.Input("Velocity", {2}, {2, 8});
  test.Input("LearningRate", {}, {0.25}, DataType::kFloat32);
  test.Attr("mu", 0.5);
}

OP_TEST(momentum, StepsByTheVelocity) {
  SetUpMomentum(test);
  test.Expect("VelocityOut", {2}, {5, 2});
  test.Expect("ParamOut", {2}, {-0.25, 1.5});
}

// The force is Grad / 2 + Param, or {3, 1}.
OP_TEST(momentum, LooksAheadWithDecay) {
  SetUpMomentum(test);
  test.Attr("use_nesterov", true);
  test.Attr("rescale_grad", 0.5);
  test.Attr("regularization_method", "l2_decay");
  test.Attr("regularization_coeff", 1);
  test.Expect("VelocityOut", {2}, {4, 5});
  test.Expect("ParamOut", {2}, {-0.25, 1.125});
}

}  // namespace
}  // namespace oarlock
