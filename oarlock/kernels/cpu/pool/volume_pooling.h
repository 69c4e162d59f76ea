// Pooling in full generality, in plain loops: three axes, any strides, dilated
// windows, norms, and the places of maxima.

#ifndef OARLOCK_KERNELS_CPU_POOL_VOLUME_POOLING_H_
#define OARLOCK_KERNELS_CPU_POOL_VOLUME_POOLING_H_

#include <cstdint>

#include "oarlock/kernels/volume_pooling.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// For float and double. `indices` may be null. It gets the first of equal
// maxima, and -1 for a window that is all padding.
template <typename T>
void PoolVolumes(const CPUDeviceContext& cpu, const VolumePooling& pooling,
                 const T* input, T* output, int32_t* indices);

// Applies max or average pooling as a linear map, with the maxima's positions
// taken from `input`. It pools `from`, or if `is_backward`, scatters it back to
// the input's shape.
template <typename T>
void ApplyPoolingMap(const CPUDeviceContext& cpu, const VolumePooling& pooling,
                     const T* input, bool is_backward, const T* from, T* to);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_POOL_VOLUME_POOLING_H_
