#ifndef OARLOCK_KERNELS_CUDA_GATHER_H_
#define OARLOCK_KERNELS_CUDA_GATHER_H_

#include <cstdint>

#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/pack.h"
#include "oarlock/kernels/lanes.h"

namespace oarlock::cuda {

// Picks `count` slices along the middle axis.
struct Gathering {
  // `inner` counts bytes.
  kernels::Lanes lanes;
  int64_t count = 0;
  bool has_wide_indices = false;
  bool counts_from_end = false;
  // The index that gives zeros.
  bool has_padding = false;
  int64_t padding = 0;
};

template <int kBytes>
struct GatherBytes {
  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const kernels::Lanes& lanes = gathering.lanes;
    const int64_t byte = index * kBytes;
    const int64_t slice = byte / lanes.inner;
    const int64_t at = slice % gathering.count;
    const int64_t given = gathering.has_wide_indices
                              ? static_cast<const int64_t*>(indices)[at]
                              : static_cast<const int32_t*>(indices)[at];
    const int64_t position =
        given < 0 && gathering.counts_from_end ? given + lanes.size : given;
    Pack<uint8_t, kBytes> pack{};
    if (!gathering.has_padding || given != gathering.padding) {
      if (position >= 0 && position < lanes.size) {
        const int64_t row = (slice / gathering.count * lanes.size) + position;
        pack = pack.Load(in + (row * lanes.inner) + (byte % lanes.inner));
      } else {
        faults.Report(given);
      }
    }
    pack.Store(out + byte);
  }

  Gathering gathering;
  FaultReporter faults;
  const uint8_t* in;
  const void* indices;
  uint8_t* out;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_GATHER_H_
