#include "oarlock/kernels/cpu/pool/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

#ifndef OARLOCK_POOL_CELL  // This file is read once for each target.
#define OARLOCK_POOL_CELL
namespace oarlock::kernels {
namespace {

// The inputs of one output pixel: `lines` lines of `count` pixels.
template <typename T>
struct PoolCell {
  const T* first;
  int64_t lines;
  int64_t line_step;
  int64_t count;
  int64_t channels;
  T divisor;
  T* out;
  // How many neighbouring outputs have such a cell, and how far apart those
  // lie.
  int64_t outputs = 1;
  int64_t step = 0;
};

}  // namespace
}  // namespace oarlock::kernels
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/pool/pooling.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// Summing line by line, and then the lines, limits the rounding error.
template <bool kIsMax>
HWY_INLINE void FoldPixels(const PoolCell<float>& cell) {
  const int64_t channels = cell.channels;
  const auto combine = [](Vector a, Vector b) OARLOCK_VECTOR_LAMBDA {
    return kIsMax ? Maximum(a, b) : hn::Add(a, b);
  };
  const Vector nothing =
      Splat(kIsMax ? -std::numeric_limits<float>::infinity() : 0);
  ForEachVector(channels, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
    Vector all = nothing;
    for (int64_t line = 0; line < cell.lines; ++line) {
      const float* pixel = cell.first + (line * cell.line_step) + c;
      // Two running values hide the latency of `combine`.
      Vector even = lanes.Load(pixel);
      Vector odd = nothing;
      int64_t x = 1;
      for (; x + 2 <= cell.count; x += 2) {
        odd = combine(odd, lanes.Load(pixel + (x * channels)));
        even = combine(even, lanes.Load(pixel + ((x + 1) * channels)));
      }
      if (x < cell.count) {
        odd = combine(odd, lanes.Load(pixel + (x * channels)));
      }
      all = combine(all, combine(even, odd));
    }
    lanes.Store(kIsMax ? all : hn::Div(all, Splat(cell.divisor)), cell.out + c);
  });
}

void FoldFloats(bool is_max, PoolCell<float> cell) {
  for (; cell.outputs > 0;
       --cell.outputs, cell.first += cell.step, cell.out += cell.channels) {
    if (is_max) {
      FoldPixels<true>(cell);
    } else {
      FoldPixels<false>(cell);
    }
  }
}

// Adds `grad` at the window's maximum. `cell.out` is the gradient of the
// window's first pixel.
void MaxPoolGradFloats(const PoolCell<float>& cell, const float* grad) {
  const auto for_each_pixel = [&](const auto& visit) OARLOCK_VECTOR_LAMBDA {
    for (int64_t line = 0; line < cell.lines; ++line) {
      for (int64_t x = 0; x < cell.count; ++x) {
        visit((line * cell.line_step) + (x * cell.channels));
      }
    }
  };
  ForEachVector(cell.channels, [&](auto lanes,
                                   int64_t c) OARLOCK_VECTOR_LAMBDA {
    Vector greatest = lanes.Load(cell.first + c);
    for_each_pixel([&](int64_t at) OARLOCK_VECTOR_LAMBDA {
      greatest = Maximum(greatest, lanes.Load(cell.first + at + c));
    });
    Vector unclaimed = lanes.Load(grad + c);
    for_each_pixel([&](int64_t at) OARLOCK_VECTOR_LAMBDA {
      const Vector x = lanes.Load(cell.first + at + c);
      const auto claims = hn::Or(hn::Eq(x, greatest), hn::IsNaN(x));
      float* sum = cell.out + at + c;
      lanes.Store(
          hn::Add(lanes.Load(sum), hn::IfThenElseZero(claims, unclaimed)), sum);
      unclaimed = hn::IfThenZeroElse(claims, unclaimed);
    });
  });
}

// Adds `count` pixels to `sums`, in the order of memory.
void AddFloats(const float* pixels, int64_t count, int64_t channels,
               float* sums) {
  constexpr int64_t kAtOnce = 8;
  for (; count >= kAtOnce; count -= kAtOnce, pixels += kAtOnce * channels) {
    ForEachVector(channels, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
      Vector terms[kAtOnce];
      OARLOCK_UNROLLED for (int i = 0; i < kAtOnce; ++i) {
        terms[i] = lanes.Load(pixels + (i * channels) + c);
      }
      OARLOCK_UNROLLED for (int i = kAtOnce - 1; i > 0; --i) {
        terms[(i - 1) / 2] = hn::Add(terms[(i - 1) / 2], terms[i]);
      }
      AllLanes::Store(hn::Add(AllLanes::Load(sums + c), terms[0]), sums + c);
    });
  }
  for (; count > 0; --count, pixels += channels) {
    ForEachVector(channels, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
      AllLanes::Store(hn::Add(AllLanes::Load(sums + c), lanes.Load(pixels + c)),
                      sums + c);
    });
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {
namespace {

HWY_EXPORT(FoldFloats);
HWY_EXPORT(MaxPoolGradFloats);
HWY_EXPORT(AddFloats);

void Fold(bool is_max, const PoolCell<float>& cell) {
  HWY_DYNAMIC_DISPATCH(FoldFloats)(is_max, cell);
}

void Fold(bool is_max, const PoolCell<double>& cell) {
  for (int64_t c = 0; c < cell.outputs * cell.channels; ++c) {
    const double* first =
        cell.first + (c / cell.channels * cell.step) + (c % cell.channels);
    double result = is_max ? -std::numeric_limits<double>::infinity() : 0;
    for (int64_t i = 0; i < cell.lines * cell.count; ++i) {
      const double value = first[(i / cell.count * cell.line_step) +
                                 (i % cell.count * cell.channels)];
      if (!is_max) {
        result += value;
      } else if (value > result || std::isnan(value)) {
        result = value;
      }
    }
    cell.out[c] = is_max ? result : result / cell.divisor;
  }
}

// Into how many bands of pixels a global mean is cut. It does not depend on the
// threads, so neither does the result.
int64_t BandsOf(const Images& images) {
  constexpr int64_t kBandPixels = 256;
  return CeilDiv(images.pixels, kBandPixels);
}

// The inputs that one output covers along one axis.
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
  // Paddle divides by this even if it is negative, as it is past the end.
  const int64_t span = std::min(end, window.input) - first;
  return {first, std::max<int64_t>(span, 0),
          pooling.counts_padding ? end - start : span};
}

template <typename T>
void PoolPixels(const Pooling& pooling, const T* image, Cell y, Cell x,
                int64_t count, T* out) {
  const int64_t channels = pooling.channels;
  const auto divisor = static_cast<T>(y.divisor * x.divisor);
  if (y.count == 0 || x.count == 0) {
    std::fill_n(
        out, count * channels,
        pooling.is_max ? std::numeric_limits<T>::lowest() : 0 / divisor);
    return;
  }
  const int64_t line_step = pooling.windows[1].input * channels;
  Fold(pooling.is_max,
       PoolCell<T>{image + (y.first * line_step) + (x.first * channels),
                   y.count, line_step, x.count, channels, divisor, out, count,
                   count > 1 ? pooling.windows[1].stride * channels : 0});
}

}  // namespace

template <typename T>
void Pool(const CPUDeviceContext& cpu, const Pooling& pooling, const T* input,
          T* output) {
  const Window& down = pooling.windows[0];
  const Window& across = pooling.windows[1];
  const int64_t input_line = across.input * pooling.channels;
  const int64_t output_line = across.output * pooling.channels;
  const int64_t cost = (CellOf(pooling, down, down.output / 2).count *
                            CellOf(pooling, across, across.output / 2).count +
                        1) *
                       output_line;
  cpu.ParallelFor(
      pooling.images * down.output, cost, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const T* image =
              input + (line / down.output * down.input * input_line);
          const Cell y = CellOf(pooling, down, line % down.output);
          for (int64_t x = 0; x < across.output;) {
            const Cell cell = CellOf(pooling, across, x);
            // Whole windows follow each other up to the end of the line.
            const int64_t count =
                pooling.is_adaptive || cell.count < across.size
                    ? 1
                    : std::min(across.output - x,
                               ((across.input - cell.first - across.size) /
                                across.stride) +
                                   1);
            PoolPixels(pooling, image, y, cell, count,
                       output + (line * output_line) + (x * pooling.channels));
            x += count;
          }
        }
      });
}

void MaxPoolGrad(const CPUDeviceContext& cpu, const Pooling& pooling,
                 const float* input, const float* grad, float* input_grad) {
  const Window& down = pooling.windows[0];
  const Window& across = pooling.windows[1];
  const int64_t channels = pooling.channels;
  const int64_t line_step = across.input * channels;
  const int64_t size = down.input * line_step;
  cpu.ParallelFor(pooling.images, size, [&](int64_t begin, int64_t end) {
    const float* next = grad + (begin * down.output * across.output * channels);
    for (int64_t image = begin; image < end; ++image) {
      std::fill_n(input_grad + (image * size), size, 0.F);
      for (int64_t line = 0; line < down.output; ++line) {
        const Cell y = CellOf(pooling, down, line);
        for (int64_t column = 0; column < across.output;
             ++column, next += channels) {
          const Cell x = CellOf(pooling, across, column);
          if (y.count == 0 || x.count == 0) continue;
          const int64_t at =
              (image * size) + (y.first * line_step) + (x.first * channels);
          HWY_DYNAMIC_DISPATCH(MaxPoolGradFloats)(
              {input + at, y.count, line_step, x.count, channels, 1,
               input_grad + at},
              next);
        }
      }
    }
  });
}

bool IsGlobalMean(const Pooling& pooling) {
  return !pooling.is_max &&
         std::ranges::all_of(pooling.windows, [&](const Window& window) {
           const Cell cell = CellOf(pooling, window, 0);
           return window.output == 1 && window.input > 0 &&
                  cell.count == window.input && cell.divisor == window.input;
         });
}

int64_t GlobalMeanScratch(const Images& images) {
  return images.count * BandsOf(images) * PaddedCount(images.channels);
}

void GlobalMean(const CPUDeviceContext& cpu, const Images& images,
                const float* input, float* scratch, float* output) {
  const int64_t channels = images.channels;
  const int64_t pitch = PaddedCount(channels);
  const int64_t pixels = images.pixels;
  const int64_t bands = BandsOf(images);
  const int64_t band = CeilDiv(pixels, bands);
  cpu.ParallelFor(
      images.count * bands, band * channels / 2,
      [&](int64_t begin, int64_t end) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t first = std::min(task % bands * band, pixels);
          float* sums = scratch + (task * pitch);
          std::fill_n(sums, pitch, 0.F);
          HWY_DYNAMIC_DISPATCH(AddFloats)(
              input + (((task / bands * pixels) + first) * channels),
              std::min(band, pixels - first), channels, sums);
        }
      });
  for (int64_t image = 0; image < images.count; ++image) {
    Fold(/*is_max=*/false,
         PoolCell<float>{scratch + (image * bands * pitch), bands, pitch, 1,
                         channels, static_cast<float>(pixels),
                         output + (image * channels)});
  }
}

template void Pool(const CPUDeviceContext&, const Pooling&, const float*,
                   float*);
template void Pool(const CPUDeviceContext&, const Pooling&, const double*,
                   double*);

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
