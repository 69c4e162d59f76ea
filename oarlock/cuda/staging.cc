#include "oarlock/cuda/staging.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace oarlock::cuda {

Staging::Staging(cudaStream_t stream)
    : stream_(stream),
      buffer_(OARLOCK_CREATE(cudaHostAlloc, cudaFreeHost, 2 * kHalfBytes,
                             cudaHostAllocDefault)) {
  for (auto& event : left_) {
    event = OARLOCK_CREATE(cudaEventCreateWithFlags, cudaEventDestroy,
                           cudaEventDisableTiming);
  }
}

std::byte* Staging::Take(size_t bytes) {
  if (used_ + bytes > kHalfBytes) {
    OARLOCK_CALL(cudaEventRecord, left_[half_].get(), stream_);
    OARLOCK_CALL(cudaEventSynchronize, left_[1 - half_].get());
    half_ = 1 - half_;
    used_ = 0;
  }
  constexpr size_t kLine = 256;
  return static_cast<std::byte*>(buffer_.get()) + (half_ * kHalfBytes) +
         std::exchange(used_, (used_ + bytes + kLine - 1) / kLine * kLine);
}

void Staging::Upload(const void* from, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kHalfBytes) {
    const size_t size = std::min(kHalfBytes, bytes - done);
    std::byte* pinned = Take(size);
    std::memcpy(pinned, static_cast<const std::byte*>(from) + done, size);
    OARLOCK_CALL(cudaMemcpyAsync, static_cast<std::byte*>(to) + done, pinned,
                 size, cudaMemcpyHostToDevice, stream_);
  }
}

void Staging::Download(const void* from, void* to, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kHalfBytes) {
    const size_t size = std::min(kHalfBytes, bytes - done);
    std::byte* pinned = Take(size);
    OARLOCK_CALL(cudaMemcpyAsync, pinned,
                 static_cast<const std::byte*>(from) + done, size,
                 cudaMemcpyDeviceToHost, stream_);
    OARLOCK_CALL(cudaStreamSynchronize, stream_);
    std::memcpy(static_cast<std::byte*>(to) + done, pinned, size);
  }
}

}  // namespace oarlock::cuda
