#include "oarlock/kernels/cpu/conv/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/conv/depthwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

// This many accumulators fit in 16 registers beside one row of the filter.
constexpr int kPixels = 8;

// Computes kPixels outputs from pixel `x` on. With kIsAtEdge, some of them or
// of their inputs may lie outside the line.
template <int kSize, int kStride, bool kIsAtEdge>
HWY_NOINLINE void ConvolveTile(const DepthwiseLine& op, int64_t x) {
  constexpr int kInputs = ((kPixels - 1) * kStride) + kSize;
  const int64_t channels = op.filter.stride;
  const int64_t start = (x * kStride) - op.across.pad_before;
  const int64_t width = op.across.input;
  const int64_t pixels = op.across.output - x;
  const int64_t pitch = op.pitch;
  float* const output = op.output + (x * pitch);

  ForEachVector(op.filter.columns, [&](auto lanes,
                                       int64_t c) OARLOCK_VECTOR_LAMBDA {
    Vector sums[kPixels];
    OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);

    for (int y = 0; y < DepthwiseLine::kMostLines; ++y) {
      const float* line = op.lines[y];
      if (line == nullptr) continue;
      Vector w[kSize];
      OARLOCK_UNROLLED for (int k = 0; k < kSize; ++k) {
        w[k] =
            lanes.Load(op.filter.weights + (((y * kSize) + k) * channels) + c);
      }
      int64_t at = (start * channels) + c;
      OARLOCK_UNROLLED for (int i = 0; i < kInputs; ++i, at += channels) {
        if (kIsAtEdge && (start + i < 0 || start + i >= width)) continue;
        const Vector in = InRegister(lanes.Load(line + at));
        OARLOCK_UNROLLED for (int p = 0; p < kPixels; ++p) {
          const int k = i - (p * kStride);
          if (k >= 0 && k < kSize) sums[p] = hn::MulAdd(in, w[k], sums[p]);
        }
      }
    }

    const Vector bias = lanes.Load(op.filter.biases + c);
    OARLOCK_UNROLLED for (Vector& sum : sums) sum = hn::Add(sum, bias);
    ActivateAll(op.activation, sums);
    OARLOCK_UNROLLED for (int p = 0; p < kPixels; ++p) {
      if (!kIsAtEdge || p < pixels) {
        lanes.Store(sums[p], output + (p * pitch) + c);
      }
    }
  });
}

template <int kSize, int kStride>
void ConvolveTiles(const DepthwiseLine& op) {
  const Window& across = op.across;
  for (int64_t x = 0; x < across.output; x += kPixels) {
    const int64_t start = (x * kStride) - across.pad_before;
    if (start >= 0 && x + kPixels <= across.output &&
        start + ((kPixels - 1) * kStride) + kSize <= across.input) {
      ConvolveTile<kSize, kStride, false>(op, x);
    } else {
      ConvolveTile<kSize, kStride, true>(op, x);
    }
  }
}

void ConvolveLine(const DepthwiseLine& op) {
  const bool is_dense = op.across.stride == 1;
  if (op.across.size == 3) {
    (is_dense ? ConvolveTiles<3, 1> : ConvolveTiles<3, 2>)(op);
  } else {
    (is_dense ? ConvolveTiles<5, 1> : ConvolveTiles<5, 2>)(op);
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

bool DepthwiseLine::Suits(const Windows& windows) {
  const auto& [down, across] = windows;
  return down.size <= kMostLines && (across.size == 3 || across.size == 5) &&
         across.stride <= 2 && down.dilation == 1 && across.dilation == 1;
}

void Convolve(const DepthwiseLine& line) {
  OARLOCK_DISPATCH(ConvolveLine, line);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
