#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

const std::string kImage = R"(
    input x: float32[n, 2, 2, 2]
    const w: float32[2, 2, 1, 1] = [1, -2, 3, 0.5]
    const grouped: float32[2, 1, 1, 2] = [1, -2, 3, 0.5]
    const p: float32[2] = [0.25, 4]
    const q: float32[2] = [-1, 3]
)";

// Only weights that look trained are folded into.
const std::string kTrained = R"(
    input x: float32[n, 2, 2, 2]
    const w: float32[2, 2, 1, 1] = [1.1, -2.3, 3.7, 0.7]
    const grouped: float32[2, 1, 1, 2] = [1.1, -2.3, 3.7, 0.7]
    const p: float32[2] = [0.25, 4]
    const q: float32[2] = [-1, 3]
)";

TEST(FoldIntoWeights, FoldsBiasBatchNormAndScale) {
  ExpectRewrite({"fold_into_weights"}, kTrained + R"(
      a = conv2d(Input=x, Filter=w, Bias=p)
      b = elementwise_add(X=a, Y=q, axis=1)
      c = batch_norm(X=b, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true, epsilon=0)
      d = scale(X=c, scale=2, bias=1)
      shares_the_filter = conv2d(Input=d, Filter=w)
      output shares_the_filter)",
                R"(
      const w: float32[2, 2, 1, 1] = [[[[1.1]], [[-2.3]]], [[[3.7]], [[0.7]]]]
      const d@Bias: float32[2] = [0.5, 21.0]
      const d@Weights: float32[2, 2, 1, 1] = [[[[-4.4]], [[9.2]]], [[[11.1]], [[2.1]]]]
      d = conv2d(Input=x, Filter=d@Weights, Bias=d@Bias)
      shares_the_filter = conv2d(Input=d, Filter=w)
      output shares_the_filter)");
}

TEST(FoldIntoWeights, ScalesTheOutputChannelsOfTransposedWeights) {
  ExpectRewrite({"fold_into_weights"}, kTrained + R"(
      const m: float32[2, 3] = [1.1, 2.1, 3.1, 4.1, 5.1, 6.1]
      a = conv2d_transpose(Input=x, Filter=w)
      b = elementwise_mul(X=a, Y=q, axis=1)
      c = conv2d_transpose(Input=b, Filter=grouped, groups=2)
      d = elementwise_div(X=c, Y=q, axis=1)
      e = matmul_v2(X=d, Y=m, trans_y=true)
      f = elementwise_mul(X=q, Y=e)
      output f)",
                R"(
      b = conv2d_transpose(Input=x, Filter=b@Weights, Bias=b@Bias)
      d = conv2d_transpose(Input=b, Filter=d@Weights, Bias=d@Bias, groups=2)
      f = activated_matmul(X=d, Y=f@Weights, Bias=f@Bias, trans_y=true)
      output f)");
}

TEST(FoldIntoWeights, KnowsWhichAxisHoldsTheChannels) {
  ExpectRewrite({"fold_into_weights"}, kTrained + R"(
      a = conv2d(Input=x, Filter=w)
      along_the_width = elementwise_add(X=a, Y=q)
      b = conv2d(Input=along_the_width, Filter=w, data_format="NHWC")
      c = elementwise_add(X=b, Y=q)
      d = batch_norm(X=c, Scale=q, Bias=p, Mean=q, Variance=p, is_test=true)
      output d)",
                R"(
      a = conv2d(Input=x, Filter=w)
      along_the_width = elementwise_add(X=a, Y=q)
      c = conv2d(Input=along_the_width, Filter=w, Bias=c@Bias, data_format="NHWC")
      "d'" = elementwise_mul(X=c, Y=d@Scale, axis=1)
      d = elementwise_add(X="d'", Y=d@Bias, axis=1)
      output d)");
}

TEST(FoldIntoWeights, LeavesWhatOthersReadWhatTrainsAndInfinities) {
  ExpectNoRewrite("fold_into_weights", kTrained + R"(
      a = conv2d(Input=x, Filter=w)
      b = scale(X=a, scale=2)
      c = conv2d(Input=b, Filter=w)
      d = batch_norm(X=c, Scale=q, Bias=p, Mean=q, Variance=p)
      e = conv2d(Input=d, Filter=w)
      f = scale(X=e, scale=inf)
      output a, f)");
}

TEST(FuseEpilogues, TakesAResidualAndThenAnActivation) {
  ExpectRewrite({"fuse_epilogues"}, kImage + R"(
      a = conv2d(Input=x, Filter=w)
      b = elementwise_add(X=x, Y=a)
      c = relu6(X=b)
      comes_after_the_activation = elementwise_add(X=c, Y=x)
      output comes_after_the_activation)",
                R"(
      c = activated_conv2d(Input=x, Filter=w, Residual=x, activation=[1.0, 1.0, 0.0, 0.0, 6.0])
      comes_after_the_activation = elementwise_add(X=c, Y=x)
      output comes_after_the_activation)");
}

TEST(FuseEpilogues, AllowsForSizesThatTurnOutToBroadcast) {
  const std::string text = R"(
      input x: float32[?, 2, ?, ?]
      input r: float32[?, 2, ?, ?]
      const w: float32[2, 2, 1, 1] = [1, -2, 3, 0.5]
      a = conv2d(Input=x, Filter=w)
      b = elementwise_add(X=a, Y=r)
      y = relu(X=b)
      output y)";
  std::mt19937 random(1);
  const Scope feeds = {{"x", RandomFloats({1, 2, 3, 1}, random)},
                       {"r", RandomFloats({2, 2, 1, 4}, random)}};
  EXPECT_THAT(StepsOf(Compile(text)),
              testing::Contains(HasSubstr("activated_conv2d")));
  EXPECT_TRUE(Agree(Compile(text).Run(feeds),
                    Compile(text, {.optimize = false}).Run(feeds)));
}

TEST(FuseEpilogues, TakesTheGateOfASqueezeAndExcite) {
  ExpectRewrite({"fuse_epilogues"}, kImage + R"(
      squeezed = pool2d(X=x, pooling_type="avg", global_pooling=true)
      a = conv2d(Input=squeezed, Filter=w)
      gate = sigmoid(X=a)
      excited = elementwise_mul(X=gate, Y=x)
      y = conv2d(Input=excited, Filter=w, Bias=p)
      output y)",
                R"(
      squeezed = pool2d(X=x, pooling_type="avg", global_pooling=true)
      a = conv2d(Input=squeezed, Filter=w)
      gate = sigmoid(X=a)
      y = activated_conv2d(Input=x, Filter=w, Bias=p, Gate=gate)
      output y)");
}

TEST(FuseSeparable, JoinsExpandDepthwiseAndProject) {
  ExpectRewrite({"fuse_epilogues", "fuse_separable"}, kImage + R"(
      a = conv2d(Input=x, Filter=w, Bias=p)
      b = relu(X=a)
      c = depthwise_conv2d(Input=b, Filter=grouped, groups=2, paddings=[0, 0, 0, 1])
      d = conv2d(Input=c, Filter=w)
      y = elementwise_add(X=d, Y=x)
      output y)",
                R"(
      y = separable_conv2d(Input=x, Filter=grouped, ExpandFilter=w, ExpandBias=p, ProjectFilter=w, Residual=x, paddings=[0, 0, 0, 1], groups=2, expand_activation=[1.0, 1.0, 0.0, 0.0, inf])
      output y)");
}

TEST(FuseElementwise, JoinsAChainWithItsBroadcastsAndFills) {
  ExpectRewrite({"fuse_elementwise"}, R"(
      input x: float32[n, 3, 2]
      input row: float32[3]
      twos = fill_any_like(X=x, value=2)
      a = elementwise_mul(X=x, Y=twos)
      smaller = exp(X=row)
      b = elementwise_add(X=a, Y=smaller, axis=1)
      c = greater_than(X=b, Y=x)
      y = where(Condition=c, X=a, Y=b)
      output y)",
                R"(
      twos = fill_any_like(X=x, value=2)
      smaller = exp(X=row)
      y = elementwise_chain(X=[x, smaller], Like=[twos], rank=3, first_axes=[0, 1, 0]) function {
        t0 = elementwise_mul(X=x0, Y=c0)
        t1 = elementwise_add(X=t0, Y=x1, axis=1)
        t2 = greater_than(X=t1, Y=x0)
        t3 = where(Condition=t2, X=t0, Y=t1)
        output t3
      }
      output y)");
}

TEST(FuseElementwise, NeverMaterialisesAFillOrAnExpansion) {
  const CompiledProgram program = Compile(R"(
      input x: float32[1]
      wide = expand_v2(X=x, shape=[300, 200])
      ones = fill_constant(shape=[300, 200], value=1)
      y = elementwise_add(X=wide, Y=ones)
      output y)");
  const std::vector<StepInfo> steps = program.steps();
  EXPECT_THAT(steps[0].reason, HasSubstr("only its shape is needed"));
  EXPECT_THAT(steps[1].reason, HasSubstr("only its shape is needed"));
  EXPECT_EQ(program.Run({{"x", Floats({2})}})[0].ToVector<float>(),
            std::vector<float>(60000, 3));
}

TEST(FuseElementwise, LeavesWhatOthersRead) {
  ExpectNoRewrite("fuse_elementwise", R"(
      input x: float32[2]
      a = exp(X=x)
      b = relu(X=a)
      output a, b)");
}

TEST(FuseElementwise, PutsAFunctionOfAProductIntoIt) {
  ExpectRewrite({"fuse_elementwise"}, R"(
      input x: float32[n, 3]
      input w: float32[3, 16]
      a = matmul_v2(X=x, Y=w)
      b = tanh(X=a)
      y = elementwise_mul(X=a, Y=b)
      output y)",
                R"(
      y = activated_matmul(X=x, Y=w) function {
        t0 = tanh(X=x0)
        t1 = elementwise_mul(X=x0, Y=t0)
        output t1
      }
      output y)");
}

TEST(FuseElementwise, SplitsAChainThatIsTooLongOrTooWide) {
  std::string text = "input v0: float32[5000]\n";
  for (int i = 0; i < 100; ++i) {
    const std::string at = std::to_string(i);
    if (i < 40) text += "input y" + at + ": float32[5000]\n";
    text += "v" + std::to_string(i + 1) + " = elementwise_sub(X=y" +
            std::to_string(std::min(i, 39)) + ", Y=v" + at + ")\n";
  }
  text += "output v100";
  const Scope feeds = RandomFeeds(ParseProgram(text));
  EXPECT_LT(Compile(text).steps().size(), 8);
  EXPECT_TRUE(Agree(Compile(text).Run(feeds),
                    Compile(text, {.optimize = false}).Run(feeds)));
}

TEST(FuseElementwise, ErrorsNameTheOperatorsOfTheProgram) {
  const CompiledProgram program = Compile(R"(
      input x: float32[?]
      input y: float32[?]
      a = elementwise_add(X=x, Y=y)
      b = relu(X=a)
      output b)");
  EXPECT_THAT(
      ([&] { program.Run({{"x", Floats({1, 2})}, {"y", Floats({1, 2, 3})}}); }),
      ThrowsError(":4:", "elementwise_add", "[2]", "[3]"));
}

TEST(ElementwiseChain, RefusesABodyThatIsNoFunctionOfElements) {
  EXPECT_THAT(
      [] {
        Compile(R"(
            input x: float32[2]
            y = elementwise_chain(X=[x], rank=1, first_axes=[0]) function {
              input e
              s = softmax(X=e)
              output s
            }
            output y)");
      },
      ThrowsError("softmax is not elementwise"));
}

TEST(FoldIntoWeights, LeavesWhatWouldOverflowOrIsMeantToRound) {
  for (const std::string attribute : {"scale=1e20", "bias=12582912"}) {
    ExpectNoRewrite("fold_into_weights", R"(
        input x: float32[2, 2]
        const w: float32[2, 1] = [1e20, 0.7]
        const b: float32[1] = [0.25]
        product = fc(Input=x, W=w, Bias=b)
        y = scale(X=product, )" + attribute + ")\noutput y");
  }
}

TEST(FuseElementwise, GivesNoLoDThatTheOperatorsWouldNot) {
  ExpectNoRewrite("fuse_elementwise", R"(
      input c: bool[?] lod 1
      input x: float32[?]
      chosen = where(Condition=c, X=x, Y=x)
      y = relu(X=chosen)
      output y)");
}

}  // namespace
}  // namespace oarlock
