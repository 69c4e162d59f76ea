#ifndef OARLOCK_PLATFORM_THREAD_POOL_H_
#define OARLOCK_PLATFORM_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <exception>

#include "absl/functional/function_ref.h"

namespace oarlock {

// The number of cores in this process's affinity mask.
int UsableCores();

// Helpers for one loop at a time, without locks or allocation.
//
// The caller offers seats, works through the loop itself, and then waits only
// for the helpers that took a seat. So a loop never depends on a helper being
// awake. A loop that finds the pool busy,
// such as a nested one, runs on its caller alone.
class ThreadPool {
 public:
  using Body = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  // Lives, with its helpers, as long as the process. The child of a fork()
  // has a new one.
  static ThreadPool& Shared();

  // Starts helpers until a loop can use `threads` threads.
  void Reserve(int threads);

  // Rethrows the first exception that `body` throws.
  void Run(int64_t count, int threads, Body body);

 private:
  ThreadPool() = default;

  [[noreturn]] void Help();
  void TakeSeat();
  void RunChunks();

  std::atomic<int> helpers_ = 0;

  // The loop: written by whoever set `busy_`, published through `seats_`.
  std::atomic<bool> busy_ = false;
  const Body* body_ = nullptr;
  int64_t count_ = 0;
  int64_t chunk_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  alignas(64) std::atomic<int> seats_ = 0;
  alignas(64) std::atomic<int64_t> next_ = 0;
  std::atomic<int> finished_ = 0;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_THREAD_POOL_H_
