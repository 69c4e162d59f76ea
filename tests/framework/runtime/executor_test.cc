#include "oarlock/framework/executor.h"

#include "tests/support/programs.h"

namespace oarlock {
namespace {

constexpr std::string_view kSum = R"(
    input a: float32[n]
    input b: float32[n]
    sum = elementwise_add(X=a, Y=b)
    output sum)";

TEST(Inference, CarriesNamesThroughBroadcasts) {
  const Program typed = InferTypes(ParseProgram(R"(
      input a: float32[batch, 1, p, ?]
      input b: float32[batch, width, q, 4]
      sum = elementwise_add(X=a, Y=b)
      output sum)"));
  EXPECT_EQ(typed.main().FindVar("sum")->dims.ToString(),
            "[batch, width, ?, 4]");
}

TEST(Inference, WaitsForTheRankOfAnInput) {
  const CompiledProgram program =
      Compile("input x: float32[...]\ny = softmax(X=x)\noutput y");
  EXPECT_FALSE(program.outputs()[0].dims.has_rank());
  EXPECT_THAT(program.Run({{"x", Floats({3, 3})}})[0].ToVector<float>(),
              ElementsAre(0.5, 0.5));
}

TEST(Executor, ReadsTheLatestAssignmentOfAName) {
  Program program = ParseProgram("input x: float32[1]");
  const OpDesc twice = {
      "elementwise_add", {{"X", {"x"}}, {"Y", {"x"}}}, {{"Out", {"x"}}}};
  program.main().ops = {twice, twice};
  program.outputs = {"x"};
  const Tensor x = Floats({1});
  const CompiledProgram compiled = Executor().Compile(program);
  EXPECT_EQ(compiled.outputs()[0].name, "x");
  EXPECT_THAT(compiled.Run({{"x", x}})[0].ToVector<float>(), ElementsAre(4));
  EXPECT_THAT(x.ToVector<float>(), ElementsAre(1));
}

TEST(Executor, ChecksFeedsAgainstTheirDeclarations) {
  const CompiledProgram program = Compile(kSum);
  const auto error = [&](const Tensor& b) {
    return ErrorOf([&] { program.Run({{"a", Floats({1, 2})}, {"b", b}}); });
  };
  EXPECT_EQ(error(Floats({1})), "input 'b' has n = 1, but input 'a' has n = 2");
  EXPECT_EQ(error(Ints({1, 2})),
            "input 'b' must be float32[n], but was fed int64[2]");
  EXPECT_THAT(error(Floats({1, 2}).Resize({1, 2})),
              HasSubstr("was fed float32[1, 2]"));
  EXPECT_THAT(error(Tensor()), HasSubstr("with memory"));
  EXPECT_THAT(ErrorOf([&] { program.Run({{"a", Floats({1})}}); }),
              HasSubstr("'b' (float32[n]) was not fed"));
}

TEST(Executor, ChecksTheBoundsOfNamedDims) {
  Program program = ParseProgram("input x: float32[1]\noutput x");
  program.main().vars[0].dims = {Dim::Named("n", 2, 3)};
  const auto error = [&](const Tensor& x) {
    return ErrorOf([&] { Executor().Run(program, {{"x", x}}); });
  };
  EXPECT_THAT(error(Floats({1})), HasSubstr("at least 2"));
  EXPECT_EQ(error(Floats({1, 2, 3})), "no error");
  EXPECT_THAT(error(Floats({1, 2, 3, 4})), HasSubstr("at most 3"));
}

TEST(Executor, FeedsParametersThatHaveNoValue) {
  Program program = ParseProgram(kSum);
  program.inputs.pop_back();
  program.main().vars[1].persistable = true;
  const Scope weights = {{"b", Floats({10})}};
  Scope feeds = weights.NewScope();
  feeds.Var("a") = Floats({1});
  EXPECT_THAT(Executor().Run(program, feeds)[0].ToVector<float>(),
              ElementsAre(11));
  EXPECT_THAT(ErrorOf([&] { Executor().Run(program, {{"a", Floats({1})}}); }),
              HasSubstr("parameter 'b' has no value"));
}

TEST(Executor, OutputsShareMemoryWithNothing) {
  Runner runner(Compile(R"(
      input x: float32[1]
      const c: float32[1] = [5]
      y = relu(X=x)
      output x, c, y, y)"));
  const Scope feeds = {{"x", Floats({1})}};
  std::vector<Tensor> outputs;
  for (int run = 0; run < 2; ++run) {
    runner.Run(feeds, &outputs);
    std::vector<float> seen;
    for (Tensor& output : outputs) {
      seen.push_back(std::exchange(*output.data<float>(), -1.0F));
    }
    EXPECT_THAT(seen, ElementsAre(1, 5, 1, 1));
  }
}

TEST(Runner, ReusesOnlyOutputsThatNobodyElseHolds) {
  Runner runner(Compile(kSum));
  std::vector<Tensor> outputs;
  runner.Run(std::vector{Floats({1}), Floats({1})}, &outputs);
  const void* memory = outputs[0].raw_data();
  runner.Run(std::vector{Floats({2}), Floats({2})}, &outputs);
  EXPECT_EQ(outputs[0].raw_data(), memory);

  const Tensor kept = outputs[0];
  runner.Run(std::vector{Floats({3}), Floats({3})}, &outputs);
  EXPECT_THAT(kept.ToVector<float>(), ElementsAre(4));
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(6));
}

TEST(Runner, TakesItsOwnOutputsAsFeeds) {
  Runner runner(
      Compile("input x: float32[2, 2]\ny = matmul_v2(X=x, Y=x)\noutput y"));
  std::vector<Tensor> state = {Floats({1, 1, 1, 0}).Resize({2, 2})};
  runner.Run(state, &state);
  runner.Run(state, &state);
  EXPECT_THAT(state[0].ToVector<float>(), ElementsAre(5, 3, 3, 2));
}

TEST(Runner, WritesIntoTheCallersMemory) {
  std::array<float, 2> buffer = {};
  std::vector<Tensor> outputs = {
      Tensor::Wrap(DataType::kFloat32, {2}, buffer.data())};
  Runner(Compile(kSum))
      .Run(std::vector{Floats({1, 2}), Floats({10, 20})}, &outputs);
  EXPECT_THAT(buffer, ElementsAre(11, 22));
}

TEST(Runner, FollowsChangingShapes) {
  Runner runner(Compile(R"(
      input x: float32[n]
      a = elementwise_add(X=x, Y=x)
      b = elementwise_mul(X=a, Y=a)
      c = elementwise_sub(X=b, Y=a)
      output c)"));
  std::vector<Tensor> outputs;
  for (const size_t size : {1, 5000, 0, 3, 5000}) {
    runner.Run({{"x", Floats(std::vector<float>(size, 2))}}, &outputs);
    EXPECT_EQ(outputs[0].ToVector<float>(), std::vector<float>(size, 12));
  }
}

TEST(Runner, FollowsShapesComputedFromValues) {
  Runner runner(Compile(R"(
      input x: float32[1]
      input n: int64[1]
      early = relu(X=x)
      twice = elementwise_add(X=n, Y=n)
      ones = fill_constant(ShapeTensor=twice, value=1)
      y = elementwise_add(X=ones, Y=early)
      output y)"));
  std::vector<Tensor> outputs;
  for (const int64_t n : {1, 3000, 3000, 0, 2}) {
    runner.Run({{"x", Floats({4})}, {"n", Ints({n})}}, &outputs);
    EXPECT_EQ(outputs[0].ToVector<float>(), std::vector<float>(2 * n, 5));
  }
}

TEST(Runner, DoesShapeArithmeticOnlyWhenShapesChange) {
  const CompiledProgram program = Compile(R"(
      input x: float32[n]
      dims = shape(Input=x)
      y = fill_constant(ShapeTensor=dims, value=1)
      output y)");
  EXPECT_THAT(program.steps()[0].reason, HasSubstr("when shapes change"));
  Runner runner(program);
  std::vector<Tensor> outputs;
  for (const size_t size : {2, 3}) {
    runner.Run({{"x", Floats(std::vector<float>(size))}}, &outputs);
    EXPECT_EQ(outputs[0].dims(), DDim{size});
  }
}

TEST(Runner, StaysUsableAfterAnError) {
  Runner runner(
      Compile("input x: int64[1]\ny = elementwise_div(X=x, Y=x)\noutput y"));
  std::vector<Tensor> outputs;
  EXPECT_THAT(ErrorOf([&] { runner.Run({{"x", Ints({0})}}, &outputs); }),
              AllOf(HasSubstr(":2:"),
                    HasSubstr("elementwise_div: integer division by zero")));
  EXPECT_TRUE(outputs.empty());
  runner.Run({{"x", Ints({7})}}, &outputs);
  EXPECT_THAT(outputs[0].ToVector<int64_t>(), ElementsAre(1));
}

TEST(Executor, StaysChannelsLastBetweenConvolutions) {
  EXPECT_THAT(StepsOf(Compile(R"(
      input x: float32[1, 2, 4, 4]
      input w: float32[2, 2, 1, 1]
      a = conv2d(Input=x, Filter=w)
      b = sigmoid(X=a)
      c = conv2d(Input=b, Filter=w)
      output c)")),
              ElementsAre("@relayout cpu/float32/NHWC",
                          "conv2d cpu/float32/NHWC", "sigmoid cpu/float32/NHWC",
                          "conv2d cpu/float32/NHWC", "@relayout cpu/float32"));
}

TEST(Executor, RefusesBadOptions) {
  EXPECT_THAT(ErrorOf([] { Compile(kSum, {.threads = -1}); }),
              HasSubstr("threads must be"));
  EXPECT_THAT(ErrorOf([] { Compile(kSum, {.place = Place("tpu")}); }),
              HasSubstr("unknown place"));
  EXPECT_THAT(ErrorOf([] { Compile(kSum, {.place = CUDAPlace(99)}); }),
              HasSubstr("cuda:99 is not available"));
}

TEST(Executor, AnOptionalInputIsAConstantUntilItIsFed) {
  const CompiledProgram compiled = Compile(R"(
      input x: float32[2]
      const k: float32[1] = [1]
      optional k: float32[?]
      twice = scale(X=k, scale=2)
      y = elementwise_add(X=x, Y=twice)
      output y)");
  EXPECT_EQ(compiled.inputs().size(), 1);
  for (const StepInfo& step : compiled.steps()) EXPECT_NE(step.type, "scale");
  Runner runner(compiled);
  std::vector<Tensor> out;
  for (int round = 0; round < 2; ++round) {
    runner.Run({{"x", Floats({1, 2})}}, &out);
    EXPECT_THAT(out[0].ToVector<float>(), ElementsAre(3, 4));
    runner.Run({{"x", Floats({1, 2})}, {"k", Floats({10, 20})}}, &out);
    EXPECT_THAT(out[0].ToVector<float>(), ElementsAre(21, 42));
  }
  EXPECT_EQ(compiled.Feeding({"k"}).inputs().back().name, "k");
  EXPECT_THAT([&] { compiled.Feeding({"x"}); },
              ThrowsError("no optional input 'x'"));
  EXPECT_THAT([] { Compile("input x: float32[2]\noptional x: float32[2]"); },
              ThrowsError("must be a constant"));
}

}  // namespace
}  // namespace oarlock
