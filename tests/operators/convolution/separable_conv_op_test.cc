// The optimised methods are checked against the plain loops of float64.

#include <string>
#include <vector>

#include "oarlock/testing/op_test.h"
#include "tests/operators/constants.h"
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

OP_TEST(separable_conv2d, PadsWithZerosAfterTheExpansion) {
  test.Input("Input", {1, 1, 1, 3}, {1, 2, 3});
  test.Input("ExpandFilter", {2, 1, 1, 1}, {1, -1});
  test.Input("ExpandBias", {2}, {0, 2});
  test.Attr("expand_activation", kFusedRelu);
  // The expanded lines are 1 2 3 and 1 0 0, and become 3 6 5 and 2 1 0.
  test.Input("Filter", {2, 1, 1, 3}, {1, 1, 1, 1, 2, 3});
  test.Attr("groups", 2);
  test.Attr("paddings", {0, 1});
  test.Input("ProjectFilter", {1, 2, 1, 1}, {1, 10});
  test.Input("Residual", {1, 1, 1, 3}, {100, 200, 300});
  test.Expect("Output", {1, 1, 1, 3}, {123, 216, 305});
}

}  // namespace
}  // namespace oarlock
