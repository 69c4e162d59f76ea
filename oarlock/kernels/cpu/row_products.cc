#include "oarlock/kernels/cpu/row_products.h"

#include <algorithm>
#include <type_traits>

#include "oarlock/kernels/cpu/matrix_tiles.h"

namespace oarlock::kernels {
namespace {

int64_t RowCount(const RowRegion& region) {
  return region.counts[0] * region.counts[1] * region.counts[2];
}

void FindRows(const RowRegion& region, int64_t block, RowBlock* rows) {
  const int64_t first = block * RowBlock::kMostRows;
  const auto [images, height, width] = region.counts;
  rows->count = static_cast<int>(
      std::min<int64_t>(RowBlock::kMostRows, RowCount(region) - first));
  int64_t line = first / width;
  int64_t x = first % width;
  for (int row = 0; row < rows->count; ++line, x = 0) {
    const auto start = [&](const std::array<int64_t, 3>& steps) {
      return (line / height * steps[0]) + (line % height * steps[1]) +
             (x * steps[2]);
    };
    int64_t input = region.input_offset + start(region.input_steps);
    int64_t output = region.output_offset + start(region.output_steps);
    const int64_t input_step = region.input_steps[2];
    const int64_t output_step = region.output_steps[2];
    for (const int64_t end = std::min<int64_t>(rows->count, row + width - x);
         row < end; ++row, input += input_step, output += output_step) {
      rows->input_offsets[row] = input;
      rows->output_offsets[row] = output;
    }
  }
  for (auto* offsets : {&rows->input_offsets, &rows->output_offsets}) {
    std::fill(offsets->begin() + rows->count, offsets->end(),
              (*offsets)[rows->count - 1]);
  }
}

void MultiplyDoubles(const RowBlock& rows, const Taps& taps,
                     const double* input, Panel<double> panel,
                     bool is_depthwise, double* output) {
  for (int row = 0; row < rows.count; ++row) {
    double* out = output + rows.output_offsets[row];
    std::copy_n(panel.data, panel.columns, out);
    for (int64_t tap = 0; tap < taps.counts[0] * taps.counts[1]; ++tap) {
      const int64_t y = tap / taps.counts[1];
      const int64_t x = tap % taps.counts[1];
      const double* in = input + rows.input_offsets[row] +
                         (y * taps.input_steps[0]) + (x * taps.input_steps[1]);
      const int64_t first_row = 1 + taps.first_weight_row +
                                (y * taps.weight_steps[0]) +
                                (x * taps.weight_steps[1]);
      for (int64_t k = 0; k < taps.length; ++k) {
        const double* weights = panel.data + ((first_row + k) * panel.stride);
        for (int64_t c = 0; c < panel.columns; ++c) {
          out[c] += in[is_depthwise ? c : k] * weights[c];
        }
      }
    }
  }
}

}  // namespace

void RowProducts::Add(const RowRegion& region) {
  const int64_t rows = RowCount(region);
  if (rows == 0) return;
  regions_.push_back(region);
  first_blocks_.push_back(first_blocks_.back() +
                          CeilDiv(rows, RowBlock::kMostRows));
  const Taps& taps = region.taps;
  multiplications_ +=
      static_cast<double>(rows * layout_.columns()) *
      static_cast<double>(1 + (taps.counts[0] * taps.counts[1] * taps.length));
}

template <typename T>
void RowProducts::Run(const CPUDeviceContext& cpu, const T* input,
                      const T* packed_weights, T* output) const {
  const int64_t panels = layout_.panels();
  const int64_t tasks = first_blocks_.back() * panels;
  if (tasks == 0) return;
  // Several multiplications take the time of one element elsewhere.
  const auto cost =
      static_cast<int64_t>(multiplications_ / 4 / static_cast<double>(tasks)) +
      1;
  cpu.ParallelFor(tasks, cost, [&](int64_t task, int64_t end) {
    int64_t block = task / panels;
    int64_t panel = task % panels;
    size_t index = std::ranges::upper_bound(first_blocks_, block) -
                   first_blocks_.begin() - 1;
    for (; task < end; ++block, panel = 0) {
      if (block == first_blocks_[index + 1]) ++index;
      const RowRegion& region = regions_[index];
      RowBlock rows;
      FindRows(region, block - first_blocks_[index], &rows);
      for (; panel < panels && task < end; ++panel, ++task) {
        const Panel<T> weights =
            layout_.PanelOf(packed_weights + region.weights_offset, panel);
        T* const out = output + layout_.FirstColumn(panel);
        if constexpr (std::is_same_v<T, double>) {
          MultiplyDoubles(rows, region.taps, input, weights, is_depthwise_,
                          out);
        } else if (is_depthwise_) {
          MultiplyChannels(rows, region.taps, input, weights, activation_, out);
        } else {
          MultiplyPanel(rows, region.taps, input, weights, activation_, out);
        }
      }
    }
  });
}

template void RowProducts::Run(const CPUDeviceContext&, const float*,
                               const float*, float*) const;
template void RowProducts::Run(const CPUDeviceContext&, const double*,
                               const double*, double*) const;

}  // namespace oarlock::kernels
