#ifndef OARLOCK_CUDA_STAGING_H_
#define OARLOCK_CUDA_STAGING_H_

#include <array>
#include <cstddef>

#include "oarlock/cuda/status.h"

namespace oarlock::cuda {

// Copies across the bus through pinned memory. An upload returns as soon as its
// source has been read, and waits only if the GPU is half the buffer behind.
class Staging {
 public:
  explicit Staging(cudaStream_t stream);

  void Upload(const void* from, void* to, size_t bytes);
  void Download(const void* from, void* to, size_t bytes);

 private:
  static constexpr size_t kHalfBytes = 8 << 20;

  // Returns room that the GPU no longer reads, of at most half the buffer.
  std::byte* Take(size_t bytes);

  cudaStream_t stream_;
  Owned<void*> buffer_;
  // For each half, when the copies that used it are over.
  std::array<Owned<cudaEvent_t>, 2> left_;
  size_t half_ = 0;
  size_t used_ = 0;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_CUDA_STAGING_H_
