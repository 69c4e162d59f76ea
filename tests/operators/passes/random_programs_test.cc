// Optimised or not, random programs give the same results within rounding.

#include "tests/operators/passes/random_program.h"

namespace oarlock {
namespace {

TEST(RandomPrograms, GiveTheSameResultsWhenOptimised) {
  // --gtest_repeat with --gtest_shuffle tries further ones.
  constexpr int kPrograms = 200;
  const int first =
      GTEST_FLAG_GET(shuffle)
          ? testing::UnitTest::GetInstance()->random_seed() * kPrograms
          : 0;
  for (int seed = first; seed < first + kPrograms; ++seed) {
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

}  // namespace
}  // namespace oarlock
