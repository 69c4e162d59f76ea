#include "oarlock/kernels/strided_space.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace oarlock::kernels {

StridedSpace StridedSpace::Make(const DDim& dims, const Strides& dense,
                                std::span<const Strides> operands) {
  std::array<int, kMaxRank> all_axes{};
  const std::span axes = std::span(all_axes).first(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int axis) { return dense[axis]; });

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

}  // namespace oarlock::kernels
