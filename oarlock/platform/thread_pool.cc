#include "oarlock/platform/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "hwy/cache_control.h"
#include "oarlock/platform/errors.h"
#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

// Several chunks a thread even out a late start or a slow core.
constexpr int kChunksPerThread = 4;

// Spins until `done()`, but no longer than the gaps between a model's steps.
template <typename Condition>
bool SpinUntil(const Condition& done) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(200);
  while (!done()) {
    if (Clock::now() > deadline) return false;
    hwy::Pause();
  }
  return true;
}

}  // namespace

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) return 1;
  return CPU_COUNT(&cores);
}

ThreadPool& ThreadPool::Shared() {
  static auto* const pool = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&Shared()) ThreadPool; });
    return new ThreadPool;
  }();
  return *pool;
}

void ThreadPool::Reserve(int threads) {
  if (helpers_ >= threads - 1) return;
  const std::scoped_lock lock(TablesMutex());
  try {
    for (; helpers_ < threads - 1; ++helpers_) {
      std::thread([this] { Help(); }).detach();
    }
  } catch (const std::system_error& error) {
    throw errors::ResourceExhausted("cannot start %d threads: %s", threads,
                                    error.what());
  }
}

void ThreadPool::Run(int64_t count, int threads, Body body) {
  Reserve(threads);
  if (busy_.exchange(true, std::memory_order_acquire)) {
    body(0, count);
    return;
  }
  const int64_t chunks = int64_t{threads} * kChunksPerThread;
  body_ = &body;
  count_ = count;
  chunk_ = (count + chunks - 1) / chunks;
  next_.store(0, std::memory_order_relaxed);
  finished_.store(0, std::memory_order_relaxed);
  failed_.store(false, std::memory_order_relaxed);

  const int offered = static_cast<int>(std::min<int64_t>(threads, count)) - 1;
  seats_.store(offered);
  seats_.notify_all();
  RunChunks();
  const int taken = offered - seats_.exchange(0);
  while (!SpinUntil([&] { return finished_.load() == taken; })) {
    std::this_thread::yield();
  }

  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  busy_.store(false, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::Help() {
  while (true) {
    TakeSeat();
    RunChunks();
    finished_.fetch_add(1);
  }
}

void ThreadPool::TakeSeat() {
  int seats = 0;
  do {
    if (!SpinUntil([&] { return (seats = seats_.load()) > 0; })) seats_.wait(0);
  } while (seats == 0 || !seats_.compare_exchange_weak(seats, seats - 1));
}

void ThreadPool::RunChunks() {
  try {
    while (true) {
      const int64_t begin = next_.fetch_add(chunk_, std::memory_order_relaxed);
      if (begin >= count_) return;
      (*body_)(begin, std::min(begin + chunk_, count_));
    }
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

}  // namespace oarlock
