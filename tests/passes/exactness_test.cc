// Optimising changes no result that is exact as written, and nothing that a
// step function reads.

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// Inputs other than x become constants of random weights.
std::vector<float> RunOptimized(const std::string& text, const Tensor& x) {
  Program program = ParseProgram(text);
  MakeConstants(RandomFeeds(program), &program);
  const std::vector<Tensor> results = Executor().Run(program, {{"x", x}});
  EXPECT_TRUE(
      Agree(results, Executor({.optimize = false}).Run(program, {{"x", x}}), 0))
      << text;
  std::vector<float> values;
  for (int64_t i = 0; i < results[0].numel(); ++i) {
    values.push_back(results[0].at(i).To<float>());
  }
  return values;
}

TEST(Exactness, TheMeanOfAFlatImageIsItsGreyLevel) {
  std::vector<float> levels;
  std::vector<float> pixels;
  for (int level = 0; level < 256; ++level) {
    levels.push_back(static_cast<float>(level));
    pixels.insert(pixels.end(), 9, levels.back());
  }
  const std::string blur = R"(
      input x: float32[256, 1, 3, 3]
      const nine: float32[] = 9
      ones = fill_constant(shape=[1, 1, 3, 3], value=1)
      sum = conv2d(Input=x, Filter=ones)
      mean = elementwise_div(X=sum, Y=nine)
  )";
  for (const char* end : {"output mean", "y = floor(X=mean)\noutput y"}) {
    EXPECT_EQ(
        RunOptimized(blur + end, Tensor::FromVector({256, 1, 3, 3}, pixels)),
        levels);
  }
}

TEST(Exactness, ADifferenceIsFormedBeforeItIsScaled) {
  EXPECT_THAT(
      RunOptimized(R"(
      input x: float32[2, 2]
      const w: float32[2, 1] = [100, 1]
      const centre: float32[] = 100000
      const unit: float32[] = 0.3
      sum = matmul_v2(X=x, Y=w)
      centred = elementwise_sub(X=sum, Y=centre)
      y = elementwise_div(X=centred, Y=unit)
      output y)",
                   Tensor::FromVector<float>({2, 2}, {1000, 0, 999, 103})),
      ElementsAre(0, 3 / 0.3F));
}

TEST(Exactness, SoIsThatOfABatchNorm) {
  EXPECT_THAT(
      RunOptimized(R"(
      input x: float32[2, 2]
      const w: float32[2, 1] = [100, 0.37]
      const mean: float32[1] = [100000]
      const variance: float32[1] = [9]
      sum = matmul_v2(X=x, Y=w)
      y = batch_norm(X=sum, Mean=mean, Variance=variance, is_test=true, epsilon=0)
      output y)",
                   Tensor::FromVector<float>({2, 2}, {1000, 0, 1001, 0})),
      ElementsAre(0, testing::FloatEq(100 / 3.F)));
}

TEST(Exactness, AddingAndSubtractingAConstantRounds) {
  std::mt19937 random(1);
  const Tensor x = RandomFloats({20, 30}, random);
  // The constants, and the steps in a unit that they round to.
  for (const auto& [constant, steps] :
       {std::pair<std::string, float>{"[] = 12582912", 1},
        {"[2] = [12582912, 6291456]", 2},
        {"[] = 384", 1 << 15}}) {
    for (const std::string start : {"v = matmul_v2(X=x, Y=w)",
                                    "u = matmul_v2(X=x, Y=w)\n"
                                    "v = layer_norm(X=u)"}) {
      const std::string text =
          "input x: float32[20, 30]\ninput w: float32[30, 2]\nconst c: "
          "float32" +
          constant + "\n" + start + R"(
          up = elementwise_add(X=v, Y=c)
          y = elementwise_sub(X=up, Y=c)
          output y)";
      for (const float value : RunOptimized(text, x)) {
        EXPECT_EQ(value * steps, std::round(value * steps)) << text;
      }
    }
  }
  EXPECT_THAT(RunOptimized(R"(
      input x: float32[1]
      up = scale(X=x, bias=12582912)
      whole = scale(X=up, bias=-12582912)
      gate = sigmoid(X=whole)
      y = elementwise_mul(X=x, Y=gate)
      output y)",
                           Floats({0.25})),
              ElementsAre(0.125));
}

TEST(Exactness, ALargeAddendIsAddedToTheWholeSum) {
  EXPECT_THAT(RunOptimized(R"(
      input x: float32[1, 4]
      const w: float32[4, 1] = [0.4, 0.4, 0.4, 0.4]
      const c: float32[1] = [12582912]
      sum = addmm(Input=c, X=x, Y=w)
      y = relu(X=sum)
      output y)",
                           Floats({1, 1, 1, 1}).Resize({1, 4})),
              ElementsAre(12582914));
}

// Each of the nine terms alone would be rounded away.
TEST(Exactness, SoIsALargeBiasOrResidualOfAConvolution) {
  const std::string start = R"(
      input x: float32[1, 2, 3, 3]
      c = fill_constant(shape=[2], value=12582912)
      r = fill_constant(shape=[1, 2, 1, 1], value=12582912)
      dense = fill_constant(shape=[2, 2, 3, 3], value=0.2)
      own = fill_constant(shape=[2, 1, 3, 3], value=0.4)
  )";
  for (const char* layer : {"y = conv2d(Input=x, Filter=dense, Bias=c)",
                            "y = conv2d(Input=x, Filter=own, Bias=c, groups=2)",
                            "s = conv2d(Input=x, Filter=own, groups=2)\n"
                            "y = elementwise_add(X=s, Y=r)"}) {
    EXPECT_THAT(
        RunOptimized(start + layer + "\noutput y",
                     Floats(std::vector<float>(18, 1)).Resize({1, 2, 3, 3})),
        ElementsAre(12582916, 12582916));
  }
}

TEST(Exactness, AStepFunctionCountsInABodyAndBehindHandMadeWeights) {
  std::mt19937 random(1);
  const std::string start = R"(
      input x: float32[50, 8]
      input w: float32[8, 1]
      const large: float32[1, 2] = [1048576, 1048576]
      sum = matmul_v2(X=x, Y=w)
      v = scale(X=sum, scale=0.3)
      fine = matmul_v2(X=v, Y=large)
  )";
  for (const char* end : {"y = floor(X=fine)", R"(
      same = equal(X=x, Y=x)
      yes = reduce_all(X=same, reduce_all=true)
      y = if(Cond=yes, X=[fine]) then {
        input a
        b = floor(X=a)
        output b
      } else {
        input a
        output a
      })"}) {
    RunOptimized(start + end + "\noutput y", RandomFloats({50, 8}, random));
  }
}

TEST(Exactness, EveryPixelOfAFlatImageIsAPeak) {
  EXPECT_THAT(RunOptimized(R"(
      input x: float32[1, 32, 24, 24]
      input w: float32[32, 32, 3, 3]
      heat = conv2d(Input=x, Filter=w)
      top = pool2d(X=heat, pooling_type="max", ksize=[3, 3], paddings=[1, 1])
      y = equal(X=heat, Y=top)
      output y)",
                           Floats(std::vector<float>(32 * 24 * 24, 0.7))
                               .Resize({1, 32, 24, 24})),
              testing::Each(1));
}

TEST(Exactness, HardSwishIsExactWhereItsDivisionIs) {
  std::vector<float> x;
  std::vector<float> expected;
  for (int i = -80; i <= 80; ++i) {
    x.push_back(static_cast<float>(3 * i) / 64);
    expected.push_back(
        static_cast<float>(i * std::clamp(3 * (i + 64), 0, 384)) / (64 * 128));
  }
  EXPECT_EQ(RunOptimized(R"(
      input x: float32[?]
      const six: float32[] = 6
      shifted = scale(X=x, bias=3)
      gate = relu6(X=shifted)
      gated = elementwise_mul(X=x, Y=gate)
      y = elementwise_div(X=gated, Y=six)
      output y)",
                         Floats(x)),
            expected);
}

// With a factor of 2^20, a step function sees the last bits of its operand.
TEST(Exactness, AStepFunctionSeesWhatItWouldAsWritten) {
  std::mt19937 random(1);
  const Tensor x = RandomFloats({2, 8, 9, 9}, random);
  for (const std::string layer :
       {"v = scale(X=y, scale=0.3, bias=0.1)",
        "p = abs(X=b)\nv = batch_norm(X=y, Scale=b, Bias=b, Mean=b, Variance=p,"
        " is_test=true)",
        "m = pool2d(X=y, pooling_type=\"avg\", global_pooling=true)\n"
        "g = sigmoid(X=m)\ne = elementwise_mul(X=y, Y=g)\n"
        "v = conv2d(Input=e, Filter=w)",
        "s = scale(X=y, bias=3)\ng = relu6(X=s)\n"
        "p = elementwise_mul(X=y, Y=g)\nv = scale(X=p, scale=0.16666667)"}) {
    for (const std::string step :
         {"floor(X=fine)", "round(X=fine)", "cast(X=fine, out_dtype=int32)"}) {
      RunOptimized(R"(
          input x: float32[2, 8, 9, 9]
          input w: float32[8, 8, 1, 1]
          input b: float32[8]
          y = conv2d(Input=x, Filter=w)
          )" + layer + R"(
          flat = reshape2(X=v, shape=[-1])
          fine = scale(X=flat, scale=1048576)
          z = )" + step +
                       "\noutput z",
                   x);
    }
  }
}

// `layer` gives y from x, which has two rows of 300, -300, 100 and -100. On the
// way it passes the largest float16.
void ExpectInFloat16(const std::string& layer, const std::vector<float>& row) {
  const Tensor x = Tensor::FromValues(
      DataType::kFloat16, {2, 4}, {300, -300, 100, -100, 300, -300, 100, -100});
  const Tensor y = Compile("input x: float16[?, 4]\n" + layer + "\noutput y")
                       .Run({{"x", x}})[0];
  ASSERT_EQ(y.dtype(), DataType::kFloat16);
  for (size_t i = 0; i < row.size(); ++i) {
    EXPECT_EQ(y.at(i).To<float>(), float16(row[i])) << layer;
  }
}

TEST(HalfLayers, NormalisationsAreRoundedOnce) {
  const float unit = 1 / std::sqrt(5.F);
  ExpectInFloat16(R"(
      const gamma: float16[4] = [1, 1, 3, 3]
      mean = reduce_mean(X=x, dim=[-1], keep_dim=true)
      centred = elementwise_sub(X=x, Y=mean)
      square = pow(X=centred, factor=2)
      variance = reduce_mean(X=square, dim=[-1], keep_dim=true)
      wider = scale(X=variance, bias=0.001)
      root = sqrt(X=wider)
      plain = elementwise_div(X=centred, Y=root)
      y = elementwise_mul(X=plain, Y=gamma))",
                  {3 * unit, -3 * unit, 3 * unit, -3 * unit});
  const std::string squares = R"(
      square = elementwise_mul(X=x, Y=x)
      sum = reduce_sum(X=square, dim=[1], keep_dim=true)
      mean = scale(X=sum, scale=0.25)
  )";
  ExpectInFloat16(squares + "r = rsqrt(X=mean)\ny = elementwise_mul(X=r, Y=x)",
                  {3 * unit, -3 * unit, unit, -unit});
  ExpectInFloat16(squares + "y = sqrt(X=mean)", {100 / unit});
  ExpectInFloat16(R"(
      logits = scale(X=x, scale=0.0625)
      e = exp(X=logits)
      sum = reduce_sum(X=e, dim=[1], keep_dim=true)
      y = elementwise_div(X=e, Y=sum))",
                  {1, 0, std::exp(-12.5F), 0});
}

TEST(HalfLayers, SoAreStatisticsAndBiasedLayers) {
  const std::string variance = R"(
      high = scale(X=x, scale=0.5, bias=20000)
      total = reduce_sum(X=high, dim=[1], keep_dim=true)
      mean = scale(X=total, scale=0.25)
      centred = elementwise_sub(X=high, Y=mean)
      square = elementwise_mul(X=centred, Y=centred)
  )";
  // In float16, `high` is 20,000 plus or minus 144 and 48.
  ExpectInFloat16(variance + "y = reduce_mean(X=square, dim=[1])",
                  {((144 * 144) + (48 * 48)) / 2.F});
  ExpectInFloat16(R"(
      flipped = flip(X=x, axis=[0])
      products = elementwise_mul(X=x, Y=flipped)
      sum = reduce_sum(X=products, dim=[1])
      wide = cast(X=sum, out_dtype=float32)
      less = scale(X=wide, scale=0.125)
      y = cast(X=less, out_dtype=float16))",
                  {25000});
  const std::string weights = R"(
      const w: float16[4, 1] = [200, -100, 0, 0]
      const b: float16[1] = [-60000]
  )";
  ExpectInFloat16(weights + R"(
      sum = matmul_v2(X=x, Y=w)
      y = elementwise_add(X=b, Y=sum))",
                  {30000});
  ExpectInFloat16(weights + R"(
      image = reshape2(X=x, shape=[2, 4, 1, 1])
      filter = reshape2(X=w, shape=[1, 4, 1, 1])
      sum = conv2d(Input=image, Filter=filter)
      y = elementwise_add(X=sum, Y=b, axis=1))",
                  {30000});
}

TEST(HalfLayers, StillRoundByALargeConstant) {
  ExpectInFloat16(R"(
      size = abs(X=x)
      sum = reduce_sum(X=size, dim=[1])
      share = scale(X=sum, scale=0.003)
      up = scale(X=share, bias=1536)
      y = scale(X=up, bias=-1536))",
                  {2});
}

TEST(HalfLayers, SoAreGatedActivationsAndAttention) {
  ExpectInFloat16(R"(
      const six: float16[] = 6
      large = scale(X=x, scale=100)
      shifted = scale(X=large, bias=3)
      gate = relu6(X=shifted)
      gated = elementwise_mul(X=large, Y=gate)
      y = elementwise_div(X=gated, Y=six))",
                  {30000, 0, 10000, 0});
  ExpectInFloat16(R"(
      scores = matmul_v2(X=x, Y=x, trans_y=true)
      lower = scale(X=scores, scale=0.125)
      shares = softmax(X=lower)
      y = matmul_v2(X=shares, Y=x))",
                  {300, -300, 100, -100});
}

}  // namespace
}  // namespace oarlock
