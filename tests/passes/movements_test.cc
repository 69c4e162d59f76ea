#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// Checks that optimising keeps the results. Returns the steps' types.
std::vector<std::string> OptimizedSteps(const std::string& text) {
  Program program = ParseProgram(text);
  const Scope all = RandomFeeds(program);
  MakeConstants(all, &program);
  const Scope feeds = {{"x", *all.FindVar("x")}};
  const CompiledProgram compiled = Executor().Compile(program);
  EXPECT_TRUE(Agree(compiled.Run(feeds),
                    Executor({.optimize = false}).Run(program, feeds)));
  std::vector<std::string> types;
  for (const StepInfo& step : compiled.steps()) types.push_back(step.type);
  return types;
}

using testing::Contains;
using testing::Not;

TEST(SimplifyMovements, RecognizesAShuffle) {
  ExpectRewrite({"simplify_movements"}, R"(
      input x: float32[1, 6, 2, 5]
      a = reshape2(X=x, shape=[1, 2, 3, 2, 5])
      b = transpose2(X=a, axis=[0, 2, 1, 3, 4])
      y = reshape2(X=b, shape=[1, 6, 2, 5])
      output y)",
                R"(
      y = channel_shuffle(X=x, groups=2)
      output y)");
}

TEST(SimplifyMovements, LetsAConvolutionPadWithZerosOnly) {
  const auto padded_with = [](const std::string& value) {
    return OptimizedSteps(R"(
        input x: float32[1, 2, 5, 5]
        input w: float32[3, 2, 3, 3]
        p = pad(X=x, paddings=[0, 0, 0, 0, 0, 1, 2, 1], pad_value=)" +
                          value + R"()
        y = conv2d(Input=p, Filter=w, paddings=[1, 0])
        output y)");
  };
  EXPECT_THAT(padded_with("0"), Not(Contains("pad")));
  EXPECT_THAT(padded_with("1"), Contains("pad"));
}

TEST(SimplifyMovements, AttentionSharesRepeatedHeads) {
  EXPECT_THAT(OptimizedSteps(R"(
      input x: float32[1, 2, 5, 8]
      input q: float32[1, 6, 3, 8]
      a = unsqueeze2(X=x, axes=[2])
      b = expand_v2(X=a, shape=[1, 2, 3, 5, 8])
      k = reshape2(X=b, shape=[1, 6, 5, 8])
      s = matmul_v2(X=q, Y=k, trans_y=true)
      p = softmax(X=s)
      y = matmul_v2(X=p, Y=k)
      output y)"),
              ElementsAre("tiled_attention"));
}

TEST(SimplifyMovements, AttentionSharesTheHeadsOfAGrowingCache) {
  EXPECT_THAT(OptimizedSteps(R"(
      input x: float32[batch, 2, ?, 8]
      input q: float32[1, 6, 3, 8]
      const rest: int64[3] = [6, -1, 8]
      sizes = shape64(Input=x)
      batch = slice(Input=sizes, axes=[0], starts=[0], ends=[1])
      last = slice(Input=sizes, axes=[0], starts=[2], ends=[4])
      heads = slice(Input=rest, axes=[0], starts=[0], ends=[1])
      joined = concat(X=[batch, heads, last])
      a = unsqueeze2(X=x, axes=[2])
      b = expand_v2(X=a, shape=[-1, -1, 3, -1, -1])
      k = reshape2(X=b, Shape=joined)
      s = matmul_v2(X=q, Y=k, trans_y=true)
      p = softmax(X=s)
      y = matmul_v2(X=p, Y=k)
      output y)"),
              ElementsAre("tiled_attention"));
}

TEST(SimplifyMovements, AttentionTakesABiasAndAMaskForEachWindow) {
  EXPECT_THAT(OptimizedSteps(R"(
      input x: float32[6, 2, 5, 8]
      input bias: float32[2, 5, 5]
      input mask: float32[1, 3, 1, 5, 5]
      s = matmul_v2(X=x, Y=x, trans_y=true)
      a = elementwise_add(X=s, Y=bias)
      b = reshape2(X=a, shape=[2, 3, 2, 5, 5])
      c = elementwise_add(X=b, Y=mask)
      d = reshape2(X=c, shape=[-1, 2, 5, 5])
      p = softmax(X=d)
      y = matmul_v2(X=p, Y=x)
      output y)"),
              AllOf(Contains("tiled_attention"), Not(Contains("softmax"))));
}

TEST(KeepSignalsAsImages, LetsAnActivationFuseBetweenConvolutions) {
  EXPECT_THAT(OptimizedSteps(R"(
      input x: float32[1, 4, 1, 9]
      input w: float32[4, 4, 1, 3]
      a = conv2d(Input=x, Filter=w)
      b = slice(Input=a, axes=[2], starts=[0], ends=[1], decrease_axis=[2])
      c = relu(X=b)
      d = unsqueeze2(X=c, axes=[2])
      y = conv2d(Input=d, Filter=w)
      output y)"),
              AllOf(Not(Contains("relu")), Not(Contains("unsqueeze2"))));
}

TEST(RecognizeRotary, NeedsTheSecondHalfNegated) {
  const auto scaled_by = [](const std::string& factor) {
    return OptimizedSteps(R"(
        input x: float32[3, 2, 8]
        input cos: float32[2, 8]
        input sin: float32[2, 8]
        a, b = split(X=x, axis=2, num=2)
        c = scale(X=b, scale=)" +
                          factor + R"()
        d = concat(X=[c, a], axis=-1)
        e = elementwise_mul(X=x, Y=cos)
        f = elementwise_mul(X=d, Y=sin)
        y = elementwise_add(X=e, Y=f)
        output y)");
  };
  EXPECT_THAT(scaled_by("-1"), ElementsAre("rotary_embedding"));
  EXPECT_THAT(scaled_by("2"), Not(Contains("rotary_embedding")));
}

TEST(RecognizeLayerNorm, TakesAnRmsNormWithItsWeights) {
  EXPECT_THAT(OptimizedSteps(R"(
      input x: float32[3, 8]
      input w: float32[8]
      a = square(X=x)
      b = reduce_mean(X=a, dim=[-1], keep_dim=true)
      c = scale(X=b, bias=0.001)
      d = rsqrt(X=c)
      e = elementwise_mul(X=x, Y=d)
      y = elementwise_mul(X=w, Y=e)
      output y)"),
              ElementsAre("rms_norm"));
}

TEST(HoistLoopInvariants, MultipliesAllStepsOfARecurrenceAtOnce) {
  const std::string text = R"(
      input x: float32[4, 2, 3]
      input w: float32[3, 3]
      input h: float32[2, 3]
      const zero: int64[] = 0
      const yes: bool[] = true
      count, y, same = while(Cond=yes, X=[zero, h, w], Shared=[x]) body {
        input i, h, w, x
        const one: int64[] = 1
        const steps: int64[] = 4
        row = gather(X=x, Index=i, keep_index_shape=true)
        a = matmul_v2(X=row, Y=w)
        b = elementwise_add(X=a, Y=h)
        next = tanh(X=b)
        j = elementwise_add(X=i, Y=one)
        more = less_than(X=j, Y=steps)
        output more, j, next, w
      }
      output y)";
  EXPECT_THAT(OptimizedSteps(text), Contains("while"));
  Program program = ParseProgram(text);
  MakeConstants(RandomFeeds(program), &program);
  program = InferTypes(program);
  const std::vector<PassInfo> all = AllPasses();
  ASSERT_TRUE(std::ranges::find(all, "hoist_loop_invariants", &PassInfo::name)
                  ->run(&program, CPUPlace()));
  const BodyMap& bodies = program.main().ops.back().bodies;
  const auto product = testing::Field(&OpDesc::type, "matmul_v2");
  EXPECT_THAT(bodies.at("setup")->main().ops, Contains(product));
  EXPECT_THAT(bodies.at("body")->main().ops, Not(Contains(product)));
}

}  // namespace
}  // namespace oarlock
