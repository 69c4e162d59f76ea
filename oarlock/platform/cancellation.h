// Stopping a run before it ends.

#ifndef OARLOCK_PLATFORM_CANCELLATION_H_
#define OARLOCK_PLATFORM_CANCELLATION_H_

#include <cstdint>
#include <functional>

namespace oarlock {

// While it lives, whatever this thread runs can be cancelled:
//
//   const CancellationScope scope([&] { return token.stop_requested(); });
//   runner.Run(feeds, &outputs);
//
// Running work calls `is_cancelled` on this thread, ten times a second. Once
// that has returned true, the work throws an Error with ErrorCode::kCancelled,
// as does any other work in the scope. Runners and trainers stay usable. Scopes
// nest, and an outer one cancels the work in an inner one.
class CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> is_cancelled);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  friend void ThrowIfCancelled();

  bool Poll();

  std::function<bool()> is_cancelled_;
  CancellationScope* outer_;
  // In milliseconds. The first poll sets it, so short work never asks.
  int64_t next_question_ = 0;
  bool was_cancelled_ = false;
};

// The executor and ParallelFor() call this. So should a kernel that loops for
// long without either. It takes a few nanoseconds.
void ThrowIfCancelled();

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_CANCELLATION_H_
