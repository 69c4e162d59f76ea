#ifndef OARLOCK_KERNELS_CPU_REDUCE_SOFTMAX_H_
#define OARLOCK_KERNELS_CPU_REDUCE_SOFTMAX_H_

#include <cstdint>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// Along the middle axis of [outer, size, inner], for float and double.
template <typename T>
void Softmax(const CPUDeviceContext& cpu, int64_t outer, int64_t size,
             int64_t inner, const T* input, T* output);
// log(softmax(x)), computed so that it does not underflow.
template <typename T>
void LogSoftmax(const CPUDeviceContext& cpu, int64_t outer, int64_t size,
                int64_t inner, const T* input, T* output);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_REDUCE_SOFTMAX_H_
