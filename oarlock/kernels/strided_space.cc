#include "oarlock/kernels/strided_space.h"

#include <algorithm>
#include <numeric>

namespace oarlock::kernels {

StridedSpace StridedSpace::Make(const DDim& dims, const Strides& dense,
                                std::span<const Strides> operands) {
  std::array<int, kMaxRank> all_axes{};
  const std::span axes = std::span(all_axes).first(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  // Axes tie only where one has size 1, and that one is dropped.
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return dense[a] > dense[b]; });

  StridedSpace space;
  space.operand_count = static_cast<int>(operands.size());
  space.count = dims.numel();
  for (const int axis : axes) {
    const int64_t size = dims[axis];
    if (size == 1) continue;
    bool runs_on = space.rank > 0;
    for (size_t i = 0; runs_on && i < operands.size(); ++i) {
      runs_on = space.strides[i][space.rank - 1] == operands[i][axis] * size;
    }
    if (!runs_on) space.sizes[space.rank++] = 1;
    space.sizes[space.rank - 1] *= size;
    for (size_t i = 0; i < operands.size(); ++i) {
      space.strides[i][space.rank - 1] = operands[i][axis];
    }
  }
  if (space.rank == 0) {
    space.sizes[space.rank++] = 1;
    for (Strides& operand : space.strides) operand[0] = 1;
  }
  return space;
}

bool StridedSpace::is_flat() const {
  return rank == 1 &&
         std::all_of(strides.begin(), strides.begin() + operand_count,
                     [](const Strides& operand) { return operand[0] == 1; });
}

Strides BroadcastStrides(const DDim& dims, const Strides& own, int first_axis) {
  Strides strides{};
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1) strides[first_axis + axis] = own[axis];
  }
  return strides;
}

}  // namespace oarlock::kernels
