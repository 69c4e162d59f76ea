#ifndef OARLOCK_KERNELS_VOLUME_POOLING_H_
#define OARLOCK_KERNELS_VOLUME_POOLING_H_

// The geometry of pooling, for the CPU and CUDA.

#include <algorithm>
#include <array>
#include <cstdint>

#include "oarlock/kernels/window.h"

namespace oarlock::kernels {

// The inputs of one output along one axis: `first` up to `end`, by `step`.
struct PoolingCell {
  int64_t first;
  int64_t end;
  int64_t step;
  double divisor;
};

struct VolumePooling {
  enum class Kind : uint8_t { kMax, kMean, kNorm };
  // Along the batch, the channels, depth, height and width.
  using Steps = std::array<int64_t, 5>;

  constexpr PoolingCell CellOf(int axis, int64_t output) const {
    const Window& window = windows[axis];
    if (is_adaptive) {
      const int64_t first = output * window.input / window.output;
      const int64_t end =
          ((((output + 1) * window.input) - 1) / window.output) + 1;
      return {first, end, 1, static_cast<double>(end - first)};
    }
    const int64_t step = window.dilation;
    const auto taps = [step](int64_t from, int64_t to) {
      const int64_t length = std::max<int64_t>(to - from, 0);
      return step == 1 ? length : (length + step - 1) / step;
    };
    const int64_t start = (output * window.stride) - window.pad_before;
    const int64_t after =
        has_exact_padding ? window.pad_after : window.pad_before;
    const int64_t padded_end =
        std::min(start + window.extent(), window.input + after);
    const int64_t first = start + (taps(start, 0) * step);
    const int64_t end = std::min(padded_end, window.input);
    // Paddle divides by this even if it is negative, as it is past the end.
    const int64_t span = counts_padding ? padded_end - start : end - first;
    return {first, end, step,
            static_cast<double>(span > 0 ? taps(0, span) : span)};
  }

  int64_t volumes;
  int64_t channels;
  std::array<Window, 3> windows;
  Steps input_steps;
  Steps output_steps;
  // The strides by which a maximum's position becomes its reported index.
  Steps index_steps = {};
  Kind kind;
  double exponent = 1;
  // These flags mean the same as in cpu/pool/pooling.h.
  bool is_adaptive;
  bool counts_padding;
  bool has_exact_padding;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_VOLUME_POOLING_H_
