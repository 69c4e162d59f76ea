#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// A matrix that becomes some of the columns of a wider one.
struct ColumnBlock {
  const void* data;
  int64_t first_column;
  int64_t columns;
  // How far apart its rows start, or 0 if they are dense.
  int64_t pitch = 0;
};

// Fills `to` from `blocks`, which lie side by side in order. There must be at
// least one column. A block that is already in place is not copied.
void Concatenate(const CPUDeviceContext& cpu, size_t element_size, int64_t rows,
                 std::span<const ColumnBlock> blocks, void* to,
                 int64_t pitch = 0);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_CONCATENATE_H_
