#include "oarlock/kernels/cpu/quantized/integer_micro_kernels.h"

#include <algorithm>

#include "oarlock/platform/system/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE \
  "oarlock/kernels/cpu/quantized/integer_micro_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/integer_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr bool kHasManyRegisters = kRegisters == 32;

constexpr bool UsesMaddubs(DotMethod method) {
  return method == DotMethod::kBytes || method == DotMethod::kSmallBytes;
}

constexpr int VectorsOf(DotMethod method) {
  if (method == DotMethod::kChannels || !kHasManyRegisters) return 2;
  return UsesMaddubs(method) ? 3 : 4;
}

// As many rows of sums as the registers hold beside the operands.
constexpr int RowsOf(DotMethod method, int vectors) {
  const bool is_tight =
      UsesMaddubs(method) && !kHasManyRegisters && vectors > 1;
  return is_tight || method == DotMethod::kChannels ? 4 : 6;
}

// The sums of kRows rows and kVectors vectors of columns, in registers.
template <DotMethod kMethod, int kRows, int kVectors>
class SumTile {
 public:
  static constexpr int kStep = WordsPerStep(kMethod);
  static constexpr int kWidth = kVectors * kLanes;

  HWY_INLINE SumTile(const uint8_t* const* rows, int64_t offset,
                     const int32_t* initial) {
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      rows_[r] = rows[r] + offset;
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums_[r][v] = LoadInts(initial + (v * kLanes));
      }
    }
  }

  // `second` is the offset of a step's second word or tap, if it has one.
  HWY_INLINE void Step(const int32_t* weights, int64_t first, int64_t second) {
    if constexpr (kRows == 1 && kMethod != DotMethod::kChannels) {
      PrefetchStream<sizeof(IntVector) * kStep * kVectors>(weights);
    }
    IntVector w[kStep * kVectors];
    OARLOCK_UNROLLED for (int i = 0; i < kStep * kVectors; ++i) {
      w[i] = LoadInts(weights + (i * kLanes));
    }
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      StepRow(rows_[r] + first, rows_[r] + second, w, sums_[r]);
    }
  }

  HWY_INLINE void Store(int32_t* to, int64_t step) const {
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        hn::StoreU(sums_[r][v], Ints(), to + (r * step) + (v * kLanes));
      }
    }
  }

 private:
  static HWY_INLINE void StepRow(const uint8_t* first, const uint8_t* second,
                                 const IntVector* w, IntVector* sums) {
    if constexpr (kMethod == DotMethod::kChannels) {
      IntVector x[kVectors];
      LoadBytePairs(first, second, x);
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[v] = Accumulate(sums[v], DotPairs(x[v], w[v]));
      }
    } else {
      IntVector x[kStep] = {BroadcastWord(first)};
      if constexpr (kStep == 2) x[1] = BroadcastWord(second);
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        if constexpr (kMethod == DotMethod::kPairs) {
          sums[v] = Accumulate(sums[v], DotPairs(x[0], w[v]));
#ifdef OARLOCK_X86
        } else if constexpr (kMethod == DotMethod::kVnni) {
          sums[v] = AddDotVnni(sums[v], x[0], w[v]);
        } else {
          sums[v] = AddDotBytes(sums[v], x, w + v, kVectors);
#endif
        }
      }
    }
  }

  const uint8_t* rows_[kRows];
  IntVector sums_[kRows][kVectors];
};

template <DotMethod kMethod, int kRows, int kVectors>
HWY_NOINLINE void RunTiles(const IntegerGemm& __restrict op, int64_t row,
                           int64_t end_row) {
  using Tile = SumTile<kMethod, kRows, kVectors>;
  constexpr int kOffsets = kMethod == DotMethod::kChannels ? 2 : Tile::kStep;
  const int64_t* const offsets = op.offsets;
  const int64_t* const end = offsets + (op.depth / Tile::kStep * kOffsets);
  // The next panel follows this one, and comes into the cache bit by bit.
  constexpr int64_t kStepBytes = Tile::kStep * Tile::kWidth * 4;
  constexpr bool kFetchesAhead =
      kMethod == DotMethod::kVnni && kRows == RowsOf(kMethod, kVectors);
  auto ahead =
      reinterpret_cast<uintptr_t>(op.panel.words) + (op.depth * kStepBytes);
  const int64_t pace =
      op.is_next_cold ? std::min<int64_t>(64, kStepBytes * kRows / end_row) : 0;
  for (; row < end_row; row += kRows) {
    Tile tile(op.rows + row, op.group_offset, op.initial);
    const int32_t* weights = op.panel.words;
    for (const int64_t* at = offsets; at < end; at += kOffsets) {
      if constexpr (kFetchesAhead) {
        // NOLINTNEXTLINE(*-int-to-ptr): there may be no next panel.
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
        ahead += pace;
      }
      tile.Step(weights, at[0], at[kOffsets - 1]);
      weights += Tile::kStep * Tile::kWidth;
    }
    if constexpr (HasByteWords(kMethod)) {
      const int32_t* extra = op.panel.extra_rows;
      for (const int32_t* last = extra + op.panel.extra_count; extra < last;
           extra += Tile::kStep) {
        tile.Step(weights, offsets[extra[0]], offsets[extra[Tile::kStep - 1]]);
        weights += Tile::kStep * Tile::kWidth;
      }
    }
    tile.Store(op.sums + (row * op.sums_step), op.sums_step);
  }
}

template <DotMethod kMethod, int kVectors = VectorsOf(kMethod)>
void RunPanel(const IntegerGemm& op) {
  if constexpr (kVectors > 1) {
    if (op.panel.vectors < kVectors) return RunPanel<kMethod, kVectors - 1>(op);
  }
  constexpr int kRows = RowsOf(kMethod, kVectors);
  int64_t whole = op.row_count / kRows * kRows;
  if (whole > 0) RunTiles<kMethod, kRows, kVectors>(op, 0, whole);
  if constexpr (kMethod == DotMethod::kVnni) {
    // It is so fast that single rows would wait for their weights.
    if (op.row_count - whole >= 4) {
      RunTiles<kMethod, 4, kVectors>(op, whole, whole + 4);
      whole += 4;
    }
  }
  if (whole < op.row_count) {
    RunTiles<kMethod, 1, kVectors>(op, whole, op.row_count);
  }
}

void IntegerPanelOfTarget(const IntegerGemm& op) {
#ifdef OARLOCK_X86
  if (op.method == DotMethod::kBytes) return RunPanel<DotMethod::kBytes>(op);
  if (op.method == DotMethod::kSmallBytes)
    return RunPanel<DotMethod::kSmallBytes>(op);
  if constexpr (kLanes >= 8) {
    if (op.method == DotMethod::kVnni) return RunPanel<DotMethod::kVnni>(op);
  }
#endif
  if (op.method == DotMethod::kPairs) return RunPanel<DotMethod::kPairs>(op);
  RunPanel<DotMethod::kChannels>(op);
}

DotMethod DotMethodOfTarget() {
#ifdef OARLOCK_X86
  return HasVnni(kLanes * 32) ? DotMethod::kVnni : DotMethod::kSmallBytes;
#else
  return DotMethod::kPairs;
#endif
}

IntegerTile IntegerTileOfTarget(DotMethod method) {
  return {kLanes, VectorsOf(method)};
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

DotMethod FastestDotMethod() { OARLOCK_DISPATCH(DotMethodOfTarget); }

IntegerTile IntegerTileOf(DotMethod method) {
  OARLOCK_DISPATCH(IntegerTileOfTarget, method);
}

void MultiplyIntegerPanel(const IntegerGemm& gemm) {
  OARLOCK_DISPATCH(IntegerPanelOfTarget, gemm);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
