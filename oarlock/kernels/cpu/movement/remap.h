// Copies in which each axis is rearranged by itself: pads, tiles and rolls.

#ifndef OARLOCK_KERNELS_CPU_MOVEMENT_REMAP_H_
#define OARLOCK_KERNELS_CPU_MOVEMENT_REMAP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "oarlock/platform/ddim.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class Remap {
 public:
  // Stands for an index of the output that has no source.
  static constexpr int64_t kFilled = -1;

  // `source(axis, i)` is the index in `from` of index `i` of `to`. The two have
  // one rank, and `to` has elements.
  Remap(const DDim& from, const DDim& to,
        const std::function<int64_t(int, int64_t)>& source);

  // `fill` is one element, and is read only if some index is kFilled.
  void Run(const CPUDeviceContext& cpu, size_t element_size, const void* from,
           const void* fill, void* to) const;

 private:
  // A run of elements that is contiguous in both the output and the input.
  struct Piece {
    int64_t source;
    int64_t count;
  };

  // For each axis outside a row, what each index adds to the source's offset.
  std::vector<std::vector<int64_t>> offsets_;
  std::vector<Piece> row_;
  int64_t rows_ = 1;
  int64_t width_ = 1;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_MOVEMENT_REMAP_H_
