#include <cmath>
#include <vector>

#include "oarlock/testing/op_test.h"

namespace oarlock {
namespace {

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

// With betas of 1/2 and 3/4, the moments become {3, -1} and {4, 1}. Corrected
// for their bias, they are {6, -2} and {16, 4}.
void SetUpAdam(OpTest& test) {
  test.Input("Param", {2}, {1, 2});
  test.Input("Grad", {2}, {2, -2});
  test.Input("Moment1", {2}, {4, 0});
  test.Input("Moment2", {2}, {4, 0});
  test.Input("LearningRate", {1}, {0.5});
  test.Input("Beta1Pow", {1}, {0.5});
  test.Input("Beta2Pow", {1}, {0.75});
  test.Attr("beta1", 0.5);
  test.Attr("beta2", 0.75);
  test.Attr("epsilon", 0);
}

OP_TEST(adam, CorrectsTheBias) {
  SetUpAdam(test);
  test.Expect("ParamOut", {2}, {0.25, 2.5});
  test.Expect("Moment1Out", {2}, {3, -1});
  test.Expect("Moment2Out", {2}, {4, 1});
  test.Expect("Beta1PowOut", {1}, {0.25});
  test.Expect("Beta2PowOut", {1}, {0.5625});
}

OP_TEST(adam, TakesSettingsFromTensors) {
  SetUpAdam(test);
  test.Input("Beta1Tensor", {1}, {0});
  test.Input("EpsilonTensor", {1}, {4});
  test.Attr("use_global_beta_pow", true);
  test.Expect("ParamOut", {2}, {0.75, 2 + (1.0 / 3)});
  test.Expect("Beta1PowOut", {1}, {0.5});
}

OP_TEST(adam, DividesByTheGreatestSecondMoment) {
  SetUpAdam(test);
  test.Input("Moment2Max", {2}, {1, 4});
  test.Attr("amsgrad", true);
  test.Expect("ParamOut", {2}, {0.25, 2.25});
  test.Expect("Moment2MaxOut", {2}, {4, 4});
}

OP_TEST(adam, SkipsAnUpdate) {
  SetUpAdam(test);
  test.Input("SkipUpdate", {1}, {true}, DataType::kBool);
  test.Expect("ParamOut", {2}, {1, 2});
  test.Expect("Moment1Out", {2}, {4, 0});
  test.Expect("Moment2Out", {2}, {4, 0});
  test.Expect("Beta2PowOut", {1}, {0.75});
}

OP_TEST(adam, RefusesAmsgradWithoutItsState) {
  SetUpAdam(test);
  test.Attr("amsgrad", true);
  test.ExpectError("amsgrad needs Moment2Max");
}

}  // namespace
}  // namespace oarlock
