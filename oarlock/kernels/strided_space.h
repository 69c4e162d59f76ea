// The index maths of broadcasts, transposes and slices, for CPU and CUDA.

#ifndef OARLOCK_KERNELS_STRIDED_SPACE_H_
#define OARLOCK_KERNELS_STRIDED_SPACE_H_

#include <array>
#include <cstdint>
#include <span>

#include "oarlock/platform/ddim.h"
#include "oarlock/platform/host_device.h"

namespace oarlock::kernels {

inline constexpr int kMaxOperands = 3;

// The elements of a dense output in memory order, and where each one's operands
// are. Axes of size 1 are dropped, and axes that run on are merged.
struct StridedSpace {
  // `dense` and each of `operands` hold strides along `dims`; 0 broadcasts.
  static StridedSpace Make(const DDim& dims, const Strides& dense,
                           std::span<const Strides> operands);

  // Whether element i of the output is made of element i of every operand.
  bool is_flat() const;

  // The offset in each operand of element `index` of the output.
  OARLOCK_HOST_DEVICE std::array<int64_t, kMaxOperands> Offsets(
      int64_t index) const {
    std::array<int64_t, kMaxOperands> offsets{};
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t position = axis == 0 ? index : index % sizes[axis];
      if (axis > 0) index /= sizes[axis];
      for (int i = 0; i < kMaxOperands; ++i) {
        offsets[i] += position * strides[i][axis];
      }
    }
    return offsets;
  }

  // At least 1.
  int rank = 0;
  int operand_count = 0;
  int64_t count = 1;
  Strides sizes{};
  std::array<Strides, kMaxOperands> strides{};
};

// The strides of an operand of `dims` along an output's axes, from `first_axis`
// on: its own, but 0 wherever it has size 1 or no axis.
Strides BroadcastStrides(const DDim& dims, const Strides& own, int first_axis);

namespace internal {
// What Make() does to the axes, for any number of operands. Returns the rank.
int MergeAxes(const DDim& dims, const Strides& dense,
              std::span<Strides> operands, Strides* sizes);
}  // namespace internal

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_STRIDED_SPACE_H_
