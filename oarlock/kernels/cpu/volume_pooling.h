// Pooling in full generality, in plain loops: three axes, any strides, dilated
// windows, norms, and the places of maxima.

#ifndef OARLOCK_KERNELS_CPU_VOLUME_POOLING_H_
#define OARLOCK_KERNELS_CPU_VOLUME_POOLING_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/window.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

struct VolumePooling {
  enum class Kind : uint8_t { kMax, kMean, kNorm };
  // Along the batch, the channels, depth, height and width.
  using Steps = std::array<int64_t, 5>;

  int64_t volumes;
  int64_t channels;
  std::array<Window, 3> windows;
  Steps input_steps;
  Steps output_steps;
  // What the place of a maximum is counted in.
  Steps index_steps = {};
  Kind kind;
  double exponent = 1;
  // As in Pooling.
  bool is_adaptive;
  bool counts_padding;
  bool has_exact_padding;
};

// For float and double. `indices` may be null. It gets the first of equal
// maxima, and -1 for a window that is all padding.
template <typename T>
void PoolVolumes(const CPUDeviceContext& cpu, const VolumePooling& pooling,
                 const T* input, T* output, int32_t* indices);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_VOLUME_POOLING_H_
