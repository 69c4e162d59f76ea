#ifndef OARLOCK_KERNELS_CPU_CONV_WINOGRAD_GUARD_H_
#define OARLOCK_KERNELS_CPU_CONV_WINOGRAD_GUARD_H_

// Decides where Winograd's method is as good as the direct sums.
//
// The rounding error of each of a tile's 16 outputs is in proportion to the
// whole 6x6 tile. That is harmless only if the output's own terms are in
// proportion to the tile too, whichever filter it comes from. So each window
// must hold a fair share of the tile, spread over more inputs than any filter
// can all but ignore. A mask, an outlier or a NaN fails that test.

#include <cstdint>
#include <optional>
#include <vector>

#include "oarlock/kernels/cpu/conv/winograd_transforms.h"
#include "oarlock/platform/ddim.h"

namespace oarlock::kernels {

class WinogradGuard {
 public:
  // Studies a filter of [outputs, channels, 3, 3]. Returns nullopt if it must
  // always be summed directly, being hand-made, sparse or not finite.
  static std::optional<WinogradGuard> Of(const float* filter, const DDim& dims,
                                         const Strides& strides);

  // Whether the method may compute the first `rows` by `columns` outputs of
  // that tile of inputs.
  bool Allows(const float* image, const TileOnImage& tile, int64_t rows,
              int64_t columns) const;

 private:
  WinogradGuard() = default;

  // For each input channel, its largest relative weight in any filter.
  std::vector<float> gains_;
  // The root of the number of inputs that a window must be spread over.
  float root_of_min_terms_ = 0;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_WINOGRAD_GUARD_H_
