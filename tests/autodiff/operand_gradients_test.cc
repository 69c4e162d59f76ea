// Gradients of inputs that are seldom trained, and of empty batches.

#include <cmath>
#include <string>
#include <vector>

#include "oarlock/autodiff/backward.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using testing::DoubleNear;

// Of the sum of `loss`, for each of the parameters in turn.
std::vector<double> Slopes(const std::string& text,
                           const std::vector<std::string>& parameters = {},
                           const Scope& feeds = {}) {
  Program program = ParseProgram(text);
  const auto pairs = AppendBackward(&program, "loss", parameters);
  for (const ParamGrad& pair : pairs) program.outputs.push_back(pair.grad);
  std::vector<double> slopes;
  for (const Tensor& grad : Executor().Run(program, feeds)) {
    for (int i = 0; i < grad.numel(); ++i) {
      slopes.push_back(grad.at(i).To<double>());
    }
  }
  return slopes;
}

const std::string kNormInTestMode = R"(
    const x: float64[2, 1] = [5, 9]
    const scale: float64[1] = [3]
    const narrow: float32[1] = [1]
    const variance: float64[1] = [4]
    stop_gradient x
    mean = cast(X=narrow, out_dtype=float64)
    loss = batch_norm(X=x, Scale=scale, Mean=mean, Variance=variance,
                      is_test=true, epsilon=0))";

TEST(OperandGradients, ReachTheStatisticsOfABatchNorm) {
  // The loss is 3 * (14 - 2 * mean) / sqrt(variance).
  EXPECT_THAT(Slopes(kNormInTestMode, {"narrow", "variance"}),
              ElementsAre(-3, -2.25));
}

TEST(OperandGradients, DoNotMakeWeightsOfRunningStatistics) {
  EXPECT_THAT(Slopes(kNormInTestMode), ElementsAre(6));
}

TEST(OperandGradients, ComeBackFromTheMomentsOfANorm) {
  const std::string x = "const x: float64[1, 2] = [1, 5]\n";
  EXPECT_THAT(Slopes(x + "(Y=y, Mean=loss) = layer_norm(X=x)"),
              ElementsAre(0.5, 0.5));
  EXPECT_THAT(Slopes(x + "(Y=y, Variance=loss) = layer_norm(X=x, epsilon=0)"),
              ElementsAre(-2, 2));
}

TEST(OperandGradients, ReachTheValueOfAFillAndTheEndsOfAProgression) {
  const std::string ends = R"(
      const a: float64[1] = [1]
      const b: float64[1] = [2]
      const three: int32[1] = [3]
      const six: float64[1] = [6]
      )";
  EXPECT_THAT(
      Slopes(ends + "loss = fill_constant(ValueTensor=a, shape=[2, 3])"),
      ElementsAre(6));
  // The points are 1, 1.5 and 2.
  EXPECT_THAT(Slopes(ends + R"(
      y = linspace(Start=a, Stop=b, Num=three)
      loss = square(X=y))"),
              ElementsAre(2 + 1.5, 1.5 + 4));
  // They are 1, 3 and 5.
  EXPECT_THAT(Slopes(ends + R"(
      y = range(Start=a, End=six, Step=b)
      loss = square(X=y))",
                     {"a", "six", "b"}),
              ElementsAre(2 + 6 + 10, 0, 6 + 20));
}

TEST(OperandGradients, ReachFactorsBoundsAndExponents) {
  const std::string operands = R"(
      const x: float64[4] = [0, 1, 3, 8]
      const a: float64[1] = [2]
      const b: float64[] = [4]
      stop_gradient x
      )";
  EXPECT_THAT(Slopes(operands + "loss = scale(X=x, ScaleTensor=a, bias=1, "
                                "bias_after_scale=false)"),
              ElementsAre(16));
  EXPECT_THAT(Slopes(operands + "loss = clip(X=x, Min=a, Max=b)"),
              ElementsAre(2, 1));
  EXPECT_THAT(
      Slopes(operands + "loss = pow(X=x, FactorTensor=a)"),
      ElementsAre(DoubleNear((9 * std::log(3)) + (64 * std::log(8)), 1e-9)));
}

TEST(OperandGradients, ReachTheFirstOfEachUniqueElement) {
  EXPECT_THAT(Slopes(R"(
      const x: float64[2, 2] = [3, 1, 3, 2]
      y = unique(X=x, is_sorted=true)
      loss = square(X=y))"),
              ElementsAre(6, 2, 0, 4));
}

TEST(OperandGradients, AreRefusedForTheScalesOfAResize) {
  const std::string text = R"(
      const x: float32[2] = [1, 2]
      const scales: float32[1] = [2]
      loss = resize(X=x, Scales=scales, mode="linear"))";
  EXPECT_THAT(Slopes(text), ElementsAre(2, 2));
  EXPECT_THAT([&] { Slopes(text, {"scales"}); }, ThrowsError("Scales"));
}

TEST(OperandGradients, OfAnEmptyBatchAreZero) {
  Scope feeds;
  feeds.Var("x") = Tensor(DataType::kFloat32, {0, 2, 4, 4});
  EXPECT_THAT(Slopes(R"(
      input x: float32[n, 2, 4, 4]
      const filter: float32[2, 2, 1, 1] = [1, 2, 3, 4]
      const scale: float32[2] = [1, 2]
      const w: float32[2, 1] = [1, 2]
      y = conv2d(Input=x, Filter=filter)
      y = group_norm(X=y, Scale=scale, groups=2)
      y = pool2d(X=y, pooling_type="max", ksize=[2, 2], strides=[2, 2])
      y = matmul_v2(X=y, Y=w)
      loss = mean(X=y))",
                     {}, feeds),
              AllOf(testing::SizeIs(8), testing::Each(0)));
}

}  // namespace
}  // namespace oarlock
