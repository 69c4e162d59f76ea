// The methods that only large or optimised programs reach, against the plain
// loops of float64.

#include <string>
#include <tuple>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

// `text` has T for its dtype, and operators that take float64.
void ExpectLikeFloat64(const std::string& text, const std::string& step) {
  const auto with = [&](const std::string& dtype) {
    std::string typed = text;
    for (size_t at = 0; (at = typed.find(" T[")) != std::string::npos;) {
      typed.replace(at + 1, 1, dtype);
    }
    return ParseProgram(typed);
  };
  const Program narrow = with("float32");
  const Scope feeds = RandomFeeds(narrow);
  Scope wide_feeds;
  for (const std::string& name : narrow.inputs) {
    const Tensor& feed = *feeds.FindVar(name);
    const std::vector<float> values = feed.ToVector<float>();
    wide_feeds.Var(name) = Tensor::FromVector(
        feed.dims(), std::vector<double>(values.begin(), values.end()));
  }
  const auto expected =
      Executor({.optimize = false}).Run(with("float64"), wide_feeds);
  // Some methods are only for constant weights.
  Program weighted = narrow;
  MakeConstants(feeds, &weighted);
  for (const Program& form : {narrow, weighted}) {
    for (const int threads : {1, 3}) {
      const CompiledProgram program =
          Executor({.threads = threads}).Compile(form);
      EXPECT_THAT(StepsOf(program),
                  testing::Contains(testing::StartsWith(step)));
      EXPECT_TRUE(Agree(program.Run(feeds), expected)) << text;
    }
  }
}

TEST(SeparableConvolution, GoesLineByLineThroughLargeImages) {
  for (const std::string window : {"3, 3", "5, 5", "2, 3"}) {
    for (const std::string strides : {"[1, 1]", "[2, 2]"}) {
      ExpectLikeFloat64(R"(
          input x: T[2, 6, 50, 61]
          input expand: T[52, 6, 1, 1]
          input project: T[9, 52, 1, 1]
          input filter: T[52, 1, )" +
                            window + R"(]
          a = conv2d(Input=x, Filter=expand)
          b = swish(X=a)
          c = conv2d(Input=b, Filter=filter, groups=52, paddings=[2, 1], strides=)" +
                            strides + R"()
          d = hard_swish(X=c)
          y = conv2d(Input=d, Filter=project)
          output y)",
                        "separable_conv2d");
    }
  }
}

// Each between two others, of which the division shows the sign of a zero.
TEST(RegisterChain, GivesWhatTheOperatorsGiveOneByOne) {
  std::vector<std::string> calls = {
      "abs(X=v)",
      "square(X=v)",
      "relu(X=v)",
      "leaky_relu(X=v)",
      "scale(X=v, scale=3, bias=1)",
      "scale(X=v, scale=3, bias=1, bias_after_scale=false)",
      "scale(X=v, scale=-1, bias=-0.0)"};
  for (const std::string type :
       {"elementwise_add", "elementwise_sub", "elementwise_mul",
        "elementwise_div", "elementwise_max", "elementwise_min",
        "where_positive"}) {
    for (const char* operands : {"(X=v, Y=y)", "(X=x, Y=v)", "(X=v, Y=v)",
                                 "(X=v, Y=c)", "(X=c, Y=v)"}) {
      calls.push_back(type + operands);
    }
  }
  const std::vector<float> special = {0, -0.0F, 1, -2, 0.5, NAN, INFINITY};
  // It leaves a rest for each size of block.
  std::vector<float> x(256 + 64 + 16 + 3);
  std::vector<float> y(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = special[i % 7];
    y[i] = special[i / 7 % 7];
  }
  const Scope feeds = {{"x", Floats(x)}, {"y", Floats(y)}};
  for (const std::string& call : calls) {
    const std::string text =
        "input x: float32[?]\ninput y: float32[?]\nconst c: float32[] = "
        "0.75\nv = elementwise_mul(X=x, Y=y)\nv = " +
        call + "\nv = elementwise_div(X=x, Y=v)\noutput v";
    const CompiledProgram fused = Compile(text);
    ASSERT_THAT(StepsOf(fused),
                ElementsAre(testing::StartsWith("elementwise_chain")));
    EXPECT_THAT(
        fused.Run(feeds)[0].ToVector<float>(),
        testing::Pointwise(
            testing::NanSensitiveFloatEq(),
            Compile(text, {.optimize = false}).Run(feeds)[0].ToVector<float>()))
        << call;
  }
}

// In units in the last place, over the floats from `low` to `high`.
double WorstError(const std::string& type, double (*exact)(double), float low,
                  float high) {
  std::vector<float> values;
  for (int i = 0; i <= 20000; ++i) {
    values.push_back(std::lerp(low, high, static_cast<float>(i) / 20000));
  }
  const std::vector<float> results =
      Compile("input x: float32[?]\ny = " + type + "(X=x)\noutput y")
          .Run({{"x", Floats(values)}})[0]
          .ToVector<float>();
  double worst = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double expected = exact(values[i]);
    const float size = std::abs(static_cast<float>(expected));
    worst = std::max(worst, std::abs(results[i] - expected) /
                                (std::nextafter(size, 2 * size + 1) - size));
  }
  return worst;
}

TEST(VectorFunctions, AreWithinAFewUnitsInTheLastPlace) {
  EXPECT_LE(WorstError("exp", std::exp, -103, 88.5), 2);
  for (const float bound : {1e-20F, 0.01F, 1.F, 12.F}) {
    EXPECT_LE(WorstError("tanh", std::tanh, -bound, bound), 4);
    EXPECT_LE(WorstError("erf", std::erf, -bound, bound), 8);
  }
}

}  // namespace
}  // namespace oarlock
