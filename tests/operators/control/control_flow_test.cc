#include <string>

#include "oarlock/testing/op_test.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

constexpr std::string_view kBranches = R"(
    input c: bool[]
    input x: float32[n]
    const k: float32[1] = [10]
    y, z = if(Cond=c, X=[x, k]) then {
      input x, k
      sum = elementwise_add(X=x, Y=k)
      output sum, x
    }
    else {
      input a
      input b
      output a, b }
    w = relu(X=z)
    output y, w)";

// Appends the count to a list in each pass, and stacks its square.
constexpr std::string_view kLoop = R"(
    input n: int64[1]
    const zero: int64[1] = [0]
    go = less_than(X=zero, Y=n)
    (Out=[count, list], Stacked=[squares]) = while(Cond=go, X=[zero, zero], Shared=[n]) body {
      input i, list, n
      const one: int64[] = [1]
      i = elementwise_add(X=i, Y=one)
      list = concat(X=[list, i])
      square = elementwise_mul(X=i, Y=i)
      go = less_than(X=i, Y=n)
      output go, i, list, square
    }
    output count, list, squares)";

Tensor Bool(bool value) { return Tensor::FromVector<bool>({}, {value}); }

TEST(If, TakesEitherBranchFromRunToRun) {
  const CompiledProgram compiled = Compile(kBranches);
  EXPECT_EQ(compiled.outputs()[0].dims.ToString(), "[n]");
  EXPECT_EQ(compiled.outputs()[1].dims.ToString(), "[?]");
  Runner runner(compiled);
  std::vector<Tensor> out;
  for (int round = 0; round < 2; ++round) {
    runner.Run({{"c", Bool(true)}, {"x", Floats({-1, 2})}}, &out);
    EXPECT_THAT(out[0].ToVector<float>(), ElementsAre(9, 12));
    EXPECT_THAT(out[1].ToVector<float>(), ElementsAre(0, 2));
    runner.Run({{"c", Bool(false)}, {"x", Floats({-1, 2})}}, &out);
    EXPECT_THAT(out[0].ToVector<float>(), ElementsAre(-1, 2));
    EXPECT_THAT(out[1].ToVector<float>(), ElementsAre(10));
  }
}

TEST(While, CarriesGrowsAndStacks) {
  const CompiledProgram compiled = Compile(kLoop);
  EXPECT_EQ(compiled.outputs()[0].dims.ToString(), "[1]");
  EXPECT_EQ(compiled.outputs()[1].dims.ToString(), "[?]");
  EXPECT_EQ(compiled.outputs()[2].dims.ToString(), "[?, 1]");
  Runner runner(compiled);
  std::vector<Tensor> out;
  for (int round = 0; round < 2; ++round) {
    runner.Run({{"n", Ints({4})}}, &out);
    EXPECT_THAT(out[1].ToVector<int64_t>(), ElementsAre(0, 1, 2, 3, 4));
    EXPECT_THAT(out[2].ToVector<int64_t>(), ElementsAre(1, 4, 9, 16));
    runner.Run({{"n", Ints({0})}}, &out);
    EXPECT_THAT(out[0].ToVector<int64_t>(), ElementsAre(0));
    EXPECT_EQ(out[2].dims(), (DDim{0, 1}));
    *out[0].data<int64_t>() = 99;
  }
}

TEST(Bodies, SaveAsTextOnly) {
  const ScratchFolder scratch;
  Save(ParseProgram(kLoop), scratch / "m.oar");
  const Program loaded = LoadProgram(scratch / "m.oar");
  EXPECT_EQ(ToText(loaded), ToText(ParseProgram(kLoop)));
  EXPECT_THAT(ToText(loaded), testing::StartsWith("oarlock 2\n"));
  EXPECT_THAT(Executor().Run(loaded, {{"n", Ints({2})}})[2].ToVector<int64_t>(),
              ElementsAre(1, 4));
  EXPECT_THAT([&] { Save(loaded, scratch / "m.pdmodel"); },
              ThrowsError("only as .oar"));
}

TEST(Bodies, OfFormatVersion2KeepLoading) {
  const Program program =
      LoadProgram(OARLOCK_SOURCE_DIR "/tests/formats/saved/2/m.oar");
  // The Collatz sequence from 6 is 3, 10, 5, 16, 8, 4, 2, 1.
  EXPECT_THAT(
      Executor().Run(program, {{"n", Ints({6})}})[0].ToVector<int64_t>(),
      ElementsAre(3, 10, 5, 16, 8, 4, 2, 1));
}

TEST(Bodies, MistakesAreNamed) {
  const std::string start = "input c: bool[]\ninput x: float32[2]\n";
  const std::string echo = "{ input x\noutput x }";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y = if(Cond=c) then { output x } else { output x }",
       "sees only its own inputs"},
      {"y = if(Cond=c, X=[x]) then " + echo, "expected 'else'"},
      {"y = if(Cond=c, X=[x]) then { input x", "never closed"},
      {"y = if(Cond=c, X=[x]) then { input x: float32[2]",
       "types of what is passed"},
      {"y = if(Cond=c, X=[x, c]) then " + echo + " else " + echo,
       "has 1 inputs, but is passed 2"},
      {"y, z = if(Cond=c, X=[x]) then " + echo + " else " + echo,
       "1 results in Out, but 2"},
      {"y = if(Cond=c, X=[x, c]) then { input x, c\noutput x } else { input x, "
       "c\noutput c }",
       "now float32 and now bool"},
      {"y = while(Cond=c, X=[x]) body " + echo,
       "must be a bool, and then the state"},
      {"}", "expected a statement"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ErrorOf([&, &rest = text] { Compile(start + rest); }),
                HasSubstr(message));
  }
  std::string deep = start;
  for (int i = 0; i < 1000; ++i) deep += "y = if(Cond=c) then { input c\n";
  EXPECT_THAT([&] { ParseProgram(deep); }, ThrowsError("nest at most"));
}

TEST(If, ABodyThatDoesNotSuitItsShapesFailsOnlyWhenTaken) {
  const CompiledProgram compiled = Compile(R"(
      input c: bool[]
      input x: float32[2]
      y = if(Cond=c, X=[x]) then {
        input x
        y = reshape2(X=x, shape=[3])
        output y
      } else {
        input x
        output x }
      output y)");
  EXPECT_EQ(compiled.outputs()[0].dims.ToString(), "[2]");
  const auto run = [&](bool taken) {
    return compiled.Run({{"c", Bool(taken)}, {"x", Floats({1, 2})}})[0];
  };
  EXPECT_THAT([&] { run(true); }, ThrowsError("then", "cannot become [3]"));
  EXPECT_THAT(run(false).ToVector<float>(), ElementsAre(1, 2));
}

OP_TEST(ensure, PassesXOn) {
  test.Input("X", {2}, {1, 0});
  test.Input("Cond", {}, {true});
  test.Expect("Out", {2}, {1, 0});
}

OP_TEST(ensure, GivesItsMessage) {
  test.Input("X", {2}, {1, 0});
  test.Input("Cond", {}, {false});
  test.Attr("message", "100% wrong");
  test.ExpectError("100% wrong");
}

}  // namespace
}  // namespace oarlock
