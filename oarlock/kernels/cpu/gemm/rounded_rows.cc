#include "oarlock/kernels/cpu/gemm/rounded_rows.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/gemm/rounded_rows.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/integer_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

#ifdef OARLOCK_X86

bool HasByteProducts() { return true; }

HWY_INLINE void RoundRun(const float* x, RoundedRun* run) {
  constexpr int kLength = RoundedRun::kLength;
  // Compared as integers, since NaN is then the largest.
  IntVector sizes = hn::Zero(Ints());
  for (int i = 0; i < kLength; i += kLanes) {
    sizes = hn::Max(sizes, hn::BitCast(Ints(), hn::Abs(AllLanes::Load(x + i))));
  }
  const auto largest =
      std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Ints(), sizes)));
  const float scale =
      std::max(largest / 127, std::numeric_limits<float>::min());
  run->scale = scale + (largest - largest);  // NOLINT(*-redundant-expression)
  IntVector sum = hn::Zero(Ints());
  uint8_t codes[kLength];
  for (int i = 0; i < kLength; i += kLanes) {
    const IntVector code =
        RoundClamped(hn::Mul(AllLanes::Load(x + i), Splat(1 / scale)),
                     Splat(-127), Splat(127));
    sum = hn::Add(sum, code);
    StoreBytes(code, codes + i);
  }
  run->sum = static_cast<float>(hn::GetLane(hn::SumOfLanes(Ints(), sum)));
  const hn::Full128<uint8_t> bytes;
  constexpr uint8_t kOrder[] = {0, 2,  4,  6,  1, 3,  5,  7,
                                8, 10, 12, 14, 9, 11, 13, 15};
  for (int i = 0; i < kLength; i += 16) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(bytes, codes + i),
                                    hn::LoadU(bytes, kOrder)),
               bytes, &run->codes[i]);
  }
}

void RoundRuns(const float* row, int64_t depth, RoundedRun* runs) {
  for (; depth >= RoundedRun::kLength;
       depth -= RoundedRun::kLength, row += RoundedRun::kLength) {
    RoundRun(row, runs++);
  }
  if (depth == 0) return;
  std::array<float, RoundedRun::kLength> last = {};
  std::copy_n(row, depth, last.begin());
  RoundRun(last.data(), runs);
}

// The dot products of one run of each row with the codes of kLanes columns.
// Sixteen products of 4 and 8 bits cannot overflow an int16.
template <int kRows>
HWY_INLINE void DotRun(const int32_t* words, int64_t stride,
                       const RoundedRun* run, int64_t row_step,
                       IntVector (&dots)[kRows]) {
  const IntVector nibbles = hn::Set(Ints(), 0x0F0F0F0F);
  OARLOCK_UNROLLED for (int i = 0; i < RoundedRun::kLength / 4; ++i) {
    const IntVector word = LoadInts(words + (i / 2 * stride));
    const IntVector codes =
        hn::And(i % 2 == 0 ? word : hn::ShiftRight<4>(word), nibbles);
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      const IntVector x = BroadcastWord(&run[r * row_step].codes[4 * i]);
      const auto pairs = OARLOCK_X86(maddubs_epi16)(codes.raw, x.raw);
      dots[r].raw = i == 0 ? pairs : OARLOCK_X86(add_epi16)(dots[r].raw, pairs);
      asm("" : "+v"(dots[r].raw));  // Or GCC sums them last, and spills.
    }
  }
  OARLOCK_UNROLLED for (IntVector& dot : dots) dot =
      DotPairs(dot, hn::Set(Ints(), 0x10001));
}

// kRows rows times kVectors vectors of columns, from `column` on.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyRoundedTile(const CompressedPanel panel,
                                      int64_t column, const RoundedRun* run,
                                      float* out) {
  const int64_t stride = panel.stride;
  const int64_t runs = CeilDiv(panel.depth, RoundedRun::kLength);
  const int32_t* words = reinterpret_cast<const int32_t*>(panel.data) + column;
  Vector sums[kRows][kVectors];
  OARLOCK_UNROLLED for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = Splat(0);
  for (const RoundedRun* last = run + runs; run < last;) {
    const auto* scales = reinterpret_cast<const float*>(words);
    words += panel.has_zeros ? 2 * stride : stride;
    const RoundedRun* end =
        run + std::min(panel.block_size / RoundedRun::kLength, last - run);
    for (; run < end; ++run, words += 4 * stride) {
      if constexpr (kRows == 1)
        PrefetchStream<5 * sizeof(Vector) * kVectors>(words);
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        IntVector dots[kRows];
        DotRun(words + (v * kLanes), stride, run, runs, dots);
        const Vector scale = AllLanes::Load(scales + (v * kLanes));
        const Vector zero = panel.has_zeros
                                ? AllLanes::Load(scales + stride + (v * kLanes))
                                : Splat(8);
        OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
          const RoundedRun& own = run[r * runs];
          const Vector dot = hn::NegMulAdd(zero, Splat(own.sum),
                                           hn::ConvertTo(Floats(), dots[r]));
          sums[r][v] =
              hn::MulAdd(hn::Mul(dot, scale), Splat(own.scale), sums[r][v]);
        }
      }
    }
  }
  OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      AllLanes::Store(sums[r][v], out + (r * stride) + column + (v * kLanes));
    }
  }
}

void MultiplyRoundedTiles(const CompressedPanel& panel, const RoundedRun* runs,
                          int64_t rows, float* sums) {
  constexpr int kRows = 4;
  const int64_t step = CeilDiv(panel.depth, RoundedRun::kLength);
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows) {
    for (int64_t column = 0; column < panel.stride; column += kLanes) {
      MultiplyRoundedTile<kRows, 1>(panel, column, runs + (row * step),
                                    sums + (row * panel.stride));
    }
  }
  // A single row waits for memory, so it reads the panel once, in order.
  constexpr std::array kByWidth = {
      MultiplyRoundedTile<1, 1>, MultiplyRoundedTile<1, 2>,
      MultiplyRoundedTile<1, 3>, MultiplyRoundedTile<1, 4>};
  for (; row < rows; ++row) {
    kByWidth[(panel.stride / kLanes) - 1](panel, 0, runs + (row * step),
                                          sums + (row * panel.stride));
  }
}

#else

bool HasByteProducts() { return false; }
void RoundRuns(const float* /*row*/, int64_t /*depth*/, RoundedRun* /*runs*/) {}
void MultiplyRoundedTiles(const CompressedPanel& /*panel*/,
                          const RoundedRun* /*runs*/, int64_t /*rows*/,
                          float* /*sums*/) {}

#endif

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

bool TakesRoundedRows(const CompressedPanel& panel) {
  if (panel.bits != 4 || panel.block_size % RoundedRun::kLength != 0) {
    return false;
  }
  OARLOCK_DISPATCH(HasByteProducts);
}

void RoundRow(const float* row, int64_t depth, RoundedRun* runs) {
  OARLOCK_DISPATCH(RoundRuns, row, depth, runs);
}

void MultiplyRoundedRows(const CompressedPanel& panel, const RoundedRun* runs,
                         int64_t rows, float* sums) {
  OARLOCK_DISPATCH(MultiplyRoundedTiles, panel, runs, rows, sums);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
