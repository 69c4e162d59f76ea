#include <string>

#include "absl/strings/str_replace.h"
#include "oarlock/framework/compile/optimization.h"
#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

std::vector<float> RunOnHalves(const std::string& body,
                               const std::vector<Scalar>& x) {
  const Program program =
      ParseProgram("input x: float16[n]\n" + body +
                   "\nz = cast(X=y, out_dtype=float32)\noutput z");
  const Scope feeds = {
      {"x", Tensor::FromValues(DataType::kFloat16, {x.size()}, x)}};
  return Executor().Run(program, feeds)[0].ToVector<float>();
}

TEST(WidenHalves, KeepsWhatAHalfWouldLoseOnTheWay) {
  EXPECT_THAT(
      RunOnHalves("s = elementwise_mul(X=x, Y=x)\ny = sqrt(X=s)", {1000}),
      ElementsAre(1000));
}

TEST(WidenHalves, StillRoundsWhereAProgramMeansTo) {
  EXPECT_THAT(
      RunOnHalves("s = scale(X=x, bias=1536)\ny = scale(X=s, bias=-1536)",
                  {2.25, 2.75}),
      ElementsAre(2, 3));
  // In float16, 0.1 * 10 is 1. The exact product is below it.
  EXPECT_THAT(RunOnHalves("s = scale(X=x, scale=10)\ny = floor(X=s)", {0.1}),
              ElementsAre(1));
  EXPECT_THAT(RunOnHalves(R"(w = cast(X=x, out_dtype=float32)
                             s = scale(X=w, bias=0.0001)
                             h = cast(X=s, out_dtype=float16)
                             y = relu(X=h))",
                          {1}),
              ElementsAre(1));
}

TEST(WidenHalves, LeavesALoneOperatorToItsOwnKernel) {
  EXPECT_THAT(
      StepsOf(Compile(
          "input x: float16[n]\ny = elementwise_add(X=x, Y=x)\noutput y")),
      ElementsAre("elementwise_add cpu/float16"));
}

TEST(WidenHalves, AClampOfHalvesBecomesAnActivation) {
  const std::string clamp = R"(
      const low: float16[] = 0
      const high: float16[] = 6
      m = elementwise_max(X=x, Y=low)
      y = elementwise_min(X=m, Y=high))";
  EXPECT_THAT(RunOnHalves(clamp, {-1, 2.5, 7}), ElementsAre(0, 2.5, 6));
  const Program program =
      ParseProgram("input x: float16[n]" + clamp + "\noutput y");
  EXPECT_THAT(ToText(Optimize(program, {}).graph.ToProgram()),
              HasSubstr("clip("));
}

// The kernel keeps these at 16 bits, and has a way for few rows and one for
// many.
TEST(WidenHalves, LargeWeightsGiveWhatFloat64Does) {
  for (const std::string half : {"float16", "bfloat16"}) {
    for (const std::string rows : {"1", "2", "50"}) {
      const std::string text =
          absl::StrReplaceAll(R"(
          input x: float32[ROWS, 301]
          input w: float32[251, 301]
          input b: float32[251]
          small = scale(X=w, scale=0.01)
          h = cast(X=small, out_dtype=HALF)
          wide_w = cast(X=h, out_dtype=WIDE)
          wide_x = cast(X=x, out_dtype=WIDE)
          wide_b = cast(X=b, out_dtype=WIDE)
          p = matmul_v2(X=wide_x, Y=wide_w, trans_y=true)
          s = elementwise_add(X=p, Y=wide_b)
          y = tanh(X=s)
          output y)",
                              {{"ROWS", rows}, {"HALF", half}});
      Program program =
          ParseProgram(absl::StrReplaceAll(text, {{"WIDE", "float32"}}));
      const Scope feeds = RandomFeeds(program);
      MakeConstants(feeds, &program);
      const Program exact =
          ParseProgram(absl::StrReplaceAll(text, {{"WIDE", "float64"}}));
      EXPECT_TRUE(Agree(Executor().Run(program, {{"x", *feeds.FindVar("x")}}),
                        Executor().Run(exact, feeds), 1e-6))
          << half << " " << rows;
    }
  }
}

TEST(WidenHalves, ALargeFilterGivesWhatItDoesWhenFed) {
  for (const std::string half : {"float16", "bfloat16"}) {
    const Program fed = ParseProgram(absl::StrReplaceAll(R"(
        input x: float32[1, 1024, 2, 3]
        input w: float32[1030, 1024, 1, 1]
        h = cast(X=w, out_dtype=HALF)
        wide = cast(X=h, out_dtype=float32)
        y = conv2d(Input=x, Filter=wide)
        output y)",
                                                         {{"HALF", half}}));
    const Scope feeds = RandomFeeds(fed);
    Program constant = fed;
    MakeConstants(feeds, &constant);
    EXPECT_TRUE(Agree(Executor().Run(constant, {{"x", *feeds.FindVar("x")}}),
                      Executor().Run(fed, feeds), 0));
  }
}

}  // namespace
}  // namespace oarlock
