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
  // Max pooling if true, and average pooling if not.
  bool is_max;
  // Adaptive pooling divides the image evenly, and ignores size and stride.
  bool is_adaptive;
  // Whether an average's divisor includes the padding.
  bool counts_padding;
  // Whether that divisor uses `pad_after`. If not, it uses `pad_before` twice.
  bool has_exact_padding = false;
};

// Pools channels-last images of float or double. A window with a NaN has NaN as
// its maximum, and one that is all padding has the lowest finite number.
template <typename T>
void Pool(const CPUDeviceContext& cpu, const Pooling& pooling, const T* input,
          T* output);

// Sends each element of `grad` to the first maximum of its window in `input`.
void MaxPoolGrad(const CPUDeviceContext& cpu, const Pooling& pooling,
                 const float* input, const float* grad, float* input_grad);

// Global average pooling has its own kernel, in which threads can share one
// image. Its scratch memory is counted in elements.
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
