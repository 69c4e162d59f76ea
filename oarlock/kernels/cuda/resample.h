#ifndef OARLOCK_KERNELS_CUDA_RESAMPLE_H_
#define OARLOCK_KERNELS_CUDA_RESAMPLE_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/cuda/pack.h"
#include "oarlock/kernels/strided_space.h"

namespace oarlock::cuda {

// A dense output, resampled along some axes at once.
struct Resampling {
  static constexpr int kMostAxes = 4;

  // AxisTaps, in the GPU's memory.
  struct Axis {
    int64_t outputs;
    int64_t output_stride;
    // For each output, where its taps start, and then where the last end.
    const int64_t* starts;
    // For each tap, how far along the input it is.
    const int64_t* offsets;
    const float* weights;
  };

  // Where each output's inputs are along the other axes.
  kernels::StridedSpace others;
  int axis_count = 0;
  std::array<Axis, kMostAxes> axes{};
  // For an output without taps.
  float fill = 0;
};

// With a `kWidth` above 1, the innermost axis stays as it is.
template <typename T, int kWidth>
struct ResampleElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t element = index * kWidth;
    float sums[kWidth];
    // Adding to -0 keeps the sign of a zero that is copied.
    for (float& sum : sums) sum = -0.0F;
    const bool is_inside =
        Add<0>(element, in + resampling.others.Offsets(element)[0], 1, sums);
    Pack<T, kWidth> pack{};
    for (int k = 0; k < kWidth; ++k) {
      pack.at[k] = Narrow<T>(is_inside ? sums[k] : resampling.fill);
    }
    pack.Store(out + element);
  }

  // Returns whether all axes from `kAxis` on have taps.
  template <int kAxis>
  OARLOCK_HOST_DEVICE bool Add(int64_t element, const T* from, float weight,
                               float* sums) const {
    if constexpr (kAxis < Resampling::kMostAxes) {
      if (kAxis < resampling.axis_count) {
        const Resampling::Axis& axis = resampling.axes[kAxis];
        const int64_t* taps =
            axis.starts + (element / axis.output_stride % axis.outputs);
        bool is_inside = false;
        for (int64_t tap = taps[0]; tap < taps[1]; ++tap) {
          is_inside = Add<kAxis + 1>(element, from + axis.offsets[tap],
                                     weight * axis.weights[tap], sums);
        }
        return is_inside;
      }
    }
    const auto pack = Pack<T, kWidth>::Load(from);
    for (int k = 0; k < kWidth; ++k) sums[k] += weight * Widen(pack.at[k]);
    return true;
  }

  Resampling resampling;
  const T* in;
  T* out;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_RESAMPLE_H_
