#include <cmath>
#include <string>
#include <vector>

#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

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

}  // namespace
}  // namespace oarlock
