// Resizes images of [planes, height, width, depth]: channels count among the
// planes when they come first, and are the depth when they come last.

#ifndef OARLOCK_KERNELS_CPU_RESIZE_RESIZE_H_
#define OARLOCK_KERNELS_CPU_RESIZE_RESIZE_H_

#include <cstdint>
#include <vector>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// Where one output line or column comes from: `fraction` of the way from input
// `low` to input `high`.
struct Sample {
  int64_t low;
  int64_t high;
  double fraction;
};

struct Resizing {
  int64_t planes;
  int64_t height;
  int64_t width;
  int64_t depth;
  std::vector<Sample> lines;
  std::vector<Sample> columns;
  // The distance between output pixels, in elements.
  int64_t pitch = depth;
};

// Both take float and double. The nearest form reads each sample's `low`.
template <typename T>
void ResizeNearest(const CPUDeviceContext& cpu, const Resizing& resizing,
                   const T* input, T* output);
template <typename T>
void ResizeBilinear(const CPUDeviceContext& cpu, const Resizing& resizing,
                    const T* input, T* output);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_RESIZE_RESIZE_H_
