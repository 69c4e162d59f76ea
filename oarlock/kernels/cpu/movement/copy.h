// Data movement, which depends on the size of an element and not on its type.

#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_COPY_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_COPY_H_

#include <cstddef>
#include <cstdint>

#include "oarlock/kernels/matrix.h"
#include "oarlock/kernels/strided_space.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// Copies a matrix into one whose rows are dense and `to_row_stride` apart.
void CopyMatrix(size_t element_size, int64_t rows, int64_t columns,
                const void* from, MatrixStrides from_strides, void* to,
                int64_t to_row_stride);

// Fills dense `to` from `from`, the one operand of `space`.
void Gather(const CPUDeviceContext& cpu, const StridedSpace& space,
            size_t element_size, const void* from, void* to);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_COPY_H_
