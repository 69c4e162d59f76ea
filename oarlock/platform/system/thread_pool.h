#ifndef OARLOCK_PLATFORM_SYSTEM_THREAD_POOL_H_
#define OARLOCK_PLATFORM_SYSTEM_THREAD_POOL_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>

#include "absl/functional/function_ref.h"
#include "oarlock/platform/device_context.h"

namespace oarlock {

// Runs one parallel loop at a time, without locks or allocation.
//
// Each thread starts on the same share of every loop, so what one step leaves
// in a core's cache is what the next reads there. A thread that is done steals
// work from the others, and the caller waits only for the helpers that have
// started. So a loop never depends on a helper being awake. A loop that finds
// the pool busy, such as a nested one, runs on its caller alone.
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
  enum State : int { kIdle, kInvited, kWorking };

  struct alignas(64) Worker {
    std::atomic<int> state = kIdle;
    // What is left of its share.
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  ThreadPool() = default;

  [[noreturn]] void Help(int index);
  void Work(int index);
  void Drain(Worker* worker);

  std::atomic<int> helpers_ = 0;

  // The loop: written by whoever set `busy_`, published by the invitations.
  std::atomic<bool> busy_ = false;
  const Body* body_ = nullptr;
  int shares_ = 0;
  int64_t least_chunk_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  // The first is the caller's.
  std::array<Worker, CPUDeviceContext::kMaxThreads> workers_;
};

// The calling thread's index for per-thread scratch memory. It is below
// `cpu.threads()`, and unique within one ParallelFor().
int ThreadIndex(const CPUDeviceContext& cpu);

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_SYSTEM_THREAD_POOL_H_
