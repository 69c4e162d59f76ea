#include "oarlock/operators/composite.h"

#include <array>
#include <cmath>

#include "oarlock/autodiff/backward.h"
#include "oarlock/autodiff/eager.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

REGISTER_COMPOSITE_OP(
    square_plus, [](const Expr& x, const Expr& y) { return (x * x) + y; },
    "X * X + Y.");

std::array<Expr, 2> ItselfAndNested(const Expr& x) {
  return {x, Apply("square_plus", x, x)};
}
REGISTER_COMPOSITE_OP(itself_and_nested, ItselfAndNested, "X, and X * X + X.");

REGISTER_COMPOSITE_OP(
    endless, [](const Expr& x) { return Apply("endless", x); },
    "It uses itself.");

Expr Dropped(const Expr& x) {
  return Apply(
      "dropout", x,
      {{"is_test", false}, {"dropout_implementation", "upscale_in_train"}});
}
REGISTER_COMPOSITE_OP(dropped, Dropped, "Dropout.");

TEST(Composite, IsInlinedAndFused) {
  constexpr const char* kText =
      "input x: float32[n]\na, b = itself_and_nested(X=x)\noutput b, a";
  for (const bool optimize : {false, true}) {
    const auto outputs =
        Compile(kText, {.optimize = optimize}).Run({{"x", Floats({2, -3})}});
    EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(6, 6));
    EXPECT_THAT(outputs[1].ToVector<float>(), ElementsAre(2, -3));
  }
  EXPECT_THAT(StepsOf(Compile(
                  "input x: float32[n]\ny = square_plus(X=x, Y=x)\noutput y")),
              ElementsAre("elementwise_chain cpu/float32"));
}

TEST(Composite, HasItsDefinitionsTypes) {
  const VarDesc y = Compile(
                        "input a: int32[n, 1]\ninput b: int32[3]\ny = "
                        "square_plus(X=a, Y=b)\noutput y")
                        .outputs()[0];
  EXPECT_EQ(y.dtype, DataType::kInt32);
  EXPECT_EQ(y.dims.ToString(), "[n, 3]");
  EXPECT_THAT(
      [] {
        Compile(
            "input a: float32[2]\ninput b: float32[3]\ny = square_plus(X=a, "
            "Y=b)");
      },
      ThrowsError("square_plus", "elementwise_add"));
}

TEST(Composite, RunsOnAGpu) {
  const auto steps =
      Executor(CUDAPlace(0))
          .Explain(ParseProgram(
              "input x: float32[4]\ny = square_plus(X=x, Y=x)\noutput y"));
  EXPECT_TRUE(std::ranges::none_of(steps, &StepInfo::is_fallback));
}

TEST(Composite, IsDifferentiated) {
  Program program = ParseProgram(
      "input x: float32[2]\ny = square_plus(X=x, Y=x)\ny = square_plus(X=y, "
      "Y=x)");
  program.outputs = {AppendBackward(&program, "y", {"x"})[0].grad};
  // 2 (x^2 + x) (2 x + 1) + 1
  EXPECT_THAT(
      Executor().Run(program, {{"x", Floats({1, 2})}})[0].ToVector<float>(),
      ElementsAre(13, 61));

  const Expr x = eager::ToTensor(Floats({1, 2}), /*stop_gradient=*/false);
  eager::Backward(Apply("square_plus", {{"Y", x * 10}, {"X", x}}));
  EXPECT_THAT(eager::Value(eager::Grad(x)).ToVector<float>(),
              ElementsAre(12, 14));
}

TEST(Composite, DrawsOnceForBothDirections) {
  const Expr x = eager::ToTensor(Floats(std::vector<float>(64, 1)),
                                 /*stop_gradient=*/false);
  const Expr y = Apply("dropped", x);
  eager::Backward(y);
  EXPECT_EQ(eager::Value(eager::Grad(x)).ToVector<float>(),
            eager::Value(y).ToVector<float>());
}

TEST(Composite, MayNotUseItself) {
  EXPECT_THAT([] { Compile("input x: float32[2]\ny = endless(X=x)"); },
              ThrowsError("its own operator"));
}

}  // namespace
}  // namespace oarlock
