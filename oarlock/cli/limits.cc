#include "oarlock/cli/limits.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <limits>

#include "absl/strings/str_format.h"
#include "oarlock/cli/feeds.h"
#include "oarlock/formats/io.h"

namespace oarlock::cli {
namespace {

// The least time of a program's one step, in a few runs.
double BestSeconds(const Executor& executor, const std::string& text) {
  constexpr int kRuns = 8;
  const Program program = ParseProgram(text);
  Scope scope;
  AddRandomFeeds(program, {}, &scope);
  Runner runner(executor.Compile(program));
  std::vector<Tensor> outputs;
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kRuns; ++run) {
    for (const StepSample& step :
         internal::Profiler::Run(&runner, {scope.FindVar("x"), 1}, &outputs)) {
      if (step.bytes == 0) continue;
      best = std::min(
          best, std::chrono::duration<double>(step.end - step.start).count());
    }
  }
  return best;
}

}  // namespace

Limits::Limits(int threads, const std::vector<StepSample>& run)
    : executor_({.threads = threads}),
      operations_per_second_(2.0 * 768 * 768 * 768 / BestSeconds(executor_, R"(
          input x: float32[768, 768]
          y = matmul_v2(X=x, Y=x)
          output y)")) {
  for (const StepSample& step : run) constant_bytes_ += step.constant_bytes;
}

double Limits::LeastSeconds(const StepSample& step) {
  const double varying = step.bytes - step.constant_bytes;
  return std::max(step.operations / operations_per_second_,
                  (varying / BytesPerSecond(varying)) +
                      (step.constant_bytes / BytesPerSecond(constant_bytes_)));
}

double Limits::BytesPerSecond(double bytes) {
  const uint64_t size =
      std::bit_floor(static_cast<uint64_t>(std::clamp(bytes, 0x1p16, 0x1p28)));
  double& bandwidth = bandwidths_[size];
  if (bandwidth == 0) {
    bandwidth = static_cast<double>(size) /
                BestSeconds(executor_, absl::StrFormat(R"(
                    input x: float32[%d]
                    y = scale(X=x, scale=2)
                    output y)",
                                                       size / 8));
  }
  return bandwidth;
}

}  // namespace oarlock::cli
