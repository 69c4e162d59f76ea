#include "oarlock/platform/device_context.h"

#include <algorithm>
#include <cstring>

#include "oarlock/platform/cancellation.h"
#include "oarlock/platform/system/host_memory.h"
#include "oarlock/platform/system/loop_census.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock {

CPUDeviceContext::CPUDeviceContext(int threads)
    : DeviceContext(CPUPlace()),
      threads_(threads == 0 ? std::min(UsableCores(), kMaxThreads) : threads),
      running_(threads > 1 ? std::min(threads, UsableCores()) : threads_) {
  OARLOCK_ENFORCE(
      threads_ >= 1 && threads_ <= kMaxThreads,
      errors::InvalidArgument("threads must be from 1 to %d, or 0 for one per "
                              "core, not %d",
                              kMaxThreads, threads));
  ThreadPool::Shared().Reserve(running_);
}

std::shared_ptr<void> CPUDeviceContext::Allocate(size_t bytes) const {
  return AllocateHostMemory(bytes);
}

void CPUDeviceContext::Copy(const void* from, void* to, size_t bytes) const {
  // A word of a plain copy costs about what an element of arithmetic does.
  constexpr size_t kBlock = 4096;
  ParallelFor(static_cast<int64_t>((bytes + kBlock - 1) / kBlock), kBlock / 8,
              [&](size_t begin, size_t end) {
                const size_t offset = begin * kBlock;
                std::memcpy(static_cast<std::byte*>(to) + offset,
                            static_cast<const std::byte*>(from) + offset,
                            std::min(end * kBlock, bytes) - offset);
              });
}

void CPUDeviceContext::CopyFromHost(const void* from, void* to,
                                    size_t bytes) const {
  Copy(from, to, bytes);
}

void CPUDeviceContext::CopyToHost(const void* from, void* to,
                                  size_t bytes) const {
  Copy(from, to, bytes);
}

void CPUDeviceContext::Share(int64_t count, int64_t cost, const void* body,
                             void (*call)(const void*, int64_t,
                                          int64_t)) const {
  LoopCensus::Note(count, cost, threads_);
  // A long loop goes in rounds, between which it can be cancelled. This much
  // work takes a thread from a millisecond to a tenth of a second.
  constexpr int64_t kWorkPerRound = int64_t{1} << 26;
  const int64_t round =
      threads_ * ((kWorkPerRound / std::max<int64_t>(cost, 1)) + 1);

  for (int64_t first = 0; first < count; first += round) {
    ThrowIfCancelled();
    const int64_t size = std::min(round, count - first);
    const auto shifted = [=](int64_t begin, int64_t end) {
      call(body, first + begin, first + end);
    };
    if (running_ == 1) {
      shifted(0, size);
    } else {
      ThreadPool::Shared().Run(size, running_, shifted);
    }
  }
}

}  // namespace oarlock
