// Optimised or not, random programs give the same results within rounding.

#include <numeric>

#include "tests/passes/random_program.h"

namespace oarlock {
namespace {

// --gtest_repeat with --gtest_shuffle tries further ones.
std::vector<int> Seeds(int count) {
  std::vector<int> seeds(count);
  std::iota(seeds.begin(), seeds.end(),
            GTEST_FLAG_GET(shuffle)
                ? testing::UnitTest::GetInstance()->random_seed() * count
                : 0);
  return seeds;
}

TEST(RandomPrograms, GiveTheSameResultsWhenOptimised) {
  for (const int seed : Seeds(200)) {
    RandomProgram random(seed);
    const Program program = random.program();
    const CompiledProgram plain =
        Executor({.threads = 1, .optimize = false}).Compile(program);
    Runner optimized(Executor({.threads = 1 + (seed % 3)}).Compile(program));
    std::vector<Tensor> results;
    // The second run finds what the first has left in memory.
    for (int run = 0; run < 2; ++run) {
      const Scope feeds = random.feeds();
      optimized.Run(feeds, &results);
      ASSERT_TRUE(Agree(results, plain.Run(feeds))) << "seed " << seed;
    }
  }
}

TEST(RandomPrograms, OfWholeNumbersGiveExactlyTheSame) {
  for (const int seed : Seeds(150)) {
    RandomProgram random(seed, RandomProgram::Kind::kWhole);
    const Program program = random.program();
    const Scope feeds = random.feeds();
    ASSERT_TRUE(Agree(Executor().Run(program, feeds),
                      Executor({.optimize = false}).Run(program, feeds),
                      /*tolerance=*/0))
        << "seed " << seed;
  }
}

// What one element changes as written is what depends on it. The other results
// must be as accurate as they are without it.
TEST(RandomPrograms, KeepAnOutlierFromWhatDoesNotDependOnIt) {
  const std::vector<float> outliers = {NAN, INFINITY, 1e6, -1e12, -3.4e38};
  int64_t independent = 0;
  for (const int seed : Seeds(200)) {
    RandomProgram random(seed);
    const Program program = random.program();
    const CompiledProgram plain =
        Executor({.optimize = false}).Compile(program);
    Scope feeds = random.feeds();
    Tensor& x = feeds.Var("x");
    float& element = x.data<float>()[std::mt19937(seed)() % x.numel()];
    const std::vector<Tensor> clean = plain.Run(feeds);
    element = NAN;
    const std::vector<Tensor> reached = plain.Run(feeds);
    const CompiledProgram optimized = Executor().Compile(program);
    ASSERT_TRUE(Agree(optimized.Run(feeds), reached)) << "seed " << seed;

    element = outliers[seed % outliers.size()];
    std::vector<Tensor> results = optimized.Run(feeds);
    for (size_t i = 0; i < results.size(); ++i) {
      for (int64_t j = 0; j < results[i].numel(); ++j) {
        if (std::isnan(reached[i].data<float>()[j])) {
          results[i].data<float>()[j] = clean[i].data<float>()[j];
        } else {
          ++independent;
        }
      }
    }
    ASSERT_TRUE(Agree(results, clean)) << "seed " << seed;
  }
  EXPECT_GT(independent, 100000);
}

}  // namespace
}  // namespace oarlock
