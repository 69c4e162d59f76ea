#include "oarlock/platform/cancellation.h"

#include <algorithm>
#include <stop_token>
#include <thread>

#include "oarlock/kernels/boxes.h"
#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/platform/device_context.h"
#include "tests/support/programs.h"

namespace oarlock {
namespace {

// It never ends for an x of 0.
constexpr const char* kDoubling = R"(
    input x: float32[]
    const limit: float32[] = 100
    const yes: bool[] = true
    y = while(Cond=yes, X=[x], Shared=[limit]) body {
      input x, limit
      x = scale(X=x, scale=2)
      more = less_than(X=x, Y=limit)
      output more, x
    }
    output y)";

Scope FeedOf(float x) { return {{"x", Tensor::FromVector<float>({}, {x})}}; }

TEST(Cancellation, StopsAnEndlessLoopAndLeavesTheRunnerUsable) {
  Runner runner(Compile(kDoubling));
  std::vector<Tensor> outputs;
  ErrorCode code = ErrorCode::kExternal;
  std::jthread thread([&](const std::stop_token& token) {
    const CancellationScope outer([&] { return token.stop_requested(); });
    const CancellationScope inner([] { return false; });
    try {
      runner.Run(FeedOf(0), &outputs);
    } catch (const Error& error) {
      code = error.code();
    }
  });
  thread.request_stop();
  thread.join();
  EXPECT_EQ(code, ErrorCode::kCancelled);
  runner.Run(FeedOf(3), &outputs);
  EXPECT_THAT(outputs[0].ToVector<float>(), ElementsAre(192));
}

TEST(Cancellation, StopsOneLongStep) {
  for (const int threads : {1, 3}) {
    const CancellationScope scope([] { return true; });
    EXPECT_THAT(
        [&] {
          CPUDeviceContext(threads).ParallelFor(
              int64_t{1} << 62, 1 << 20, [](int64_t /*begin*/, int64_t) {});
        },
        ThrowsError("cancelled"));
  }
}

// Once a scope has been cancelled, each poll throws.
TEST(Cancellation, ReachesIntoSortsAndSuppression) {
  const CancellationScope scope([] { return true; });
  while (ErrorOf(ThrowIfCancelled) == "no error") std::this_thread::yield();
  std::vector<int> numbers(1 << 17);
  kernels::CancellableOrder<> order;
  EXPECT_THAT([&] { std::ranges::sort(numbers, std::ref(order)); },
              ThrowsError("cancelled"));
  EXPECT_THAT(
      [] {
        kernels::Suppress(kernels::Candidates(1), kernels::Overlap, 0.5, 0);
      },
      ThrowsError("cancelled"));
}

TEST(Cancellation, RoundsOfALongLoopCoverEachIndexOnce) {
  for (const int threads : {1, 3}) {
    std::vector<int> visits(1000);
    CPUDeviceContext(threads).ParallelFor(
        1000, 1 << 22, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) ++visits[i];
        });
    EXPECT_EQ(visits, std::vector<int>(1000, 1));
  }
}

}  // namespace
}  // namespace oarlock
