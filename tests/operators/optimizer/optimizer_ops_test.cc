#include <cmath>
#include <vector>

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

// Algorithm 2 of Loshchilov and Hutter, at step 3.
void CheckAdamw(OpTest& test, double decay) {
  const DDim dims = {2500};
  auto param = test.RandomInput("Param", dims);
  const auto grad = test.RandomInput("Grad", dims);
  auto mean = test.RandomInput("Moment1", dims);
  auto square = test.RandomInput("Moment2", dims, 0.1, 1);
  test.Input("LearningRate", {1}, {0.125});
  test.Input("Beta1Pow", {1}, {0.125});
  test.Input("Beta2Pow", {1}, {27.0 / 64});
  test.Attr("beta1", 0.5);
  test.Attr("beta2", 0.75);
  test.Attr("epsilon", 0.01);
  test.Attr("coeff", 0.5);
  for (size_t i = 0; i < param.size(); ++i) {
    mean[i] = (0.5 * mean[i]) + (0.5 * grad[i]);
    square[i] = (0.75 * square[i]) + (0.25 * grad[i] * grad[i]);
    const double root = std::sqrt(square[i] / (1 - (27.0 / 64)));
    param[i] -=
        0.125 * ((mean[i] / (1 - 0.125) / (root + 0.01)) + (decay * param[i]));
  }
  test.Expect("ParamOut", dims, param);
  test.Expect("Moment1Out", dims, mean);
  test.Expect("Moment2Out", dims, square);
  test.Expect("Beta1PowOut", {1}, {0.0625});
  test.Expect("Beta2PowOut", {1}, {81.0 / 256});
}

OP_TEST(adamw, FollowsThePaper) { CheckAdamw(test, 0.5); }

OP_TEST(adamw, IsAdamWithoutDecay) {
  test.Attr("with_decay", false);
  CheckAdamw(test, 0);
}

}  // namespace
}  // namespace oarlock
