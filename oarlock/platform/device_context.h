// What the executor needs from a device, and what kernels get from it.

#ifndef OARLOCK_PLATFORM_DEVICE_CONTEXT_H_
#define OARLOCK_PLATFORM_DEVICE_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "oarlock/platform/place.h"

namespace oarlock {

namespace internal {
class DeviceQueue;
}  // namespace internal

// One device. Threads share it. Its work may be asynchronous, but happens in
// the order asked for, and CopyToHost() waits for all of it.
//
// A subclass has a `static constexpr std::string_view kDevice`, its name.
class DeviceContext {
 public:
  // Of every block that Allocate() returns.
  static constexpr size_t kAlignment = 64;

  explicit DeviceContext(Place place) : place_(place) {}
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;
  virtual ~DeviceContext() = default;

  Place GetPlace() const { return place_; }

  // Makes this the calling thread's device. Called before its kernels run.
  virtual void Activate() const {}

  // Never null, even for no bytes. Throws when the memory is not there.
  virtual std::shared_ptr<void> Allocate(size_t bytes) const = 0;
  virtual void Copy(const void* from, void* to, size_t bytes) const = 0;
  virtual void CopyFromHost(const void* from, void* to, size_t bytes) const = 0;
  virtual void CopyToHost(const void* from, void* to, size_t bytes) const = 0;

  // For the built-in devices.
  virtual internal::DeviceQueue* Queue() const { return nullptr; }

 private:
  Place place_;
};

namespace internal {
// For tests: small inputs are split among threads as large ones would be.
struct ShareEveryLoop {};
}  // namespace internal

class CPUDeviceContext final : public DeviceContext {
 public:
  static constexpr std::string_view kDevice = "cpu";
  static constexpr int kMaxThreads = 256;

  // 0 threads stands for one per core that the process may use.
  explicit CPUDeviceContext(int threads = 1);
  CPUDeviceContext(int threads, internal::ShareEveryLoop /*tag*/)
      : CPUDeviceContext(threads) {
    running_ = threads_;
    least_work_ = 0;
  }

  int threads() const { return threads_; }

  // Calls `body(begin, end)` on disjoint ranges that cover [0, count), from
  // several threads when the work is worth it, and returns when all are done.
  // `cost` is roughly how many elements one index reads or computes. A long
  // loop throws between two ranges if the run has been cancelled.
  template <typename Body>
  void ParallelFor(int64_t count, int64_t cost, const Body& body) const {
    if (count <= 0) return;
    if (!WorthSharing(count, cost)) {
      body(int64_t{0}, count);
      return;
    }
    Share(count, cost, &body,
          [](const void* erased, int64_t begin, int64_t end) {
            (*static_cast<const Body*>(erased))(begin, end);
          });
  }

  std::shared_ptr<void> Allocate(size_t bytes) const override;
  void Copy(const void* from, void* to, size_t bytes) const override;
  void CopyFromHost(const void* from, void* to, size_t bytes) const override;
  void CopyToHost(const void* from, void* to, size_t bytes) const override;

 private:
  bool WorthSharing(int64_t count, int64_t cost) const {
    return count > 1 &&
           static_cast<double>(count) * static_cast<double>(cost) >=
               least_work_;
  }
  void Share(int64_t count, int64_t cost, const void* body,
             void (*call)(const void*, int64_t, int64_t)) const;

  int threads_;
  // No more than there are cores, or a loop would wait for threads that have
  // lost theirs.
  int running_;
  // About as long as handing work to a spinning thread and hearing back.
  double least_work_ = 1 << 15;
};

}  // namespace oarlock

#endif  // OARLOCK_PLATFORM_DEVICE_CONTEXT_H_
