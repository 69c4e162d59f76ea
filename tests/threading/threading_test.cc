#include <atomic>
#include <thread>
#include <vector>

#include "oarlock/platform/device_context.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

constexpr int64_t kHeavy = 1 << 20;

void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
}

TEST(ParallelFor, CoversEachIndexOnceFromManyCallers) {
  const CPUDeviceContext cpu(4);
  OnThreads(3, [&](int /*caller*/) {
    for (int count = 0; count < 300; ++count) {
      std::vector<int> visits(count);
      cpu.ParallelFor(count, kHeavy, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ++visits[i];
      });
      ASSERT_EQ(visits, std::vector<int>(count, 1));
    }
  });
}

TEST(ParallelFor, WakesAHelper) {
  std::atomic<int> arrived = 0;
  // Neither index can finish until another thread has the other.
  CPUDeviceContext(2).ParallelFor(2, kHeavy, [&](int64_t begin, int64_t end) {
    arrived += static_cast<int>(end - begin == 1);
    while (arrived == 1) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(ParallelFor, Nests) {
  const CPUDeviceContext cpu(3);
  std::atomic<int64_t> total = 0;
  cpu.ParallelFor(8, kHeavy, [&](int64_t begin, int64_t end) {
    cpu.ParallelFor(
        10 * (end - begin), kHeavy,
        [&](int64_t first, int64_t last) { total += last - first; });
  });
  EXPECT_EQ(total, 80);
}

TEST(ParallelFor, PassesOnAnExceptionAndCarriesOn) {
  const CPUDeviceContext cpu(3);
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(ErrorOf([&] {
                cpu.ParallelFor(12, kHeavy,
                                [](int64_t /*begin*/, int64_t /*end*/) {
                                  throw errors::External("failed");
                                });
              }),
              "failed");
  }
}

constexpr std::string_view kModel = R"(
    input x: float32[1, 1, size, size]
    const w: float32[2, 1, 1, 1] = [2, 3]
    a = conv2d(Input=x, Filter=w)
    b = relu(X=a)
    c = elementwise_add(X=b, Y=x)
    y = pool2d(X=c, pooling_type="max", global_pooling=true)
    output y)";

void RunAtManySizes(const CompiledProgram& program, int seed) {
  Runner runner(program);
  std::vector<Tensor> outputs;
  for (int run = 0; run < 20; ++run) {
    const int size = 100 + (30 * ((run + seed) % 4));
    const auto value = static_cast<float>(run + seed);
    const Tensor x = Floats(std::vector<float>(size * size, value))
                         .Resize({1, 1, size, size});
    runner.Run({{"x", x}}, &outputs);
    ASSERT_THAT(outputs[0].ToVector<float>(),
                ElementsAre(3 * value, 4 * value));
  }
}

TEST(CompiledProgram, RunsOnManyThreadsAtOnce) {
  const CompiledProgram program = Compile(kModel, {.threads = 2});
  OnThreads(4, [&](int seed) { RunAtManySizes(program, seed); });
}

TEST(Executor, CompilesOnManyThreadsAtOnce) {
  OnThreads(4, [&](int seed) {
    RunAtManySizes(Compile(kModel, {.threads = 3}), seed);
  });
}

}  // namespace
}  // namespace oarlock
