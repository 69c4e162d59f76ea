// Planning for a GPU, which needs none.

#include "oarlock/operators/elementwise.h"
#include "tests/support/gpu.h"

namespace oarlock {
namespace {

struct Halve {
  float operator()(float x) const { return x / 2; }
};
REGISTER_ELEMENTWISE_OP(halve_on_cpu, Halve, "X / 2.", float);

std::vector<std::string> PlanOf(std::string_view text,
                                const ExecutorOptions& options = kOnGpu) {
  std::vector<std::string> steps;
  for (const StepInfo& step : Executor(options).Explain(ParseProgram(text))) {
    if (step.reason.find("when compiling") != std::string::npos) continue;
    steps.push_back(step.type + " " + std::string(step.kernel.place_.device()));
    if (step.reason.find("when shapes change") != std::string::npos) {
      steps.back() += " ahead";
    }
  }
  return steps;
}

TEST(Planning, MakesOneKernelOfFillsCastsAndArithmetic) {
  // Of the fill, only the shape is left.
  EXPECT_THAT(PlanOf(R"(
      input x: int32[?, 8]
      ones = fill_any_like(X=x, value=1, dtype=float16)
      half = cast(X=x, out_dtype=float16)
      sum = elementwise_add(X=half, Y=ones)
      y = tanh(X=sum)
      output y)"),
              ElementsAre("fill_any_like cuda", "@copy cuda",
                          "elementwise_chain cuda", "@copy cuda"));
}

TEST(Planning, KeepsShapeArithmeticOnTheHost) {
  EXPECT_THAT(
      PlanOf(R"(
      input x: float32[?, ?]
      shape = shape64(Input=x)
      count = reduce_prod(X=shape, dim=[0], keep_dim=true)
      flat = reshape2(X=x, Shape=count)
      divisor = cast(X=count, out_dtype=float32)
      y = elementwise_div(X=flat, Y=divisor)
      output y)",
             {.place = CUDAPlace(0), .optimize = false}),
      ElementsAre("shape64 cpu ahead", "reduce_prod cpu ahead", "@copy cuda",
                  "reshape2 cuda", "cast cpu ahead", "@copy cuda ahead",
                  "elementwise_div cuda", "@copy cuda"));
}

TEST(Planning, KeepsAFedShapeOnTheHost) {
  EXPECT_THAT(PlanOf(R"(
      input size: int32[2]
      wide = cast(X=size, out_dtype=int64)
      y = constant_of_shape(Shape=wide, value=1)
      output y)"),
              ElementsAre("cast cpu", "constant_of_shape cuda", "@copy cuda"));
}

TEST(Planning, ChangesTheLayoutOfAFeedOnTheGpu) {
  EXPECT_THAT(PlanOf(R"(
      input x: float32[1, 3, 8, 8]
      y = pool2d(X=x, pooling_type="max", ksize=[2, 2])
      output y)"),
              ElementsAre("@copy cuda", "@relayout cuda", "pool2d cuda",
                          "@relayout cuda", "@copy cuda"));
}

TEST(Planning, SaysWhatFallsBackAndWhy) {
  const Program program = ParseProgram(R"(
      input x: float32[2, 3]
      input stats: float32[3]
      y = batch_norm(X=x, Mean=stats, Variance=stats)
      z = halve_on_cpu(X=y)
      w = relu(X=z)
      output w)");
  EXPECT_THAT(Fallbacks(program, kOnGpu),
              ElementsAre(HasSubstr("lacks the batch's own statistics"),
                          AllOf(HasSubstr("halve_on_cpu"),
                                HasSubstr("has no cuda/float32 kernel"))));
}

TEST(Planning, ComputesHalvesInFloat32WhereTheyHaveNoKernel) {
  const char* text = R"(
      input x: float16[2, 3]
      y = softmax(X=x)
      output y)";
  EXPECT_THAT(PlanOf(text, {.optimize = false}),
              ElementsAre("@cast cpu", "softmax cpu", "@cast cpu"));
  EXPECT_THAT(PlanOf(text),
              ElementsAre("@copy cuda", "softmax cuda", "@copy cuda"));
}

}  // namespace
}  // namespace oarlock
