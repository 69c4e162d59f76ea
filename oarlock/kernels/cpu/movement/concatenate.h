#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// A dense matrix that becomes some of the columns of a wider one.
struct ColumnBlock {
  const void* data;
  int64_t first_column;
  int64_t columns;
};

// Fills dense `to` from `blocks`, which lie side by side in order. There must
// be at least one column. A block that is already in place is not copied.
void Concatenate(const CPUDeviceContext& cpu, size_t element_size, int64_t rows,
                 std::span<const ColumnBlock> blocks, void* to);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_
