#include "oarlock/operators/builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "oarlock/formats/io.h"
#include "oarlock/framework/executor.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

using enum DataType;
using testing::ElementsAre;

class Builder : public testing::Test {
 protected:
  // Through text as well, since what is built must be fit to save.
  Tensor Evaluate(const Var& var, const std::vector<Tensor>& feeds = {}) {
    builder.Output(var);
    std::vector<Tensor> outputs;
    Runner(Executor().Compile(ParseProgram(ToText(builder.Build()))))
        .Run(feeds, &outputs);
    return outputs.back();
  }

  ProgramBuilder builder;
};

TEST_F(Builder, FullTakesAnIntegerAndIsFloat32) {
  EXPECT_THAT(Evaluate(builder.Full(2, 7)).ToVector<float>(),
              ElementsAre(7, 7));
}

TEST_F(Builder, FullMakesA0DTensor) {
  EXPECT_EQ(Evaluate(builder.Full({}, 7)).dims(), DDim());
}

TEST_F(Builder, FullCarriesNamedDimensions) {
  const Dim batch = Dim::Named("batch");
  builder.Input("x", kFloat32, {3, batch});
  const Var full = builder.Full({batch, 1}, true, kBool);
  EXPECT_EQ(full.dims().ToString(), "[batch, 1]");
  EXPECT_THAT(Evaluate(full, {Tensor(kFloat32, {3, 2})}).ToVector<bool>(),
              ElementsAre(true, true));
}

TEST_F(Builder, FullRefusesSizesThatNothingGives) {
  EXPECT_THAT([&] { builder.Full({Dim::Named("n")}, 0); },
              ThrowsError("[n]", "named dimension of an input"));
  EXPECT_THAT([&] { builder.Full({2, -1}, 0); }, ThrowsError("not negative"));
}

TEST_F(Builder, FullReadsItsTensorsOnEveryRun) {
  const Var shape = builder.Input("shape", kInt32, {1});
  const Var value = builder.Input("value", kInt64, {});
  builder.Output(builder.Full(shape, value, kInt16));
  Runner runner(Executor().Compile(builder.Build()));
  std::vector<Tensor> outputs;
  for (const auto& [size, number] : {std::pair{2, 5}, {2, 7}, {3, 7}}) {
    const Tensor feeds[] = {Tensor::FromValues(kInt32, {1}, {size}),
                            Tensor::FromValues(kInt64, {}, {number})};
    runner.Run(feeds, &outputs);
    EXPECT_EQ(outputs[0].ToVector<int16_t>(),
              std::vector<int16_t>(size, number));
  }
}

TEST_F(Builder, FullLikeInheritsOrOverridesTheDtype) {
  const Var x = builder.Input("x", kInt64, {Dim::Named("n")});
  EXPECT_EQ(builder.FullLike(x, 1, kBool).dtype(), kBool);
  const Var from_tensor = builder.FullLike(x, builder.Full({}, 2.7));
  EXPECT_EQ(from_tensor.dims().ToString(), "[n]");
  EXPECT_THAT(Evaluate(from_tensor, {Tensor(kInt64, {2})}).ToVector<int64_t>(),
              ElementsAre(2, 2));
}

TEST_F(Builder, LinspaceKnowsItsLengthOnlyFromAConstant) {
  const Var exact = builder.Linspace(0, 1, 3);
  EXPECT_EQ(exact.dims().ToString(), "[3]");
  EXPECT_THAT(Evaluate(exact).ToVector<float>(), ElementsAre(0, 0.5, 1));
  const Var num = builder.Input("num", kInt32, {1});
  EXPECT_EQ(builder.Linspace(0, 1, num).dims().ToString(), "[?]");
}

TEST_F(Builder, ConstantOfShapeTakesItsDtypeFromTheValue) {
  const Var shape = builder.Full(1, 2, kInt64);
  EXPECT_THAT(Evaluate(builder.ConstantOfShape(shape)).ToVector<float>(),
              ElementsAre(0, 0));
  const Tensor value = Tensor::FromValues(kFloat64, {}, {1.5});
  EXPECT_THAT(
      Evaluate(builder.ConstantOfShape(shape, value)).ToVector<double>(),
      ElementsAre(1.5, 1.5));
  EXPECT_THAT([&] { builder.ConstantOfShape(shape, Tensor(kInt8, {2})); },
              ThrowsError("one element"));
}

TEST_F(Builder, GivesSeveralResults) {
  const std::vector<Var> halves =
      builder.OpWithResults("split", {{"X", builder.Linspace(1, 4, 4)}},
                            {{"num", 2}}, {"Out", "Out"});
  EXPECT_THAT(Evaluate(halves[1]).ToVector<float>(), ElementsAre(3, 4));
}

TEST_F(Builder, StaysUsableAfterAnError) {
  const Var two = builder.Full(2, 1);
  EXPECT_THAT(
      [&] {
        builder.Op("elementwise_add", {{"X", two}, {"Y", builder.Full(3, 1)}});
      },
      ThrowsError("elementwise_add", "[2]", "[3]"));
  EXPECT_THAT(Evaluate(builder.Op("elementwise_add", {{"X", two}, {"Y", two}}))
                  .ToVector<float>(),
              ElementsAre(2, 2));
}

TEST_F(Builder, RefusesAnotherBuildersValue) {
  EXPECT_THAT([&] { builder.Output(ProgramBuilder().Full(1, 0)); },
              ThrowsError("another builder"));
}

TEST(ListResults, AreCountedWithoutBeingAdded) {
  ProgramBuilder builder;
  const Var x = builder.Input("x", DataType::kFloat32, {6});
  EXPECT_EQ(builder.CountResults("split", {{"X", x}}, {{"num", 3}}, "Out"), 3);
  EXPECT_THROW(builder.CountResults("split", {{"X", x}}, {{"num", 4}}, "Out"),
               Error);
  EXPECT_EQ(builder.Build().main().vars.size(), 1);
}

}  // namespace
}  // namespace oarlock
