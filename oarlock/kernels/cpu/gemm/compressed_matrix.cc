#include "oarlock/kernels/cpu/gemm/compressed_matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "oarlock/kernels/cpu/gemm/rounded_rows.h"
#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/simd/halves.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {
namespace {

// Decoding the weights again for each of this many rows costs no more than
// storing them once and reading them back.
constexpr int64_t kMostRowsDecoded = 2;
constexpr int64_t kWidestPanel = 64;

PanelLayout UnpairedLayout(int64_t depth, int64_t columns) {
  return PanelLayout::ForVectors(depth, columns, /*run=*/1);
}

bool FitsBFloat16(float weight) {
  return (std::bit_cast<uint32_t>(weight) & 0xFFFF) == 0 &&
         std::isfinite(weight);
}

bool FitsFloat16(float weight) {
  const float size = std::abs(weight);
  // Its least step is 2^-24.
  const float steps = size * 0x1p24F;
  return (std::bit_cast<uint32_t>(weight) & 0x1FFF) == 0 && size <= 65504 &&
         (size >= 0x1p-14F ||
          steps == static_cast<float>(static_cast<int>(steps)));
}

}  // namespace

std::optional<WeightFormat> HalfFormatOf(std::span<const float> weights) {
  if (std::ranges::all_of(weights, FitsBFloat16)) {
    return WeightFormat::kBFloat16;
  }
  if (std::ranges::all_of(weights, FitsFloat16)) return WeightFormat::kFloat16;
  return std::nullopt;
}

struct CompressedMatrix::Operands {
  const float* input;
  const float* biases;
  const Epilogue& epilogue;
  float* output;
  bool expands;
  // The input again, or null.
  const RoundedRun* rounded;
};

CompressedMatrix::CompressedMatrix(const float* weights, MatrixStrides strides,
                                   int64_t depth, int64_t columns,
                                   WeightFormat half)
    : layout_(UnpairedLayout(depth, columns)),
      form_{.format = half, .data = nullptr, .depth = depth, .stride = 0},
      words_per_column_(CeilDiv(depth, 2)),
      data_(words_per_column_ * layout_.width()) {
  std::vector<float> panel;
  for (int64_t index = 0; index < layout_.panels(); ++index) {
    const int64_t first = layout_.FirstColumn(index);
    const int64_t stride = PanelAt(index).stride;
    panel.assign(depth * stride, 0);
    CopyMatrix(sizeof(float), depth, std::min(stride, columns - first),
               weights + (first * strides.column), strides, panel.data(),
               stride);
    void* halves = &data_[first * words_per_column_];
    if (half == WeightFormat::kFloat16) {
      NarrowToHalves(panel.data(), static_cast<float16*>(halves),
                     depth * stride);
    } else {
      NarrowToHalves(panel.data(), static_cast<bfloat16*>(halves),
                     depth * stride);
    }
  }
}

CompressedMatrix::CompressedMatrix(const BlockWeights& weights)
    : layout_(UnpairedLayout(weights.depth, weights.columns)),
      form_{WeightFormat::kBlocks,
            nullptr,
            weights.depth,
            0,
            weights.bits,
            weights.block_size,
            weights.zeros != nullptr},
      rounds_input_(weights.may_round_input && TakesRoundedRows(form_)) {
  const int64_t blocks = CeilDiv(weights.depth, weights.block_size);
  const int64_t block_words = weights.block_size * weights.bits / 32;
  words_per_column_ = blocks * (block_words + (form_.has_zeros ? 2 : 1));
  data_.resize(words_per_column_ * layout_.width());
  for (int64_t index = 0; index < layout_.panels(); ++index) {
    const int64_t first = layout_.FirstColumn(index);
    const int64_t stride = PanelAt(index).stride;
    for (int64_t c = 0; c < std::min(stride, weights.columns - first); ++c) {
      int64_t at = (first * words_per_column_) + c;
      const auto append = [&](const void* word) {
        std::memcpy(&data_[at], word, sizeof(uint32_t));
        at += stride;
      };
      for (int64_t block = (first + c) * blocks;
           block < (first + c + 1) * blocks; ++block) {
        append(weights.scales + block);
        if (form_.has_zeros) append(weights.zeros + block);
        for (int64_t word = 0; word < block_words; ++word) {
          append(weights.codes + (((block * block_words) + word) * 4));
        }
      }
    }
  }
}

int64_t CompressedMatrix::ScratchSize(const CPUDeviceContext& cpu,
                                      int64_t depth, int64_t rounded_rows) {
  return (cpu.threads() * PaddedCount(depth * kWidestPanel)) +
         (rounded_rows * CeilDiv(depth, RoundedRun::kLength) *
          int64_t{sizeof(RoundedRun) / sizeof(float)});
}

CompressedPanel CompressedMatrix::PanelAt(int64_t index) const {
  CompressedPanel panel = form_;
  const int64_t first = layout_.FirstColumn(index);
  panel.data = data_.data() + (first * words_per_column_);
  panel.stride = layout_.FirstColumn(index + 1) - first;
  return panel;
}

void CompressedMatrix::MultiplyPanelRows(const Operands& operands,
                                         int64_t index, int64_t row,
                                         int64_t end, float* scratch) const {
  const CompressedPanel panel = PanelAt(index);
  const Epilogue& epilogue = operands.epilogue;
  const int64_t depth = layout_.depth();
  const int64_t pitch = layout_.columns();
  const int64_t first = layout_.FirstColumn(index);
  const int64_t columns = std::min(panel.stride, pitch - first);
  std::array<float, kWidestPanel> biases = {};
  if (operands.biases != nullptr) {
    std::copy_n(operands.biases + first, columns, biases.begin());
  }
  if (operands.expands) ExpandPanel(panel, scratch);
  constexpr int64_t kStep = 2 * TileShape::kRows;
  for (; row < end; row += kStep) {
    const int64_t count = std::min(kStep, end - row);
    const float* in = operands.input + (row * depth);
    float* out = operands.output + (row * pitch) + first;
    const float* residual = epilogue.residual == nullptr
                                ? nullptr
                                : epilogue.residual + (row * pitch) + first;
    if (operands.expands) {
      MultiplyPanel({{count, {depth}, {pitch}},
                     in,
                     {.length = depth},
                     {biases.data(), scratch, columns, panel.stride},
                     out,
                     residual,
                     epilogue.activation});
    } else {
      std::array<float, kStep * kWidestPanel> sums;  // NOLINT(*-member-init)
      if (operands.rounded != nullptr) {
        MultiplyRoundedRows(
            panel,
            operands.rounded + (row * CeilDiv(depth, RoundedRun::kLength)),
            count, sums.data());
      }
      for (int64_t r = 0; r < count; ++r) {
        float* line = &sums[r * panel.stride];
        if (operands.rounded == nullptr) {
          MultiplyRowByPanel(panel, in + (r * depth), line);
        }
        if (operands.biases != nullptr) {
          VectorAdd(line, biases.data(), line, columns);
        }
        if (residual != nullptr) {
          VectorAdd(line, residual + (r * pitch), line, columns);
        }
        VectorActivate(epilogue.activation, line, out + (r * pitch), columns);
      }
    }
    if (epilogue.function != nullptr) {
      epilogue.function->Apply(out, {pitch}, count, columns);
    }
  }
}

void CompressedMatrix::Multiply(const CPUDeviceContext& cpu, const float* input,
                                int64_t rows, const float* biases,
                                const Epilogue& epilogue, float* scratch,
                                float* output) const {
  // Each band of rows expands the weights again, and stays in the cache while
  // it meets every panel.
  constexpr int64_t kMostBandRows = 16 * TileShape::kRows;
  if (rows == 0) return;
  const int64_t bands = CeilDiv(rows, kMostBandRows);
  const int64_t height =
      CeilDiv(CeilDiv(rows, bands), TileShape::kRows) * TileShape::kRows;
  const int64_t panels = layout_.panels();
  const int64_t share = ScratchSize(cpu, layout_.depth()) / cpu.threads();
  RoundedRun* rounded = nullptr;
  if (rounds_input_) {
    const int64_t depth = layout_.depth();
    rounded = reinterpret_cast<RoundedRun*>(scratch + (share * cpu.threads()));
    cpu.ParallelFor(rows, 2 * depth, [&](int64_t row, int64_t end) {
      for (; row < end; ++row) {
        RoundRow(input + (row * depth), depth,
                 rounded + (row * CeilDiv(depth, RoundedRun::kLength)));
      }
    });
  }
  const Operands operands = {input,
                             biases,
                             epilogue,
                             output,
                             !rounds_input_ && rows > kMostRowsDecoded,
                             rounded};
  cpu.ParallelFor(bands * panels,
                  (std::min(height, rows) + 4) * layout_.depth() * 3,
                  [&](int64_t task, int64_t end) {
                    float* own = scratch + (ThreadIndex(cpu) * share);
                    for (; task < end; ++task) {
                      const int64_t row = task / panels * height;
                      MultiplyPanelRows(operands, task % panels, row,
                                        std::min(row + height, rows), own);
                    }
                  });
}

}  // namespace oarlock::kernels
