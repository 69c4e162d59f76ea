#include "oarlock/kernels/cpu/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oarlock/kernels/cpu/matrix_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/pooling.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/highway.h"
#include "oarlock/kernels/cpu/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// Two running values hide the latency of `combine`.
template <typename Combine>
HWY_INLINE void FoldLine(const float* pixels, int64_t count, int64_t channels,
                         float identity, const Combine& combine, float* out) {
  ForEachVector(channels, [&](auto d, int64_t c) OARLOCK_VECTOR_LAMBDA {
    const float* pixel = pixels + c;
    auto even = hn::Set(d, identity);
    auto odd = even;
    int64_t x = 0;
    for (; x + 2 <= count; x += 2) {
      even = combine(even, hn::LoadU(d, pixel + (x * channels)));
      odd = combine(odd, hn::LoadU(d, pixel + ((x + 1) * channels)));
    }
    if (x < count) even = combine(even, hn::LoadU(d, pixel + (x * channels)));
    hn::StoreU(combine(hn::LoadU(d, out + c), combine(even, odd)), d, out + c);
  });
}

void FoldFloats(bool is_max, const float* pixels, int64_t count,
                int64_t channels, float* out) {
  if (is_max) {
    FoldLine(
        pixels, count, channels, -std::numeric_limits<float>::infinity(),
        [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return Maximum(a, b); },
        out);
  } else {
    FoldLine(
        pixels, count, channels, 0,
        [](auto a, auto b) OARLOCK_VECTOR_LAMBDA { return hn::Add(a, b); },
        out);
  }
}

void FillFloats(float value, int64_t channels, float* out) {
  ForEachVector(channels, [&](auto d, int64_t c) OARLOCK_VECTOR_LAMBDA {
    hn::StoreU(hn::Set(d, value), d, out + c);
  });
}

void DivideFloats(float divisor, int64_t channels, float* out) {
  ForEachVector(channels, [&](auto d, int64_t c) OARLOCK_VECTOR_LAMBDA {
    hn::StoreU(hn::Div(hn::LoadU(d, out + c), hn::Set(d, divisor)), d, out + c);
  });
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {
namespace {

HWY_EXPORT(FoldFloats);
HWY_EXPORT(FillFloats);
HWY_EXPORT(DivideFloats);

// The loops over one pixel's channels. Fold() takes a line of `count` pixels
// into `out`, so a large sum is a sum of sums, and drifts little.

void Fold(bool is_max, const float* pixels, int64_t count, int64_t channels,
          float* out) {
  HWY_DYNAMIC_DISPATCH(FoldFloats)(is_max, pixels, count, channels, out);
}

void Fold(bool is_max, const double* pixels, int64_t count, int64_t channels,
          double* out) {
  for (int64_t i = 0; i < count * channels; ++i) {
    double& result = out[i % channels];
    if (!is_max) {
      result += pixels[i];
    } else if (pixels[i] > result || std::isnan(pixels[i])) {
      result = pixels[i];
    }
  }
}

void Fill(float value, int64_t channels, float* out) {
  HWY_DYNAMIC_DISPATCH(FillFloats)(value, channels, out);
}

void Fill(double value, int64_t channels, double* out) {
  std::fill_n(out, channels, value);
}

void Divide(float divisor, int64_t channels, float* out) {
  HWY_DYNAMIC_DISPATCH(DivideFloats)(divisor, channels, out);
}

void Divide(double divisor, int64_t channels, double* out) {
  for (int64_t c = 0; c < channels; ++c) out[c] /= divisor;
}

// One output's share of one axis.
struct Cell {
  int64_t first;
  int64_t count;
  int64_t divisor;
};

Cell CellOf(const Pooling& pooling, const Window& window, int64_t output) {
  if (pooling.is_adaptive) {
    const int64_t first = output * window.input / window.output;
    const int64_t count =
        CeilDiv((output + 1) * window.input, window.output) - first;
    return {first, count, count};
  }
  const int64_t start = (output * window.stride) - window.pad_before;
  const int64_t after =
      pooling.has_exact_padding ? window.pad_after : window.pad_before;
  const int64_t end = std::min(start + window.size, window.input + after);
  const int64_t first = std::max<int64_t>(start, 0);
  const int64_t count =
      std::max<int64_t>(std::min(end, window.input) - first, 0);
  return {first, count, pooling.counts_padding ? end - start : count};
}

template <typename T>
void PoolPixel(const Pooling& pooling, const T* image, Cell y, Cell x, T* out) {
  const int64_t channels = pooling.channels;
  const bool is_empty = y.count == 0 || x.count == 0;
  using Limits = std::numeric_limits<T>;
  const T least = is_empty ? Limits::lowest() : -Limits::infinity();
  Fill(pooling.is_max ? least : T{0}, channels, out);
  for (int64_t line = y.first; line < y.first + y.count && !is_empty; ++line) {
    Fold(pooling.is_max,
         image + (((line * pooling.windows[1].input) + x.first) * channels),
         x.count, channels, out);
  }
  if (!pooling.is_max) {
    Divide(static_cast<T>(y.divisor * x.divisor), channels, out);
  }
}

}  // namespace

template <typename T>
void Pool(const CPUDeviceContext& cpu, const Pooling& pooling, const T* input,
          T* output) {
  const Window& down = pooling.windows[0];
  const Window& across = pooling.windows[1];
  const int64_t input_line = across.input * pooling.channels;
  const int64_t output_line = across.output * pooling.channels;
  const int64_t cost =
      (CellOf(pooling, down, 0).count * input_line) + output_line;
  cpu.ParallelFor(
      pooling.images * down.output, cost, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const T* image =
              input + (line / down.output * down.input * input_line);
          const Cell y = CellOf(pooling, down, line % down.output);
          for (int64_t x = 0; x < across.output; ++x) {
            PoolPixel(pooling, image, y, CellOf(pooling, across, x),
                      output + (line * output_line) + (x * pooling.channels));
          }
        }
      });
}

template void Pool(const CPUDeviceContext&, const Pooling&, const float*,
                   float*);
template void Pool(const CPUDeviceContext&, const Pooling&, const double*,
                   double*);

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
