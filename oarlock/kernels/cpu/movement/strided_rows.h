#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_STRIDED_ROWS_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_STRIDED_ROWS_H_

#include <algorithm>
#include <cstdint>

#include "oarlock/kernels/strided_space.h"

namespace oarlock::kernels {

// Covers elements [begin, end) of `space` with runs along its last axis, and
// calls `body(first, count, offsets)` on each. `offsets` is where element
// `first` is in each operand.
template <typename Body>
void ForEachRun(const StridedSpace& space, int64_t begin, int64_t end,
                const Body& body) {
  const int64_t width = space.sizes[space.rank - 1];
  while (begin < end) {
    const int64_t count = std::min(end - begin, width - (begin % width));
    body(begin, count, space.Offsets(begin));
    begin += count;
  }
}

// How far an operand moves from one element of a run to the next.
inline int64_t RunStride(const StridedSpace& space, int operand) {
  return space.strides[operand][space.rank - 1];
}

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_STRIDED_ROWS_H_
