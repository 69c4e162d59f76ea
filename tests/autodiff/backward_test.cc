#include "oarlock/autodiff/backward.h"

#include "oarlock/autodiff/gradient.h"
#include "oarlock/operators/elementwise.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using testing::Field;

struct Tripled {
  template <typename T>
  T operator()(T x) const {
    return 3 * x;
  }
};

REGISTER_ELEMENTWISE_OP(lacks_a_maker, Tripled, "", kTypes<float>);
REGISTER_ELEMENTWISE_OP(forgets_its_input, Tripled, "", kTypes<float>);
REGISTER_OP_GRADIENT(forgets_its_input,
                     [](const GradContext& ctx) { ctx.OutputGrad("Out"); });
REGISTER_ELEMENTWISE_OP(gives_one_number, Tripled, "", kTypes<float>);
REGISTER_OP_GRADIENT(gives_one_number, [](const GradContext& ctx) {
  ctx.SetInputGrad("X", Apply("mean", ctx.OutputGrad("Out")));
});

// That of the variable `loss` for `w`, optimised and not.
std::vector<double> GradientOfW(const std::string& text,
                                const Scope& feeds = {}) {
  Program program = ParseProgram(text + "\noutput loss");
  program.outputs = {AppendBackward(&program, "loss", {"w"})[0].grad};
  const auto run = [&](bool optimize) {
    const Tensor grad =
        Executor({.optimize = optimize}).Compile(program).Run(feeds)[0];
    std::vector<double> values(grad.numel());
    for (int i = 0; i < grad.numel(); ++i) values[i] = grad.at(i).To<double>();
    return values;
  };
  EXPECT_EQ(run(true), run(false));
  return run(true);
}

const std::string kW = "const w: float32[2] = [2, 3]\n";

TEST(AppendBackward, AddsUpEachUse) {
  EXPECT_THAT(GradientOfW(kW + R"(
      square = elementwise_mul(X=w, Y=w)
      loss = elementwise_add(X=square, Y=w))"),
              ElementsAre(5, 7));
}

TEST(AppendBackward, FollowsANameThatIsAssignedAgain) {
  EXPECT_THAT(GradientOfW(kW + R"(
      loss = scale(X=w, scale=2)
      loss = elementwise_mul(X=loss, Y=loss))"),
              ElementsAre(16, 24));
}

TEST(AppendBackward, UndoesABroadcastOverNamedDimensions) {
  const std::string text = R"(
      input x: float32[rows, 2]
      input w: float32[some, 2]
      loss = elementwise_mul(X=x, Y=w))";
  Scope feeds;
  feeds.Var("x") = Tensor::FromVector<float>({2, 2}, {1, 2, 3, 4});
  feeds.Var("w") = Tensor::FromVector<float>({1, 2}, {0, 0});
  EXPECT_THAT(GradientOfW(text, feeds), ElementsAre(4, 6));
  feeds.Var("w") = *feeds.FindVar("x");
  EXPECT_THAT(GradientOfW(text, feeds), ElementsAre(1, 2, 3, 4));
}

TEST(AppendBackward, StopsWhereItIsTold) {
  EXPECT_THAT(GradientOfW(kW + R"(
      fixed = lacks_a_maker(X=w)
      stop_gradient fixed
      loss = elementwise_mul(X=fixed, Y=w))"),
              ElementsAre(6, 9));
}

TEST(AppendBackward, StopsAtCreationOperatorsAndIntegers) {
  EXPECT_THAT(GradientOfW(kW + R"(
      fives = fill_any_like(X=w, value=5)
      whole = cast(X=w, out_dtype=int32)
      back = cast(X=whole, out_dtype=float32)
      factor = elementwise_add(X=fives, Y=back)
      loss = elementwise_mul(X=factor, Y=w))"),
              ElementsAre(7, 8));
}

TEST(AppendBackward, FixesResizableSizesOnlyIfARankDependsOnThem) {
  const std::string start =
      kW + "input x: float32[1, 2] resizable\ny = elementwise_mul(X=x, Y=w)\n";
  Scope feeds;
  feeds.Var("x") = Tensor::FromVector<float>({2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(GradientOfW(start + "loss = assign(X=y)", feeds),
              ElementsAre(4, 6));
  feeds.Var("x") = Tensor::FromVector<float>({1, 2}, {1, 2});
  EXPECT_THAT(GradientOfW(start + "loss = squeeze2(X=y, axes=[0])", feeds),
              ElementsAre(1, 2));
}

TEST(AppendBackward, DifferentiatesHalves) {
  EXPECT_THAT(
      GradientOfW(
          "const w: float16[2] = [2, 3]\nloss = elementwise_mul(X=w, Y=w)"),
      ElementsAre(4, 6));
}

TEST(AppendBackward, DifferentiatesAGradient) {
  Program program = ParseProgram(kW + "loss = pow(X=w, factor=3)\noutput loss");
  const std::string slope = AppendBackward(&program, "loss")[0].grad;
  program.outputs = {slope, AppendBackward(&program, slope)[0].grad};
  const auto results = Executor().Compile(program).Run();
  EXPECT_THAT(results[0].ToVector<float>(), ElementsAre(12, 27));
  EXPECT_THAT(results[1].ToVector<float>(), ElementsAre(12, 18));
}

constexpr const char* kSeveralWeights = R"(
    const w: float32[2] = [2, 3]
    const frozen: float32[2] = [1, 1]
    const unused: float32[2] = [1, 1]
    const factor: float32[] = 2
    stop_gradient frozen, factor
    y = elementwise_mul(X=w, Y=frozen)
    loss = elementwise_mul(X=y, Y=factor)
    output loss)";

TEST(AppendBackward, ChoosesTheWeightsThatTheLossDependsOn) {
  Program program = ParseProgram(kSeveralWeights);
  EXPECT_THAT(AppendBackward(&program, "loss"),
              ElementsAre(AllOf(Field(&ParamGrad::param, "w"),
                                Field(&ParamGrad::grad, "w@GRAD"))));
}

TEST(AppendBackward, GivesAProgramThatSavesInEachFormat) {
  for (const char* name : {"m.oar", "m.pdmodel"}) {
    const ScratchFolder folder;
    Save(ParseProgram(kSeveralWeights), folder / name);
    Program program = LoadProgram(folder / name);
    const auto pairs = AppendBackward(&program, "loss");
    ASSERT_EQ(pairs.size(), 1) << name;
    program.outputs = {pairs[0].grad};
    Save(program, folder / name);
    EXPECT_THAT(Executor()
                    .Compile(LoadProgram(folder / name))
                    .Run()[0]
                    .ToVector<float>(),
                ElementsAre(2, 2));
  }
}

TEST(AppendBackward, NamesAnOperatorWithoutAMakerAndChangesNothing) {
  Program program = ParseProgram(kW + "loss = lacks_a_maker(X=w)\noutput loss");
  const std::string before = ToText(program);
  EXPECT_THAT([&] { AppendBackward(&program, "loss"); },
              ThrowsError("lacks_a_maker", "grad maker"));
  EXPECT_EQ(ToText(program), before);
}

TEST(AppendBackward, CatchesAMakersMistakes) {
  EXPECT_THAT([] { GradientOfW(kW + "loss = forgets_its_input(X=w)"); },
              ThrowsError("forgets_its_input", "X"));
  EXPECT_THAT([] { GradientOfW(kW + "loss = gives_one_number(X=w)"); },
              ThrowsError("gives_one_number", "[2]"));
}

TEST(AppendBackward, RefusesALossWithoutAGradient) {
  EXPECT_THAT([] { GradientOfW(kW + "loss = fill_any_like(X=w, value=1)"); },
              ThrowsError("no gradient leads from 'loss'"));
  EXPECT_THAT([] { GradientOfW(kW + "loss = arg_max(X=w, axis=0)"); },
              ThrowsError("'loss' is int64"));
}

}  // namespace
}  // namespace oarlock
