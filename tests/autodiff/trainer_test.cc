#include "oarlock/autodiff/trainer.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "tests/support/files.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

std::vector<float> StateOf(const Trainer& trainer, const std::string& name) {
  return trainer.state().FindVar(name)->ToVector<float>();
}

// The gradient is 2w.
Program Bowl() {
  return ParseProgram(
      "const w: float32[2] = [4, -8]\nloss = square(X=w)\noutput w");
}

TEST(Trainer, ReturnsWhatWasBeforeTheUpdate) {
  const Program program = Bowl();
  Trainer trainer(program, "loss", {"sgd", 0.25});
  const auto first = trainer.Step({});
  trainer.set_learning_rate(0.125);
  trainer.Step({});
  trainer.Step({});
  EXPECT_THAT(first[0].ToVector<float>(), ElementsAre(16, 64));
  EXPECT_THAT(first[1].ToVector<float>(), ElementsAre(4, -8));
  EXPECT_THAT(StateOf(trainer, "w"), ElementsAre(1.125, -2.25));
  EXPECT_THAT(program.main().FindVar("w")->value.ToVector<float>(),
              ElementsAre(4, -8));
}

TEST(Trainer, KeepsTheOptimizersState) {
  Trainer trainer(Bowl(), "loss", {"momentum", 0.25, {{"mu", 0.5}}});
  trainer.Step({});
  trainer.Step({});
  EXPECT_THAT(StateOf(trainer, "w@Velocity"), ElementsAre(8, -16));
  EXPECT_THAT(StateOf(trainer, "w"), ElementsAre(0, 0));
}

Program WithStatisticsAndDropout() {
  return ParseProgram(R"(
      input x: float32[n, 2]
      const scale: float32[2] = [1, 2]
      const bias: float32[2] = [0, 1]
      const mean: float32[2] = [0, 0]
      const variance: float32[2] = [1, 1]
      y = batch_norm(X=x, Scale=scale, Bias=bias, Mean=mean, Variance=variance,
                     is_test=false, momentum=0.5, epsilon=0)
      z = dropout(X=y, dropout_implementation="upscale_in_train")
      loss = square(X=z)
      output z)");
}

Scope Batch() {
  Scope feeds;
  feeds.Var("x") = Tensor::FromVector<float>({4, 2}, {1, 0, 1, 8, 3, 0, 3, 8});
  return feeds;
}

TEST(Trainer, ResumesBitForBit) {
  const ScratchFolder folder;
  for (const char* type :
       {"sgd", "momentum", "adam", "adamw", "adagrad", "adadelta"}) {
    Trainer unbroken(WithStatisticsAndDropout(), "loss", {type, 0.01});
    for (int i = 0; i < 3; ++i) unbroken.Step(Batch());
    unbroken.SaveCheckpoint(folder / "half");
    Trainer resumed(WithStatisticsAndDropout(), "loss", {type, 0.5});
    resumed.LoadCheckpoint(folder / "half");
    for (int i = 0; i < 5; ++i) {
      EXPECT_EQ(resumed.Step(Batch())[0].ToVector<float>(),
                unbroken.Step(Batch())[0].ToVector<float>());
    }
    unbroken.SaveCheckpoint(folder / "unbroken");
    resumed.SaveCheckpoint(folder / "resumed");
    EXPECT_EQ(ReadFile(folder / "unbroken"), ReadFile(folder / "resumed"));
  }
}

TEST(Trainer, DropsOtherElementsEachStep) {
  Trainer trainer(WithStatisticsAndDropout(), "loss", {"sgd", 0});
  std::set<std::vector<float>> seen;
  for (int i = 0; i < 20; ++i) {
    seen.insert(trainer.Step(Batch())[1].ToVector<float>());
  }
  EXPECT_GT(seen.size(), 5);
}

TEST(Trainer, ExportsInTestModeWithRunningStatistics) {
  Trainer trainer(WithStatisticsAndDropout(), "loss", {"sgd", 0});
  trainer.Step(Batch());
  EXPECT_THAT(StateOf(trainer, "mean"), ElementsAre(1, 2));
  EXPECT_THAT(StateOf(trainer, "variance"), ElementsAre(1, 8.5));
  Scope feeds;
  feeds.Var("x") = Tensor::FromVector<float>({1, 2}, {4, 2});
  EXPECT_THAT(
      Executor().Compile(trainer.Export()).Run(feeds)[0].ToVector<float>(),
      ElementsAre(3, 1));
}

TEST(Trainer, UpdatesStatisticsForEachUseOfALayer) {
  Program program = WithStatisticsAndDropout();
  std::vector<OpDesc>& ops = program.main().ops;
  OpDesc again = ops.front();
  again.inputs["X"] = {"y"};
  ops.insert(ops.begin() + 1, again);
  Trainer trainer(program, "loss", {"sgd", 0});
  trainer.Step(Batch());
  // Half way from {1, 2} to the bias.
  EXPECT_THAT(StateOf(trainer, "mean"), ElementsAre(0.5, 1.5));
}

TEST(Trainer, ChangesNothingWhenItThrows) {
  const ScratchFolder folder;
  Trainer(Bowl(), "loss", {"sgd", 0.5}).SaveCheckpoint(folder / "sgd");
  Trainer trainer(Bowl(), "loss", {"adamw", 1});
  trainer.Step({});
  const auto before = StateOf(trainer, "w");
  EXPECT_THAT([&] { trainer.LoadCheckpoint(folder / "sgd"); },
              ThrowsError("w@"));
  EXPECT_THAT([&] { trainer.set_learning_rate(-1); },
              ThrowsError("learning rate"));
  EXPECT_EQ(StateOf(trainer, "w"), before);
  EXPECT_EQ(trainer.learning_rate(), 1);
}

TEST(Trainer, RefusesAnotherOptimizersCheckpoint) {
  const ScratchFolder folder;
  Trainer(Bowl(), "loss", {"momentum"}).SaveCheckpoint(folder / "momentum");
  Trainer trainer(Bowl(), "loss", {"sgd"});
  EXPECT_THAT([&] { trainer.LoadCheckpoint(folder / "momentum"); },
              ThrowsError("w@Velocity"));
}

TEST(Trainer, NamesAWrongOptimizer) {
  EXPECT_THAT([] { Trainer(Bowl(), "loss", {"momentun"}); },
              ThrowsError("momentum"));
  EXPECT_THAT([] { Trainer(Bowl(), "loss", {"relu"}); },
              ThrowsError("relu", "Grad"));
  EXPECT_THAT([] { Trainer(Bowl(), "loss", {"sgd", 1, {{"mu", 1}}}); },
              ThrowsError("sgd", "mu"));
}

// Its output is what `draw` gives as `noise`.
Trainer WithNoise(const std::string& draw) {
  return {ParseProgram(R"(
              const w: float32[2] = [4, -8]
              half = fill_constant(shape=[64], value=0.5)
              const yes: bool[] = [true]
              loss = square(X=w)
              )" + draw +
                       "\noutput noise"),
          "loss",
          {}};
}

std::string NoiseOf(Trainer* trainer) {
  const Tensor noise = trainer->Step({})[1];
  return {static_cast<const char*>(noise.raw_data()), noise.byte_size()};
}

TEST(Trainer, DrawsAnewEachStepAndResumesWithAnyRandomOperator) {
  const ScratchFolder folder;
  for (const std::string draw : {
           "noise = uniform_random(shape=[64], seed=SEED)",
           "noise = gaussian_random(shape=[64], seed=SEED)",
           "noise = randint(shape=[64], low=0, high=9, seed=SEED)",
           "noise = bernoulli(X=half, seed=SEED)",
           "noise = multinomial(X=half, num_samples=32, seed=SEED)",
           "noise = dropout(X=half, seed=SEED, fix_seed=FIXED)",
           R"(noise = if(Cond=yes, X=[half]) then {
                input x
                y = dropout(X=x, seed=SEED, fix_seed=FIXED)
                output y
              } else {
                input x
                output x
              })",
       }) {
    for (const bool is_seeded : {false, true}) {
      const std::string text =
          absl::StrReplaceAll(draw, {{"SEED", is_seeded ? "7" : "0"},
                                     {"FIXED", is_seeded ? "true" : "false"}});
      Trainer unbroken = WithNoise(text);
      Trainer resumed = WithNoise(text);
      std::set<std::string> seen = {NoiseOf(&unbroken)};
      EXPECT_EQ(seen.contains(NoiseOf(&resumed)), is_seeded) << text;
      seen.insert(NoiseOf(&unbroken));
      unbroken.SaveCheckpoint(folder / "state");
      resumed.LoadCheckpoint(folder / "state");
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(*seen.insert(NoiseOf(&unbroken)).first, NoiseOf(&resumed));
      }
      EXPECT_EQ(seen.size(), 5) << text;
    }
  }
}

// It was saved after one step at a rate of 0.25, and stays as it is.
TEST(Trainer, ReadsACheckpointWithoutRandomCounters) {
  Trainer trainer = WithNoise("noise = uniform_random(shape=[1])");
  trainer.LoadCheckpoint(OARLOCK_SOURCE_DIR
                         "/tests/autodiff/saved/0.2.safetensors");
  trainer.Step({});
  EXPECT_THAT(StateOf(trainer, "w"), ElementsAre(1, -2));
}

}  // namespace
}  // namespace oarlock
