#ifndef OARLOCK_KERNELS_LANES_H_
#define OARLOCK_KERNELS_LANES_H_

#include <cstdint>

#include "oarlock/platform/ddim.h"

namespace oarlock::kernels {

// A row-major tensor as [outer, size, inner]. A lane is the `size` elements
// that differ only on the middle axis.
struct Lanes {
  // A 0-D tensor counts as [1].
  static Lanes Along(const DDim& dims, int64_t axis) {
    const DDim shape = dims.empty() ? DDim{1} : dims;
    const int middle = shape.Axis(axis);
    return {shape.Slice(0, middle).numel(), shape[middle],
            shape.Slice(middle + 1, shape.size()).numel()};
  }
  static Lanes Flat(const DDim& dims) { return {1, dims.numel(), 1}; }

  int64_t count() const { return outer * inner; }
  // Where a lane starts. Its elements are `inner` apart.
  constexpr int64_t Start(int64_t lane) const {
    return ((lane / inner) * size * inner) + (lane % inner);
  }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_LANES_H_
