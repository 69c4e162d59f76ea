#include "oarlock/platform/system/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "hwy/cache_control.h"
#include "oarlock/platform/tables_mutex.h"

namespace oarlock {
namespace {

// Chunks halve down to this fraction of a share, which evens out a late start
// or a slow core.
constexpr int kFinestSplit = 16;

thread_local int own_thread_index = 0;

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

int ThreadIndex(const CPUDeviceContext& cpu) {
  return own_thread_index % cpu.threads();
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
      std::thread([this, index = helpers_ + 1] { Help(index); }).detach();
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
  body_ = &body;
  shares_ = static_cast<int>(std::min<int64_t>(threads, count));
  least_chunk_ = (count / shares_ / kFinestSplit) + 1;
  failed_.store(false, std::memory_order_relaxed);
  int64_t begin = 0;
  for (int i = 0; i < shares_; ++i) {
    workers_[i].next.store(begin, std::memory_order_relaxed);
    begin += (count / shares_) + (i < count % shares_ ? 1 : 0);
    workers_[i].end = begin;
  }
  for (int i = 1; i < shares_; ++i) {
    workers_[i].state.store(kInvited);
    workers_[i].state.notify_one();
  }

  Work(0);
  for (int i = 1; i < shares_; ++i) {
    std::atomic<int>& state = workers_[i].state;
    int seen = kInvited;
    if (state.compare_exchange_strong(seen, kIdle)) continue;
    while (!SpinUntil([&] { return state.load() == kIdle; })) {
      std::this_thread::yield();
    }
  }

  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  busy_.store(false, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::Help(int index) {
  own_thread_index = index;
  std::atomic<int>& state = workers_[index].state;
  while (true) {
    if (!SpinUntil([&] { return state.load() == kInvited; })) state.wait(kIdle);
    int seen = kInvited;
    if (!state.compare_exchange_strong(seen, kWorking)) continue;
    Work(index);
    state.store(kIdle, std::memory_order_release);
  }
}

void ThreadPool::Work(int index) {
  try {
    for (int i = 0; i < shares_; ++i) Drain(&workers_[(index + i) % shares_]);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void ThreadPool::Drain(Worker* worker) {
  int64_t begin = worker->next.load(std::memory_order_relaxed);
  while (begin < worker->end) {
    const int64_t left = worker->end - begin;
    const int64_t end =
        begin + std::min(std::max(left / 2, least_chunk_), left);
    if (worker->next.compare_exchange_weak(begin, end,
                                           std::memory_order_relaxed)) {
      (*body_)(begin, end);
      begin = end;
    }
  }
}

}  // namespace oarlock
