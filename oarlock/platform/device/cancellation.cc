#include "oarlock/platform/cancellation.h"

#include <ctime>
#include <utility>

#include "oarlock/platform/device/device_queue.h"
#include "oarlock/platform/errors.h"

namespace oarlock {
namespace {

constexpr int64_t kMillisecondsBetweenQuestions = 100;

thread_local CancellationScope* innermost_scope = nullptr;

// Several times as quick to read as std::chrono's clocks.
int64_t CoarseMilliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
}

}  // namespace

CancellationScope::CancellationScope(std::function<bool()> is_cancelled)
    : is_cancelled_(std::move(is_cancelled)),
      outer_(std::exchange(innermost_scope, this)) {}

CancellationScope::~CancellationScope() { innermost_scope = outer_; }

bool CancellationScope::Poll() {
  const int64_t now = CoarseMilliseconds();
  if (was_cancelled_ || now < next_question_) return was_cancelled_;
  const bool is_first = next_question_ == 0;
  next_question_ = now + kMillisecondsBetweenQuestions;
  was_cancelled_ =
      !is_first && internal::DeviceTurn::CallOutside(is_cancelled_);
  return was_cancelled_;
}

void ThrowIfCancelled() {
  for (CancellationScope* scope = innermost_scope; scope != nullptr;
       scope = scope->outer_) {
    OARLOCK_ENFORCE(!scope->Poll(), errors::Cancelled("the run was cancelled"));
  }
}

}  // namespace oarlock
