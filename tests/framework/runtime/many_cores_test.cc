// Work is counted here and not timed, so these tests need no more than one
// core.

#include <string>
#include <vector>

#include "oarlock/framework/runtime/profile.h"
#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

struct Layer {
  const char* name;
  const char* x;
  const char* w;
  const char* statements;
};

class ManyCores : public testing::TestWithParam<Layer> {};

TEST_P(ManyCores, DivideALayerEvenlyAndAgree) {
  const Layer& layer = GetParam();
  Program program = ParseProgram(std::string("input x: float32") + layer.x +
                                 "\ninput w: float32" + layer.w + "\n" +
                                 layer.statements + "\noutput y");
  const Scope feeds = RandomFeeds(program);
  MakeConstants(feeds, &program);
  const Tensor& x = *feeds.FindVar("x");
  const auto expected = Executor({.threads = 1}).Run(program, {{"x", x}});
  for (const int threads : {8, 24, 64}) {
    Runner runner(Executor({.threads = threads}).Compile(program));
    std::vector<Tensor> outputs;
    const std::vector<StepSample> steps =
        internal::Profiler::Run(&runner, {&x, 1}, &outputs);
    EXPECT_TRUE(Agree(outputs, expected));
    EXPECT_GE(std::ranges::max(steps, {}, &StepSample::operations).busy_threads,
              0.7 * threads)
        << threads;
  }
}

INSTANTIATE_TEST_SUITE_P(
    , ManyCores,
    testing::Values(
        Layer{"Stem", "[1, 3, 224, 224]", "[32, 3, 3, 3]",
              "y = conv2d(Input=x, Filter=w, strides=[2, 2], paddings=[1, 1])"},
        Layer{"Early3x3", "[1, 64, 56, 56]", "[64, 64, 3, 3]",
              "y = conv2d(Input=x, Filter=w, paddings=[1, 1])"},
        Layer{"Late3x3", "[1, 256, 14, 14]", "[256, 256, 3, 3]",
              "y = conv2d(Input=x, Filter=w, paddings=[1, 1])"},
        Layer{"Late1x1", "[1, 512, 7, 7]", "[2048, 512, 1, 1]",
              "y = conv2d(Input=x, Filter=w)"},
        Layer{"Depthwise", "[1, 576, 14, 14]", "[576, 1, 5, 5]",
              "y = conv2d(Input=x, Filter=w, paddings=[2, 2], groups=576)"},
        Layer{"Tokens", "[1, 128, 384]", "[384, 384]",
              "y = matmul_v2(X=x, Y=w)"},
        Layer{"OneRow", "[1, 576]", "[576, 4096]", "y = matmul_v2(X=x, Y=w)"},
        Layer{"Attention", "[1, 6, 197, 64]", "[1, 6, 197, 64]",
              "s = matmul_v2(X=x, Y=w, trans_y=true)\np = softmax(X=s)\ny = "
              "matmul_v2(X=p, Y=w)"}),
    [](const auto& layer) { return layer.param.name; });

}  // namespace
}  // namespace oarlock
