#include <algorithm>
#include <cmath>
#include <string>

#include "oarlock/testing/single_op.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

// Returns the operators that are left, and checks that results have not
// changed.
std::vector<std::string> Optimized(const std::string& body) {
  const std::string text = R"(
      input x: float32[1, 2, 2, 2]
      const w: float32[2, 2, 1, 1] = [1, -2, 3, 0.5]
      const grouped: float32[2, 1, 1, 2] = [1, -2, 3, 0.5]
      const p: float32[2] = [0.5, 2]
      const q: float32[2] = [-1, 3]
  )" + body;
  const Scope feeds = {
      {"x", Floats({1, -2, 3, -4, 0.5, 6, -7, 8}).Resize({1, 2, 2, 2})}};
  const CompiledProgram optimized = Compile(text);
  const auto actual = optimized.Run(feeds);
  const auto expected = Compile(text, {.optimize = false}).Run(feeds);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(actual[i].dims(), expected[i].dims());
    for (int64_t j = 0; j < expected[i].numel(); ++j) {
      EXPECT_PRED4(IsNear, actual[i].at(j), expected[i].at(j),
                   DataType::kFloat32, Tolerance(DataType::kFloat32));
    }
  }
  std::vector<std::string> types;
  for (const StepInfo& step : optimized.steps()) {
    if (!step.type.starts_with('@')) types.push_back(step.type);
  }
  return types;
}

TEST(FuseConv, AbsorbsBiasBatchNormAndActivation) {
  EXPECT_THAT(Optimized(R"(
      a = conv2d(Input=x, Filter=w, Bias=p)
      b = elementwise_add(X=a, Y=q, axis=1)
      c = batch_norm(X=b, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true)
      d = hard_swish(X=c)
      shares_the_filter = conv2d(Input=d, Filter=w)
      output shares_the_filter)"),
              ElementsAre("activated_conv2d", "conv2d"));
}

TEST(FuseConv, ScalesTheOutputChannelsOfATransposedFilter) {
  EXPECT_THAT(Optimized(R"(
      a = conv2d_transpose(Input=x, Filter=w)
      b = batch_norm(X=a, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true)
      c = conv2d_transpose(Input=b, Filter=grouped, groups=2)
      d = batch_norm(X=c, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true)
      output d)"),
              ElementsAre("conv2d_transpose", "conv2d_transpose"));
}

TEST(FuseConv, KnowsWhichAxisHoldsTheChannels) {
  EXPECT_THAT(Optimized(R"(
      a = conv2d(Input=x, Filter=w)
      along_the_width = elementwise_add(X=a, Y=q)
      b = conv2d(Input=along_the_width, Filter=w, data_format="NHWC")
      by_channel = elementwise_add(X=b, Y=q)
      c = batch_norm(X=by_channel, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true)
      output c)"),
              ElementsAre("conv2d", "elementwise_add", "conv2d", "batch_norm"));
}

TEST(FuseConv, LeavesWhatOthersReadAndWhatTrains) {
  EXPECT_THAT(Optimized(R"(
      a = conv2d(Input=x, Filter=w)
      b = relu(X=a)
      c = conv2d(Input=b, Filter=w)
      d = batch_norm(X=c, Scale=q, Bias=p, Mean=q, Variance=p)
      output a, d)"),
              ElementsAre("conv2d", "relu", "conv2d", "batch_norm"));
}

}  // namespace
}  // namespace oarlock
