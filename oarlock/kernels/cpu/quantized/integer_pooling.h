#ifndef OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_POOLING_H_
#define OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_POOLING_H_

#include "oarlock/kernels/cpu/quantized/quantized_math.h"
#include "oarlock/kernels/volume_pooling.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// The maxima or means of channels-last images. Only a mean is requantised, to
// `out_scale` and `range`.
void PoolBytes(const CPUDeviceContext& cpu, const VolumePooling& pooling,
               ByteFormat format, float out_scale, ByteRange range,
               const void* input, void* output);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_QUANTIZED_INTEGER_POOLING_H_
