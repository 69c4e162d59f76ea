#include "tests/passes/rewritten.h"

namespace oarlock {
namespace {

TEST(RemoveDeadCode, RemovesWhatOnlyDeadCodeReads) {
  ExpectRewrite({"remove_dead_code"}, R"(
      input x: float32[2]
      const unused: float32[2] = [1, 2]
      const used: float32[2] = [3, 4]
      a = relu(X=x)
      b = elementwise_add(X=a, Y=unused)
      c = uniform_random(shape=[2])
      y = elementwise_mul(X=x, Y=used)
      output y)",
                R"(
      const used: float32[2] = [3.0, 4.0]
      y = elementwise_mul(X=x, Y=used)
      output y)");
}

TEST(RemoveDeadCode, LeavesTheFeedsAsTheyWere) {
  Program program = ParseProgram(
      "input x: float32[2]\ninput w: float32[2]\na = relu(X=w)\noutput x");
  program.inputs.pop_back();
  program.main().vars[1].persistable = true;
  EXPECT_EQ(Executor().Compile(program).inputs().size(), 2);
}

TEST(InlineArguments, MakesAttributesOfAxesAndSmallExponents) {
  ExpectRewrite({"inline_arguments"}, R"(
      input x: float32[2, 3]
      const two: float32[] = [2]
      const axes: int64[1] = [-1]
      square = elementwise_pow(X=x, Y=two)
      y = reduce_mean(X=square, AxisTensor=axes)
      output y)",
                R"(
      square = pow(X=x, factor=2.0)
      y = reduce_mean(X=square, dim=[-1])
      output y)");
  ExpectNoRewrite("inline_arguments", R"(
      input x: float32[2]
      const two: float32[1, 1] = [2]
      y = elementwise_pow(X=x, Y=two)
      output y)");
}

TEST(FoldConstants, RunsTheKernels) {
  ExpectRewrite({"fold_constants"}, R"(
      input x: float32[2]
      const a: float32[2] = [1, 4]
      ones = fill_constant(shape=[2], value=1)
      root = sqrt(X=a)
      sum = elementwise_add(X=root, Y=ones)
      size = shape(Input=x)
      y = elementwise_mul(X=x, Y=sum)
      output y, size)",
                R"(
      const sum: float32[2] = [2.0, 3.0]
      const size: int32[1] = [2]
      y = elementwise_mul(X=x, Y=sum)
      output y, size)");
}

TEST(FoldConstants, LeavesWhatIsDynamicRandomOrLarge) {
  ExpectNoRewrite("fold_constants", R"(
      input x: float32[n, 2]
      size = shape64(Input=x)
      dynamic = constant_of_shape(Shape=size, value=1)
      random = gaussian_random(shape=[2], seed=1)
      large = fill_constant(shape=[1000, 1000], value=1)
      output dynamic, random, large)");
}

TEST(FoldConstants, TakesLargeResultsInPlaceOfLargeInputs) {
  Program program = ParseProgram(
      "input w: float32[200, 300]\ny = transpose2(X=w, axis=[1, 0])\noutput y");
  std::mt19937 random(1);
  program.main().vars[0] =
      VarDesc::Constant("w", RandomFloats({200, 300}, random));
  program.inputs.clear();
  EXPECT_THAT(StepsOf(Executor().Compile(program)),
              ElementsAre("@copy cpu/float32"));
}

TEST(FoldConstants, LeavesAnErrorToTheRun) {
  const CompiledProgram program = Compile(R"(
      const a: int32[1] = [1]
      const b: int32[1] = [0]
      y = elementwise_div(X=a, Y=b)
      output y)");
  EXPECT_THAT([&] { program.Run(); }, ThrowsError("division by zero"));
}

TEST(MergeEqual, MergesConstantsAndThenOperators) {
  ExpectRewrite({"merge_equal"}, R"(
      input x: float32[2]
      const a: float32[] = 2
      const b: float32[] = 2
      p = elementwise_mul(X=x, Y=a)
      q = elementwise_mul(X=x, Y=b)
      r = relu(X=p)
      s = relu(X=q)
      output r, s)",
                R"(
      p = elementwise_mul(X=x, Y=a)
      r = relu(X=p)
      output r, r)");
}

TEST(MergeEqual, KeepsApartFillsThatDifferAndRandomOperators) {
  const std::string text = R"(
      a = fill_constant(shape=[2], value=0.0)
      negative = fill_constant(shape=[2], value=-0.0)
      one = fill_constant(shape=[2], value=1.0)
      wide = fill_constant(shape=[2], value=0.0, dtype=float64)
      tall = fill_constant(shape=[2, 1], value=0.0)
      r = uniform_random(shape=[2])
      s = uniform_random(shape=[2])
      output a, negative, one, wide, tall, r, s)";
  ExpectNoRewrite("merge_equal", text);
  // By then they are constants.
  const std::vector<Tensor> results = Compile(text).Run();
  EXPECT_FALSE(std::signbit(results[0].data<float>()[0]));
  EXPECT_TRUE(std::signbit(results[1].data<float>()[0]));
  EXPECT_EQ(results[3].dtype(), DataType::kFloat64);
  EXPECT_EQ(results[4].dims(), (DDim{2, 1}));
}

TEST(MergeEqual, TellsTheSignOfZeroInAnyAttribute) {
  ExpectNoRewrite("merge_equal", R"(
      input x: float32[2]
      a = scale(X=x, scale=0.0)
      b = scale(X=x, scale=-0.0)
      output a, b)");
}

TEST(SimplifyShapes, TurnsAComputedShapeIntoAnAttribute) {
  ExpectRewrite({"simplify_shapes"}, R"(
      input x: float32[n, 6]
      const rest: int64[2] = [2, 3]
      size = shape64(Input=x)
      batch = slice(Input=size, axes=[0], starts=[0], ends=[1])
      wanted = concat(X=[batch, rest])
      y = reshape2(X=x, Shape=wanted)
      output y)",
                R"(
      y = reshape2(X=x, shape=[0, 2, 3])
      output y)");
}

TEST(SimplifyShapes, LeavesSizesThatComeFromElsewhere) {
  ExpectNoRewrite("simplify_shapes", R"(
      input x: float32[a, b]
      input like: float32[c, d]
      size = shape64(Input=like)
      y = reshape2(X=x, Shape=size)
      output y)");
}

TEST(RemoveCopies, RemovesThemAndJoinsTransposes) {
  ExpectRewrite({"remove_copies"}, R"(
      input x: float32[2, 3, 4]
      a = assign(X=x)
      b = cast(X=a, out_dtype=float32)
      c = dropout(X=b, is_test=true, dropout_implementation="upscale_in_train")
      d = transpose2(X=c, axis=[1, 2, 0])
      e = transpose2(X=d, axis=[0, -1, 1])
      f = relu(X=e)
      g = transpose2(X=f, axis=[1, 0, 2])
      h = transpose2(X=g, axis=[1, 0, 2])
      output h)",
                R"(
      e = transpose2(X=x, axis=[1, 0, 2])
      f = relu(X=e)
      output f)");
}

TEST(SimplifyShapes, DoesNotMendAWrongSize) {
  ExpectNoRewrite("simplify_shapes", R"(
      input x: float32[?, 4]
      input like: float32[?, 4]
      size = shape64(Input=like)
      y = reshape2(X=x, Shape=size)
      output y)");
}

TEST(RemoveCopies, LeavesOneThatDropsALoD) {
  ExpectNoRewrite("remove_copies", R"(
      input x: float32[?, 2] lod 1
      y = transpose2(X=x, axis=[0, 1])
      output y)");
}

TEST(RemoveDeadCode, RemovesALoopThatNothingReads) {
  ExpectRewrite({"remove_dead_code"}, R"(
      input x: float32[2]
      const no: bool[] = [false]
      unused = while(Cond=no, X=[x], Shared=[no]) body {
        input x, no
        output no, x
      }
      y = relu(X=x)
      output y)",
                "y = relu(X=x)\noutput y");
}

}  // namespace
}  // namespace oarlock
