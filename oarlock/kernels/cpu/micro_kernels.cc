#include "oarlock/kernels/cpu/micro_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oarlock/kernels/cpu/micro_kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Only after foreach_target.h.
#include "hwy/highway.h"
#include "oarlock/kernels/cpu/vector_ops-inl.h"

// Only fully unrolled loops keep an array of sums in registers.
#undef OARLOCK_UNROLLED
#define OARLOCK_UNROLLED _Pragma("GCC unroll 12")

HWY_BEFORE_NAMESPACE();
namespace oarlock::kernels::HWY_NAMESPACE {
namespace {

struct Operands {
  const RowBlock& rows;
  const Taps& taps;
  const float* input;
  Panel<float> panel;
  const Activation& activation;
  float* output;
};

// Stores sums whose last vector hangs over the end of the output's rows.
HWY_NOINLINE void StoreRagged(const Operands& op, const float* sums,
                              int first_row, int rows) {
  WithActivation(
      op.activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
        for (int r = 0; r < rows; ++r, sums += op.panel.stride) {
          float* out = op.output + op.rows.output_offsets[first_row + r];
          ForEachVector(
              op.panel.columns, [&](auto d, int64_t c) OARLOCK_VECTOR_LAMBDA {
                hn::StoreU(activate(hn::LoadU(d, sums + c)), d, out + c);
              });
        }
      });
}

// Calls `body(input offset, weight row)` for each run.
template <typename Body>
HWY_INLINE void ForEachTap(const Taps& taps, const Body& body) {
  for (int64_t y = 0; y < taps.counts[0]; ++y) {
    int64_t offset = y * taps.input_steps[0];
    // Row 0 holds the biases.
    int64_t row = 1 + taps.first_weight_row + (y * taps.weight_steps[0]);
    for (int64_t x = taps.counts[1]; x > 0; --x) {
      body(offset, row);
      offset += taps.input_steps[1];
      row += taps.weight_steps[1];
    }
  }
}

template <int kVectors>
struct PanelTile {
  // As many sums as 16 registers hold beside the operands.
  static constexpr int kBestRows = kVectors == 1 ? 8 : 12 / kVectors;
  static constexpr int kStride = kVectors * kLanes;

  template <int kRows>
  static HWY_NOINLINE void Run(const Operands& op, int first_row) {
    const Floats d;
    const float* in[kRows];
    hn::Vec<Floats> sums[kRows][kVectors];
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      in[r] = op.input + op.rows.input_offsets[first_row + r];
      OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::LoadU(d, op.panel.data + (v * kLanes));
      }
    }

    ForEachTap(op.taps, [&](int64_t k, int64_t row) OARLOCK_VECTOR_LAMBDA {
      const float* weights = op.panel.data + (row * kStride);
      for (const int64_t end = k + op.taps.length; k != end;
           ++k, weights += kStride) {
        hn::Vec<Floats> w[kVectors];
        OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
          w[v] = hn::LoadU(d, weights + (v * kLanes));
        }
        OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
          const auto x = hn::Set(d, in[r][k]);
          OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = hn::MulAdd(x, w[v], sums[r][v]);
          }
        }
      }
    });

    const auto store = [&](const auto& activate,
                           const auto& row_of) OARLOCK_VECTOR_LAMBDA {
      OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
        float* out = row_of(r);
        OARLOCK_UNROLLED for (int v = 0; v < kVectors; ++v) {
          hn::StoreU(activate(sums[r][v]), d, out + (v * kLanes));
        }
      }
    };
    if (op.panel.columns == kStride) {
      float* const output = op.output;
      const int64_t* const offsets = &op.rows.output_offsets[first_row];
      WithActivation(
          op.activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
            store(activate, [&](int r) { return output + offsets[r]; });
          });
    } else {
      float spilled[kRows * kStride];
      store([](auto sum) OARLOCK_VECTOR_LAMBDA { return sum; },
            [&](int r) { return spilled + (r * kStride); });
      StoreRagged(op, spilled, first_row, kRows);
    }
  }
};

struct ChannelTile {
  static constexpr int kBestRows = 8;

  template <int kRows>
  static HWY_NOINLINE void Run(const Operands& op, int first_row) {
    const Taps taps = op.taps;
    const Panel<float> panel = op.panel;
    float* const output = op.output;
    const int64_t* const offsets = &op.rows.output_offsets[first_row];
    const float* in[kRows];
    OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
      in[r] = op.input + op.rows.input_offsets[first_row + r];
    }
    ForEachVector(panel.columns, [&](auto d, int64_t c) OARLOCK_VECTOR_LAMBDA {
      hn::Vec<decltype(d)> sums[kRows];
      OARLOCK_UNROLLED for (auto& sum : sums) {
        sum = hn::LoadU(d, panel.data + c);
      }
      ForEachTap(taps, [&](int64_t offset, int64_t row) OARLOCK_VECTOR_LAMBDA {
        const auto w = hn::LoadU(d, panel.data + (row * panel.stride) + c);
        OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
          sums[r] = hn::MulAdd(hn::LoadU(d, in[r] + offset + c), w, sums[r]);
        }
      });
      WithActivation(
          op.activation, [&](const auto& activate) OARLOCK_VECTOR_LAMBDA {
            OARLOCK_UNROLLED for (int r = 0; r < kRows; ++r) {
              hn::StoreU(activate(sums[r]), d, output + offsets[r] + c);
            }
          });
    });
  }
};

// A tile that runs past the last row computes that row again.
template <typename Tile>
void RunTiles(const Operands& op) {
  constexpr int kRows = Tile::kBestRows;
  static_assert(RowBlock::kMostRows % kRows == 0);
  int row = 0;
  for (; op.rows.count - row > 2; row += kRows) {
    Tile::template Run<kRows>(op, row);
  }
  if (row < op.rows.count) Tile::template Run<2>(op, row);
}

int LanesOfTarget() { return kLanes; }

void PanelTiles(const RowBlock& rows, const Taps& taps, const float* input,
                Panel<float> panel, const Activation& activation,
                float* output) {
  const Operands op = {rows, taps, input, panel, activation, output};
  if (panel.stride == kLanes) {
    RunTiles<PanelTile<1>>(op);
  } else if (panel.stride == 2 * kLanes) {
    RunTiles<PanelTile<2>>(op);
  } else {
    RunTiles<PanelTile<3>>(op);
  }
}

void ChannelTiles(const RowBlock& rows, const Taps& taps, const float* input,
                  Panel<float> panel, const Activation& activation,
                  float* output) {
  RunTiles<ChannelTile>({rows, taps, input, panel, activation, output});
}

}  // namespace
}  // namespace oarlock::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::kernels {

HWY_EXPORT(LanesOfTarget);
int FloatLanes() { return HWY_DYNAMIC_DISPATCH(LanesOfTarget)(); }

HWY_EXPORT(PanelTiles);
void MultiplyPanel(const RowBlock& rows, const Taps& taps, const float* input,
                   Panel<float> panel, const Activation& activation,
                   float* output) {
  HWY_DYNAMIC_DISPATCH(PanelTiles)(rows, taps, input, panel, activation,
                                   output);
}

HWY_EXPORT(ChannelTiles);
void MultiplyChannels(const RowBlock& rows, const Taps& taps,
                      const float* input, Panel<float> panel,
                      const Activation& activation, float* output) {
  HWY_DYNAMIC_DISPATCH(ChannelTiles)(rows, taps, input, panel, activation,
                                     output);
}

}  // namespace oarlock::kernels
#endif  // HWY_ONCE
