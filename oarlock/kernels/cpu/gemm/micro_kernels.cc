#include "oarlock/kernels/cpu/gemm/micro_kernels.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/gemm/micro_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "oarlock/kernels/cpu/simd/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = kRegisters == 32 ? 4 : 3;
constexpr int kFloatsPerLine = 16;
constexpr bool kCanPair = kLanes >= 8;

// Calls `body(input offset, weight row)` for each run of `taps`.
template <typename Body>
HWY_INLINE void ForEachTap(const Taps& taps, const Body& body) {
  for (int64_t y = 0; y < taps.counts[0]; ++y) {
    int64_t offset = y * taps.input_steps[0];
    int64_t row = taps.first_weight_row + (y * taps.weight_steps[0]);
    for (int64_t x = taps.counts[1]; x > 0; --x) {
      body(offset, row);
      offset += taps.input_steps[1];
      row += taps.weight_steps[1];
    }
  }
}

template <typename T, int kRows>
HWY_INLINE void FindRows(T* base, const RowStarts& starts, int64_t first,
                         T* (&rows)[kRows]) {
  if (starts.list != nullptr) {
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      rows[r] = base + starts.list[first + r];
    }
  } else {
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      rows[r] = base + ((first + r) * starts.step);
    }
  }
}

// Broadcasts `from[0]` to all lanes or, if paired, `from[0]` and `from[1]` to
// alternate lanes.
template <bool kIsPaired, typename D = Floats>
HWY_INLINE Vector LoadBroadcast(const float* from) {
  if constexpr (kIsPaired) {
    double pair = 0;
    std::memcpy(&pair, from, sizeof(pair));
    return hn::BitCast(D(), hn::Set(hn::Repartition<double, D>(), pair));
  } else {
    return Splat(*from);
  }
}

// Adds `rows` to `sums`, or stores `sums` there. The last vector of each row
// has only `last`.
template <int kRows, int kVectors, typename Lanes>
HWY_INLINE void AddRows(const float* const (&rows)[kRows], const Lanes& last,
                        Vector* sums) {
  OARLOCK_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
    const float* from = rows[i / kVectors] + (i % kVectors * kLanes);
    sums[i] =
        hn::Add(sums[i], i % kVectors == kVectors - 1 ? last.Load(from)
                                                      : AllLanes::Load(from));
  }
}

template <int kRows, int kVectors, typename Lanes>
HWY_INLINE void StoreRows(const Vector* sums, const Lanes& last,
                          float* const (&rows)[kRows]) {
  OARLOCK_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = rows[i / kVectors] + (i % kVectors * kLanes);
    if (i % kVectors == kVectors - 1) {
      last.Store(sums[i], to);
    } else {
      AllLanes::Store(sums[i], to);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void Finish(const PanelGemm& op, int64_t first_row,
                       Vector (&sums)[kRows * kVectors]) {
  if (op.panel.biases != nullptr) {
    OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const Vector bias = AllLanes::Load(op.panel.biases + (v * kLanes));
      OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
        sums[(r * kVectors) + v] = hn::Add(sums[(r * kVectors) + v], bias);
      }
    }
  }
  const int64_t in_last = op.panel.columns - ((kVectors - 1) * kLanes);
  if (op.residual != nullptr) {
    const float* rows[kRows];
    FindRows(op.residual, op.rows.output, first_row, rows);
    if (in_last == kLanes) {
      AddRows<kRows, kVectors>(rows, AllLanes(), sums);
    } else {
      AddRows<kRows, kVectors>(rows, FirstLanes(in_last), sums);
    }
  }
  ActivateAll(op.activation, sums);
  float* rows[kRows];
  FindRows(op.output, op.rows.output, first_row, rows);
  if (op.write_ahead != 0) {
    OARLOCK_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
      if (i % kVectors * kLanes % kFloatsPerLine != 0) continue;
      Prefetch(rows[i / kVectors] + (i % kVectors * kLanes), op.write_ahead);
    }
  }
  if (in_last == kLanes) {
    StoreRows<kRows, kVectors>(sums, AllLanes(), rows);
  } else {
    StoreRows<kRows, kVectors>(sums, FirstLanes(in_last), rows);
  }
}

// Adds up the neighbouring lanes of paired sums.
template <int kRows, int kVectors, typename D = Floats>
HWY_INLINE void FinishPaired(const PanelGemm& op, int64_t first_row,
                             const Vector (&halves)[kRows * kVectors]) {
  constexpr int kWide = (kVectors + 1) / 2;
  const D d;
  Vector sums[kRows * kWide];
  OARLOCK_UNROLLED for (int v = 0; v < kWide; ++v) {
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vector low = halves[(r * kVectors) + (2 * v)];
      const Vector high =
          halves[(r * kVectors) + std::min((2 * v) + 1, kVectors - 1)];
      sums[(r * kWide) + v] =
          hn::Add(ConcatEven(d, high, low), ConcatOdd(d, high, low));
    }
  }
  Finish<kRows, kWide>(op, first_row, sums);
}

template <int kVectors, bool kIsPaired = false>
struct PanelTile {
  // The tile has as many accumulators as fit in the registers beside the
  // operands, and no more rows than there are registers for their addresses.
  static constexpr int kBestRows = std::min(kRegisters * 3 / 4 / kVectors, 8);
  // How many input elements each row of weight vectors consumes.
  static constexpr int kStep = kIsPaired ? 2 : 1;
  static constexpr int kStride = kVectors * kLanes / kStep;

  template <int kRows>
  static HWY_NOINLINE void Run(const PanelGemm& __restrict op, int64_t row,
                               int64_t end_row) {
    // Large tiles prefetch the next panel; small ones are limited by their
    // loads.
    constexpr bool kFetches = kRows >= 4 && kVectors > 1 && !kIsPaired;
    const auto* ahead = reinterpret_cast<const char*>(op.upcoming);
    int64_t fetch_step = 0;
    if (kFetches && op.upcoming_count > 0) {
      const int64_t turns = op.taps.counts[0] * op.taps.counts[1] *
                            op.taps.length * ((end_row - row) / kRows);
      fetch_step =
          std::min<int64_t>(op.upcoming_count * int64_t{sizeof(float)} /
                                std::max<int64_t>(turns, 1),
                            64);
    } else {
      ahead = reinterpret_cast<const char*>(op.panel.weights);
    }

    for (; row < end_row; row += kRows) {
      const float* in[kRows];
      FindRows(op.input, op.rows.input, row, in);
      Vector sums[kRows * kVectors];
      OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);

      ForEachTap(op.taps, [&](int64_t k, int64_t first) OARLOCK_VECTOR_LAMBDA {
        const float* weights = op.panel.weights + (first * kStride);
        for (const int64_t end = k + op.taps.length; k < end;
             k += kStep, weights += kVectors * kLanes) {
          if constexpr (kFetches) {
            __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
            ahead += fetch_step;
          } else if constexpr (kRows <= 2) {
            PrefetchStream<sizeof(Vector) * kVectors>(weights);
          }
          Vector w[kVectors];
          OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
            w[v] = AllLanes::Load(weights + (v * kLanes));
          }
          OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
            const Vector x = LoadBroadcast<kIsPaired>(in[r] + k);
            OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
              Vector& sum = sums[(r * kVectors) + v];
              sum = hn::MulAdd(x, w[v], sum);
            }
          }
        }
      });

      if constexpr (kIsPaired) {
        FinishPaired<kRows, kVectors>(op, row, sums);
      } else {
        Finish<kRows, kVectors>(op, row, sums);
      }
    }
  }
};

// For each place in a group, the shuffle that gives all lanes of each group the
// one at that place.
template <int kGroup>
constexpr auto kWithinGroups = [] {
  std::array<std::array<int32_t, kLanes>, kGroup> lanes = {};
  for (int i = 0; i < kGroup * kLanes; ++i) {
    lanes[i / kLanes][i % kLanes] =
        (i % kLanes / kGroup * kGroup) + (i / kLanes);
  }
  return lanes;
}();

template <int kGroup>
HWY_INLINE Vector BroadcastInGroups(Vector x, int place) {
  if constexpr (kGroup == 1) {
    return x;
  } else {
    return hn::TableLookupLanes(
        x, hn::SetTableIndices(Floats(), kWithinGroups<kGroup>[place].data()));
  }
}

template <int kGroup>
struct ChannelTile {
  static constexpr int kBestRows = 4;

  template <int kRows>
  static HWY_NOINLINE void Run(const PanelGemm& op, int64_t row,
                               int64_t end_row) {
    const Panel<float> panel = op.panel;
    for (; row < end_row; row += kRows) {
      const float* in[kRows];
      float* out[kRows];
      FindRows(op.input, op.rows.input, row, in);
      FindRows(op.output, op.rows.output, row, out);
      ForEachVector(
          panel.columns, [&](auto lanes, int64_t c) OARLOCK_VECTOR_LAMBDA {
            Vector sums[kRows];
            OARLOCK_UNROLLED for (Vector& sum : sums) sum = Splat(0);
            ForEachTap(op.taps, [&](int64_t offset,
                                    int64_t tap) OARLOCK_VECTOR_LAMBDA {
              Vector x[kRows];
              OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
                x[r] = lanes.Load(in[r] + offset + c);
              }
              OARLOCK_UNROLLED for (int k = 0; k < kGroup; ++k) {
                const Vector w =
                    lanes.Load(panel.weights + ((tap + k) * panel.stride) + c);
                OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
                  sums[r] = hn::MulAdd(BroadcastInGroups<kGroup>(x[r], k), w,
                                       sums[r]);
                }
              }
            });
            OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
              sums[r] = hn::Add(sums[r], lanes.Load(panel.biases + c));
              if (op.residual == nullptr) continue;
              sums[r] = hn::Add(
                  sums[r], lanes.Load(op.residual + (out[r] - op.output) + c));
            }
            ActivateAll(op.activation, sums);
            OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
              lanes.Store(sums[r], out[r] + c);
            }
          });
    }
  }
};

// Computes full tiles, and then tiles of fewer rows for the remainder.
template <typename Tile, int kRows = Tile::kBestRows>
void RunTiles(const PanelGemm& op, int64_t row = 0) {
  static_assert(TileShape::kRows % kRows == 0);
  const int64_t end = op.rows.count - ((op.rows.count - row) % kRows);
  if (end > row) Tile::template Run<kRows>(op, row, end);
  if constexpr (kRows > 1) {
    constexpr int kLower = kRows > 4 ? 4 : kRows / 2;
    if (end < op.rows.count) RunTiles<Tile, kLower>(op, end);
  }
}

TileShape TileOfTarget() { return {kLanes, kMostVectors}; }

void PanelTiles(const PanelGemm& op) {
  const int64_t stride = op.panel.stride;
  if (op.panel.is_paired) {
    if (stride < kLanes) return RunTiles<PanelTile<1, kCanPair>>(op);
    return RunTiles<PanelTile<3, kCanPair>>(op);
  }
  if (stride == kLanes) return RunTiles<PanelTile<1>>(op);
  if (stride == 2 * kLanes) return RunTiles<PanelTile<2>>(op);
  if (stride == 3 * kLanes) return RunTiles<PanelTile<3>>(op);
  return RunTiles<PanelTile<kMostVectors>>(op);
}

void ChannelTiles(const PanelGemm& op) {
  if constexpr (kLanes > 2) {
    if (op.taps.length == 2) return RunTiles<ChannelTile<2>>(op);
  }
  if constexpr (kLanes > 4) {
    if (op.taps.length == 4) return RunTiles<ChannelTile<4>>(op);
  }
  if constexpr (kLanes > 8) {
    if (op.taps.length == 8) return RunTiles<ChannelTile<8>>(op);
  }
  RunTiles<ChannelTile<1>>(op);
}

void ScaleRows(const Panel<float>& panel, const float* factors, int64_t depth,
               float* scaled) {
  const int64_t step = panel.is_paired ? 2 : 1;
  const int64_t stride = panel.stride;
  const float* weights = panel.weights;
  for (int64_t k = 0; k < depth; k += step) {
    const Vector factor =
        step == 2 ? LoadBroadcast<kCanPair>(factors + k) : Splat(factors[k]);
    for (int64_t i = k * stride; i < (k + step) * stride; i += kLanes) {
      AllLanes::Store(hn::Mul(AllLanes::Load(weights + i), factor), scaled + i);
    }
  }
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

TileShape FloatTile() { OARLOCK_DISPATCH(TileOfTarget); }

void MultiplyPanel(const PanelGemm& gemm) {
  OARLOCK_DISPATCH(PanelTiles, gemm);
}

void MultiplyChannels(const PanelGemm& gemm) {
  OARLOCK_DISPATCH(ChannelTiles, gemm);
}

void ScalePanel(const Panel<float>& panel, const float* factors, int64_t depth,
                float* scaled) {
  OARLOCK_DISPATCH(ScaleRows, panel, factors, depth, scaled);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
