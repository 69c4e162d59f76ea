// The work of one thread of a fill.

#ifndef OARLOCK_KERNELS_CUDA_FILL_H_
#define OARLOCK_KERNELS_CUDA_FILL_H_

#include <cstdint>

#include "oarlock/kernels/cuda/pack.h"

namespace oarlock::kernels {

template <typename T>
struct FillElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t i) const {
    out[i * stride] = value;
  }

  T value;
  T* out;
  int64_t stride;
};

// Repeats `pattern`, a pack at a time.
struct FillBytes {
  static constexpr int kWidth = cuda::kPackWidth<uint8_t>;

  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t first = index * kWidth;
    if (first + kWidth <= bytes) return pattern.Store(out + first);
    for (int i = 0; first + i < bytes; ++i) out[first + i] = pattern.at[i];
  }

  cuda::Pack<uint8_t, kWidth> pattern;
  uint8_t* out;
  int64_t bytes;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CUDA_FILL_H_
