#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_FILL_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_FILL_H_

#include <cstddef>
#include <cstdint>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// Writes `count` copies of the element at `value`, of 1, 2, 4 or 8 bytes.
void FillElements(const CPUDeviceContext& cpu, const void* value,
                  size_t element_size, void* out, int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_FILL_H_
