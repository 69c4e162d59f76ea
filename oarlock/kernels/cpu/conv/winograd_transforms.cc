#include "oarlock/kernels/cpu/conv/winograd_transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/conv/winograd_transforms.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr int kIn = kWinogradInputs;
constexpr int kOut = kWinogradOutputs;

// The polynomials are evaluated at 0, ±a, ±b and infinity. These points lose
// a third as much to rounding as the usual ±1 and ±2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kAA = kA * kA;
constexpr float kBB = kB * kB;

// x + factor * y
HWY_INLINE Vector Plus(Vector x, float factor, Vector y) {
  return hn::MulAdd(Splat(factor), y, x);
}

// Each point's row holds the coefficients of the polynomial whose roots are the
// other points.
HWY_INLINE void TransformInputLine(const Vector (&d)[kIn], Vector (&out)[kIn]) {
  out[0] = Plus(Plus(d[4], -(kAA + kBB), d[2]), kAA * kBB, d[0]);
  const Vector even_a = Plus(d[4], -kBB, d[2]);
  const Vector odd_a = Plus(d[3], -kBB, d[1]);
  out[1] = Plus(even_a, kA, odd_a);
  out[2] = Plus(even_a, -kA, odd_a);
  const Vector even_b = Plus(d[4], -kAA, d[2]);
  const Vector odd_b = Plus(d[3], -kAA, d[1]);
  out[3] = Plus(even_b, kB, odd_b);
  out[4] = Plus(even_b, -kB, odd_b);
  out[5] = Plus(Plus(d[5], -(kAA + kBB), d[3]), kAA * kBB, d[1]);
}

// Evaluates the filter's polynomial at each point.
HWY_INLINE void TransformWeightLine(const Vector (&g)[3], Vector (&out)[kIn]) {
  out[0] = g[0];
  const Vector even_a = Plus(g[0], kAA, g[2]);
  out[1] = Plus(even_a, kA, g[1]);
  out[2] = Plus(even_a, -kA, g[1]);
  const Vector even_b = Plus(g[0], kBB, g[2]);
  out[3] = Plus(even_b, kB, g[1]);
  out[4] = Plus(even_b, -kB, g[1]);
  out[5] = g[2];
}

// Powers of the points, over the denominators of Lagrange's polynomials.
HWY_INLINE void TransformOutputLine(const Vector (&m)[kIn],
                                    Vector (&out)[kOut]) {
  constexpr float kOverA = 1 / (2 * kAA * (kAA - kBB));
  constexpr float kOverB = 1 / (2 * kBB * (kBB - kAA));
  const Vector even_a = hn::Mul(hn::Add(m[1], m[2]), Splat(kOverA));
  const Vector odd_a = hn::Mul(hn::Sub(m[1], m[2]), Splat(kOverA * kA));
  const Vector even_b = hn::Add(m[3], m[4]);
  const Vector odd_b = hn::Sub(m[3], m[4]);
  out[0] = Plus(Plus(even_a, kOverB, even_b), 1 / (kAA * kBB), m[0]);
  out[1] = Plus(odd_a, kOverB * kB, odd_b);
  out[2] = Plus(hn::Mul(even_a, Splat(kAA)), kOverB * kBB, even_b);
  out[3] = Plus(Plus(m[5], kAA, odd_a), kOverB * kB * kBB, odd_b);
}

// Applies `transform` down each column of what `load(y, x)` gives, and then
// along each row, which it hands to `use(y, row)`.
template <int kFrom, int kTo, auto kTransform, typename Load, typename Use>
HWY_INLINE void TransformSquare(const Load& load, const Use& use) {
  Vector rows[kTo][kFrom];
  OARLOCK_UNROLLED for (int x = 0; x < kFrom; ++x) {
    Vector column[kFrom];
    Vector changed[kTo];
    OARLOCK_UNROLLED for (int y = 0; y < kFrom; ++y) column[y] = load(y, x);
    kTransform(column, changed);
    OARLOCK_UNROLLED for (int y = 0; y < kTo; ++y) rows[y][x] = changed[y];
  }
  OARLOCK_UNROLLED for (int y = 0; y < kTo; ++y) {
    Vector row[kTo];
    kTransform(rows[y], row);
    use(y, row);
  }
}

// Stores one row of points after another.
struct PointWriter {
  HWY_INLINE void operator()(int /*y*/, const Vector (&row)[kIn]) const {
    OARLOCK_UNROLLED for (const Vector& point : row) {
      AllLanes::Store(point, next);
      next += step;
    }
  }

  mutable float* next;
  int64_t step;
};

bool Covers(const TileOnImage& tile, int size) {
  return tile.top <= 0 && tile.left <= 0 && tile.bottom >= size &&
         tile.right >= size;
}

HWY_INLINE bool Has(const TileOnImage& tile, int y, int x) {
  return y >= tile.top && y < tile.bottom && x >= tile.left && x < tile.right;
}

HWY_INLINE int64_t OffsetOf(const TileOnImage& tile, int y, int x) {
  return tile.offset + (y * tile.line_step) + (x * tile.pixel_step);
}

template <bool kIsAtEdge>
void InputTileOf(const float* image, const TileOnImage tile, int64_t channels,
                 float* points, int64_t step) {
  ForEachVector(channels, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
    TransformSquare<kIn, kIn, TransformInputLine>(
        [&](int y, int x) OARLOCK_VECTOR_LAMBDA {
          // The hardware prefetcher cannot follow this order of access.
          if (!kIsAtEdge && x < kOut) {
            Prefetch(image + OffsetOf(tile, y, x) + c,
                     (kIn + kOut) * tile.pixel_step);
          }
          return kIsAtEdge && !Has(tile, y, x)
                     ? Splat(0)
                     : lanes.Load(image + OffsetOf(tile, y, x) + c);
        },
        PointWriter{points + c, step});
  });
}

void InputTile(const float* image, const TileOnImage& tile, int64_t channels,
               float* points, int64_t step) {
  (Covers(tile, kIn) ? InputTileOf<false>
                     : InputTileOf<true>)(image, tile, channels, points, step);
}

template <bool kIsAtEdge>
TileNorms NormsOf(const float* image, const TileOnImage tile,
                  std::span<const float> gains) {
  // There is a sum for each 2x2 block, and a last one for the pixels around.
  constexpr int kRim = 4;
  Vector sizes[kRim];
  Vector squares[kRim + 1];
  for (Vector& sum : sizes) sum = Splat(0);
  for (Vector& sum : squares) sum = Splat(0);
  const auto add = [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
    const auto load = [&](int y, int x) OARLOCK_VECTOR_LAMBDA {
      return kIsAtEdge && !Has(tile, y, x)
                 ? Splat(0)
                 : lanes.Load(image + OffsetOf(tile, y, x) + c);
    };
    const Vector gain = lanes.Load(gains.data() + c);
    const Vector gain_squared = hn::Mul(gain, gain);
    Vector rim = Splat(0);
    OARLOCK_UNROLLED for (int block = 0; block < kRim; ++block) {
      // The block is in a quarter of the tile, with five pixels of the rim.
      Vector size = Splat(0);
      Vector square = Splat(0);
      Vector outer = Splat(0);
      OARLOCK_UNROLLED for (int i = 0; i < 9; ++i) {
        const int y = (block / 2 * 3) + (i / 3);
        const int x = (block % 2 * 3) + (i % 3);
        const Vector value = load(y, x);
        if (y % (kIn - 1) == 0 || x % (kIn - 1) == 0) {
          outer = hn::MulAdd(value, value, outer);
        } else {
          size = hn::Add(size, hn::Abs(value));
          square = hn::MulAdd(value, value, square);
        }
      }
      sizes[block] = hn::MulAdd(size, gain, sizes[block]);
      squares[block] = hn::MulAdd(square, gain_squared, squares[block]);
      rim = hn::Add(rim, outer);
    }
    squares[kRim] = hn::MulAdd(rim, gain_squared, squares[kRim]);
  };
  ForEachVector(std::ssize(gains), add);

  const auto total = [](Vector v) OARLOCK_VECTOR_LAMBDA {
    return hn::GetLane(hn::SumOfLanes(Floats(), v));
  };
  TileNorms norms = {{}, total(squares[kRim])};
  OARLOCK_UNROLLED for (int i = 0; i < kRim; ++i) {
    norms.blocks[i / 2][i % 2] = {total(sizes[i]), total(squares[i])};
    norms.squares += norms.blocks[i / 2][i % 2].squares;
  }
  return norms;
}

TileNorms Norms(const float* image, const TileOnImage& tile,
                std::span<const float> gains) {
  return (Covers(tile, kIn) ? NormsOf<false> : NormsOf<true>)(image, tile,
                                                              gains);
}

void WeightRun(const float* taps, int64_t tap_step, int64_t count,
               float* points, int64_t step) {
  for (int64_t i = 0; i < count; i += kLanes) {
    TransformSquare<3, kIn, TransformWeightLine>(
        [&](int y, int x) OARLOCK_VECTOR_LAMBDA {
          return AllLanes::Load(taps + (((3 * y) + x) * tap_step) + i);
        },
        PointWriter{points + i, step});
  }
}

// Multiplies one row of the 6x6 points, for one vector of columns.
template <int kY>
void MultiplyRow(const FewTiles& op, int64_t column, bool is_first) {
  constexpr int kTiles = FewTiles::kTiles;
  const auto sum_at = [&](int i) {
    return op.sums + (i / kIn * op.sum_pitch) +
           (((kIn * kY) + (i % kIn)) * op.sum_step) + column;
  };
  Vector sums[kTiles * kIn];
  OARLOCK_UNROLLED for (int i = 0; i < kTiles * kIn; ++i) {
    sums[i] = is_first ? Splat(0) : AllLanes::Load(sum_at(i));
  }
  const float* taps = op.taps + column;
  const float* inputs = op.inputs + (kIn * kY * op.input_step);
  const int64_t ahead = op.upcoming - op.taps;
  for (int64_t row = 0; row < op.depth; ++row, taps += op.width, ++inputs) {
    Prefetch(taps + (kY * op.tap_step), ahead);
    if (kY < 3) Prefetch(taps + ((kIn + kY) * op.tap_step), ahead);
    Vector across[3];
    Vector points[kIn];
    OARLOCK_UNROLLED for (int x = 0; x < 3; ++x) {
      Vector down[3];
      OARLOCK_UNROLLED for (int y = 0; y < 3; ++y) {
        down[y] = AllLanes::Load(taps + (((3 * y) + x) * op.tap_step));
      }
      TransformWeightLine(down, points);
      across[x] = points[kY];
    }
    TransformWeightLine(across, points);
    OARLOCK_UNROLLED for (int x = 0; x < kIn; ++x) {
      OARLOCK_UNROLLED for (int tile = 0; tile < kTiles; ++tile) {
        Vector& sum = sums[(tile * kIn) + x];
        sum = Plus(sum, inputs[(tile * op.input_pitch) + (x * op.input_step)],
                   points[x]);
      }
    }
  }
  OARLOCK_UNROLLED for (int i = 0; i < kTiles * kIn; ++i) {
    AllLanes::Store(sums[i], sum_at(i));
  }
}

void MultiplyFewTiles(const FewTiles& op, bool is_first) {
  for (int64_t column = 0; column < op.width; column += kLanes) {
    for (const auto multiply :
         {MultiplyRow<0>, MultiplyRow<1>, MultiplyRow<2>, MultiplyRow<3>,
          MultiplyRow<4>, MultiplyRow<5>}) {
      multiply(op, column, is_first);
    }
  }
}

bool HoldsFewTiles() { return kRegisters > FewTiles::kTiles * kIn; }

void OutputTile(const float* points, int64_t step, const float* biases,
                int64_t channels, const float* residual,
                const Activation& activation, const TileOnImage& on_image,
                float* image) {
  const TileOnImage tile = on_image;  // Cannot alias what is stored.
  ForEachVector(channels, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
    const Vector bias = lanes.Load(biases + c);
    TransformSquare<kIn, kOut, TransformOutputLine>(
        [&](int y, int x) OARLOCK_VECTOR_LAMBDA {
          return AllLanes::Load(points + (((kIn * y) + x) * step) + c);
        },
        [&](int y, Vector(&row)[kOut]) OARLOCK_VECTOR_LAMBDA {
          if (y >= tile.bottom) return;
          OARLOCK_UNROLLED for (int x = 0; x < kOut; ++x) {
            row[x] = hn::Add(row[x], bias);
            if (residual == nullptr || x >= tile.right) continue;
            row[x] = hn::Add(row[x],
                             lanes.Load(residual + OffsetOf(tile, y, x) + c));
          }
          ActivateAll(activation, row);
          OARLOCK_UNROLLED for (int x = 0; x < kOut; ++x) {
            if (x < tile.right) {
              lanes.Store(row[x], image + OffsetOf(tile, y, x) + c);
            }
          }
        });
  });
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

void TransformInput(const float* image, const TileOnImage& tile,
                    int64_t channels, float* points, int64_t step) {
  OARLOCK_DISPATCH(InputTile, image, tile, channels, points, step);
}

TileNorms MeasureTile(const float* image, const TileOnImage& tile,
                      std::span<const float> gains) {
  OARLOCK_DISPATCH(Norms, image, tile, gains);
}

void TransformWeights(const float* taps, int64_t tap_step, int64_t count,
                      float* points, int64_t step) {
  OARLOCK_DISPATCH(WeightRun, taps, tap_step, count, points, step);
}

bool FewTiles::FitInRegisters() { OARLOCK_DISPATCH(HoldsFewTiles); }

void FewTiles::Multiply(bool is_first) const {
  OARLOCK_DISPATCH(MultiplyFewTiles, *this, is_first);
}

void TransformOutput(const float* points, int64_t step, const float* biases,
                     int64_t channels, const float* residual,
                     const Activation& activation, const TileOnImage& tile,
                     float* image) {
  OARLOCK_DISPATCH(OutputTile, points, step, biases, channels, residual,
                   activation, tile, image);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
