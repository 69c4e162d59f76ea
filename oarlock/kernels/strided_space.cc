#include "oarlock/kernels/strided_space.h"

#include <algorithm>
#include <numeric>

namespace oarlock::kernels {

int internal::MergeAxes(const DDim& dims, const Strides& dense,
                        std::span<Strides> operands, Strides* sizes) {
  std::array<int, kMaxRank> all_axes{};
  const std::span axes = std::span(all_axes).first(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  // Axes tie only where one has size 1, and that one is dropped.
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return dense[a] > dense[b]; });

  // The innermost of the axes that make up each merged one.
  std::array<int, kMaxRank> kept{};
  int rank = 0;
  for (const int axis : axes) {
    const int64_t size = dims[axis];
    if (size == 1) continue;
    const bool runs_on =
        rank > 0 && std::ranges::all_of(operands, [&](const Strides& strides) {
          return strides[kept[rank - 1]] == strides[axis] * size;
        });
    if (!runs_on) (*sizes)[rank++] = 1;
    (*sizes)[rank - 1] *= size;
    kept[rank - 1] = axis;
  }
  for (Strides& strides : operands) {
    Strides merged = {1};
    for (int axis = 0; axis < rank; ++axis) merged[axis] = strides[kept[axis]];
    strides = merged;
  }
  if (rank == 0) (*sizes)[rank++] = 1;
  return rank;
}

StridedSpace StridedSpace::Make(const DDim& dims, const Strides& dense,
                                std::span<const Strides> operands) {
  StridedSpace space = {.operand_count = static_cast<int>(operands.size()),
                        .count = dims.numel()};
  std::ranges::copy(operands, space.strides.begin());
  space.rank = internal::MergeAxes(
      dims, dense, std::span(space.strides).first(operands.size()),
      &space.sizes);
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
