#include "oarlock/kernels/cpu/quantized/integer_winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/quantized/integer_winograd.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/highway.h"
#include "oarlock/kernels/cpu/simd/integer_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

using Shorts = hn::ScalableTag<int16_t>;
using ShortVector = hn::Vec<Shorts>;

HWY_INLINE void TransformFour(ShortVector& a, ShortVector& b, ShortVector& c,
                              ShortVector& d) {
  const ShortVector sum = hn::Add(b, c);
  a = hn::Sub(a, c);
  d = hn::Sub(b, d);
  c = hn::Sub(c, b);
  b = sum;
}

void IntegerInputOfTarget(const uint8_t* const* corners, int64_t line_step,
                          const TransformedTiles tiles, int16_t* out) {
  const hn::Rebind<uint8_t, Shorts> bytes;
  for (int64_t t = 0; t < tiles.count; ++t, out += tiles.tile_step) {
    for (int64_t c = 0; c < tiles.channels; c += hn::MaxLanes(Shorts())) {
      ShortVector v[4][4];
      OARLOCK_UNROLLED for (int y = 0; y < 4; ++y) {
        const uint8_t* line = corners[t] + (y * line_step) + c;
        OARLOCK_UNROLLED for (int x = 0; x < 4; ++x) {
          v[y][x] = hn::PromoteTo(
              Shorts(), hn::LoadU(bytes, line + (x * tiles.channels)));
        }
        TransformFour(v[y][0], v[y][1], v[y][2], v[y][3]);
      }
      OARLOCK_UNROLLED for (int x = 0; x < 4; ++x) {
        TransformFour(v[0][x], v[1][x], v[2][x], v[3][x]);
        OARLOCK_UNROLLED for (int y = 0; y < 4; ++y) {
          hn::StoreU(v[y][x], Shorts(),
                     out + (((4 * y) + x) * tiles.position_step) + c);
        }
      }
    }
  }
}

// Which is 0 for the first of the two results, and 1 for the second.
HWY_INLINE IntVector CombineFour(int which, const IntVector (&m)[4]) {
  return which == 0 ? hn::Add(hn::Add(m[0], m[1]), m[2])
                    : hn::Sub(hn::Sub(m[1], m[2]), m[3]);
}

void IntegerOutputOfTarget(const int32_t* in, const TransformedTiles tiles,
                           const int32_t* initial, int32_t* upper,
                           int32_t* lower) {
  for (int64_t t = 0; t < tiles.count; ++t, in += tiles.tile_step) {
    for (int64_t c = 0; c < tiles.channels; c += kLanes) {
      IntVector lines[2][4];
      OARLOCK_UNROLLED for (int x = 0; x < 4; ++x) {
        IntVector column[4];
        OARLOCK_UNROLLED for (int y = 0; y < 4; ++y) {
          column[y] = LoadInts(in + (((4 * y) + x) * tiles.position_step) + c);
        }
        lines[0][x] = CombineFour(0, column);
        lines[1][x] = CombineFour(1, column);
      }
      const IntVector start = LoadInts(initial + c);
      OARLOCK_UNROLLED for (int i = 0; i < 4; ++i) {
        const IntVector sum =
            hn::ShiftRight<2>(CombineFour(i % 2, lines[i / 2]));
        hn::StoreU(hn::Add(sum, start), Ints(),
                   (i < 2 ? upper : lower) +
                       (((2 * t) + (i % 2)) * tiles.tile_step) + c);
      }
    }
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

std::array<int16_t, kTilePositions> TransformIntegerFilter(
    const std::array<int, 9>& filter) {
  const auto spread = [](int a, int b, int c) {
    return std::array{2 * a, a + b + c, a - b + c, 2 * c};
  };
  const std::array lines = {spread(filter[0], filter[1], filter[2]),
                            spread(filter[3], filter[4], filter[5]),
                            spread(filter[6], filter[7], filter[8])};
  std::array<int16_t, kTilePositions> tile = {};
  for (int x = 0; x < 4; ++x) {
    const std::array column = spread(lines[0][x], lines[1][x], lines[2][x]);
    for (int y = 0; y < 4; ++y) {
      tile[(4 * y) + x] = static_cast<int16_t>(column[y]);
    }
  }
  return tile;
}

void TransformIntegerInput(const uint8_t* const* corners, int64_t line_step,
                           const TransformedTiles& tiles, int16_t* out) {
  OARLOCK_DISPATCH(IntegerInputOfTarget, corners, line_step, tiles, out);
}

void TransformIntegerOutput(const int32_t* in, const TransformedTiles& tiles,
                            const int32_t* initial, int32_t* upper,
                            int32_t* lower) {
  OARLOCK_DISPATCH(IntegerOutputOfTarget, in, tiles, initial, upper, lower);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
