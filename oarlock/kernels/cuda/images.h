#ifndef OARLOCK_KERNELS_CUDA_IMAGES_H_
#define OARLOCK_KERNELS_CUDA_IMAGES_H_

// The GPU functors of convolution and pooling over channels-last images. An
// index stands for `kWidth` neighbouring channels of one output pixel.

#include <cmath>
#include <cstdint>
#include <limits>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/pack.h"
#include "oarlock/kernels/volume_pooling.h"

namespace oarlock::cuda {

struct PixelIndex {
  OARLOCK_HOST_DEVICE static PixelIndex Of(int64_t element, int64_t height,
                                           int64_t width, int64_t channels) {
    const int64_t pixel = element / channels;
    const int64_t line = pixel / width;
    return {line / height, line % height, pixel % width, element % channels};
  }

  int64_t image;
  int64_t y;
  int64_t x;
  int64_t channel;
};

// Runs depthwise layers, and whatever cuDNN rejects. With a `kWidth` above 1,
// each channel is a group, and the filter has its groups innermost.
template <typename T, int kWidth>
struct ConvolvePixel {
  // Where tap `tap` of output `position` reads, or -1 outside the image.
  OARLOCK_HOST_DEVICE int64_t Source(int axis, int64_t position,
                                     int64_t tap) const {
    const kernels::Window& window = shape.windows[axis];
    const int64_t shift = (tap * window.dilation) - window.pad_before;
    int64_t source = (position * window.stride) + shift;
    if (shape.is_transposed) {
      if ((position - shift) % window.stride != 0) return -1;
      source = (position - shift) / window.stride;
    }
    return source >= 0 && source < window.input ? source : -1;
  }

  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const kernels::Window& down = shape.windows[0];
    const kernels::Window& across = shape.windows[1];
    const auto at = PixelIndex::Of(index * kWidth, down.output, across.output,
                                   shape.out_channels);
    const int64_t depth = kWidth > 1 ? 1 : shape.in_channels / shape.groups;
    const int64_t outputs = kWidth > 1 ? 1 : shape.out_channels / shape.groups;
    const int64_t first = at.channel / outputs * depth;
    const T* weights =
        filter + (shape.is_transposed
                      ? (first * filter_strides[0]) +
                            (at.channel % outputs * filter_strides[1])
                      : at.channel * filter_strides[0]);
    const int64_t depth_step = filter_strides[shape.is_transposed ? 0 : 1];

    float sums[kWidth] = {};
    for (int64_t i = 0; i < down.size; ++i) {
      const int64_t y = Source(0, at.y, i);
      for (int64_t j = 0; y >= 0 && j < across.size; ++j) {
        const int64_t x = Source(1, at.x, j);
        if (x < 0) continue;
        const int64_t pixel =
            (((at.image * down.input) + y) * across.input) + x;
        const T* from = in + (pixel * shape.in_channels) + first;
        const T* tap =
            weights + (i * filter_strides[2]) + (j * filter_strides[3]);
        for (int64_t c = 0; c < depth; ++c) {
          const auto a = Pack<T, kWidth>::Load(from + c);
          const auto b = Pack<T, kWidth>::Load(tap + (c * depth_step));
          for (int k = 0; k < kWidth; ++k) {
            sums[k] = std::fma(Widen(a.at[k]), Widen(b.at[k]), sums[k]);
          }
        }
      }
    }
    Pack<T, kWidth> results{};
    for (int k = 0; k < kWidth; ++k) {
      if (bias != nullptr) sums[k] += Widen(bias[at.channel + k]);
      results.at[k] = Narrow<T>(kernels::Activate(activation, sums[k]));
    }
    results.Store(out + (index * kWidth));
  }

  Convolution shape;
  Strides filter_strides;
  kernels::Activation activation;
  const T* in;
  const T* filter;
  const T* bias;
  T* out;
};

// The maximum or the mean, of volumes of depth 1.
template <typename T, int kWidth>
struct PoolPixel {
  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const auto at = PixelIndex::Of(index * kWidth, pooling.windows[1].output,
                                   pooling.windows[2].output, pooling.channels);
    const kernels::PoolingCell down = pooling.CellOf(1, at.y);
    const kernels::PoolingCell across = pooling.CellOf(2, at.x);
    const bool is_max = pooling.kind == kernels::VolumePooling::Kind::kMax;
    using Limits = std::numeric_limits<float>;
    const bool is_empty = down.first >= down.end || across.first >= across.end;
    const float least = is_empty ? Limits::lowest() : -Limits::infinity();

    float results[kWidth];
    for (float& result : results) result = is_max ? least : 0;
    const auto& steps = pooling.input_steps;
    const T* image = in + (at.image * steps[0]) + at.channel;
    for (int64_t y = down.first; y < down.end; y += down.step) {
      for (int64_t x = across.first; x < across.end; x += across.step) {
        const auto pixel =
            Pack<T, kWidth>::Load(image + (y * steps[3]) + (x * steps[4]));
        for (int k = 0; k < kWidth; ++k) {
          results[k] = is_max
                           ? kernels::Greatest(results[k], Widen(pixel.at[k]))
                           : results[k] + Widen(pixel.at[k]);
        }
      }
    }
    const auto divisor =
        static_cast<float>(is_max ? 1 : down.divisor * across.divisor);
    Pack<T, kWidth> pack{};
    for (int k = 0; k < kWidth; ++k) {
      pack.at[k] = Narrow<T>(results[k] / divisor);
    }
    pack.Store(out + (index * kWidth));
  }

  kernels::VolumePooling pooling;
  const T* in;
  T* out;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_IMAGES_H_
