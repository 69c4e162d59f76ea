#ifndef OARLOCK_KERNELS_CPU_POOL_POOLING_H_
#define OARLOCK_KERNELS_CPU_POOL_POOLING_H_

#include <cstdint>

#include "oarlock/kernels/window.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

struct Pooling {
  int64_t images;
  int64_t channels;
  Windows windows;
  // The greatest, or else the mean.
  bool is_max;
  // The cells divide the image evenly, whatever the windows' size and stride.
  bool is_adaptive;
  // Whether the mean counts padding.
  bool counts_padding;
  // If not, the padding after the image counts as being as wide as that before.
  bool has_exact_padding = false;
};

// Channels-last, for float and double. NaN wins a maximum. A cell that is all
// padding has the least finite number as its maximum.
template <typename T>
void Pool(const CPUDeviceContext& cpu, const Pooling& pooling, const T* input,
          T* output);

// The gradient of maxima: each of `grad` goes to the first place that has its.
void SpreadToMaxima(const CPUDeviceContext& cpu, const Pooling& pooling,
                    const float* input, const float* grad, float* input_grad);

// The mean of whole images has a form of its own, which threads can share. Its
// scratch memory is counted in elements.
struct Images {
  int64_t count;
  int64_t pixels;
  int64_t channels;
};
bool IsGlobalMean(const Pooling& pooling);
int64_t GlobalMeanScratch(const Images& images);
void GlobalMean(const CPUDeviceContext& cpu, const Images& images,
                const float* input, float* scratch, float* output);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_POOL_POOLING_H_
