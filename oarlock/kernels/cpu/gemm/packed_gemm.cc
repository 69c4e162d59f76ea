#include "oarlock/kernels/cpu/gemm/packed_gemm.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/platform/system/processor.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kBlockRows = 2 * TileShape::kRows;

int64_t RowCount(const RowRegion& region) {
  return region.counts[0] * region.counts[1] * region.counts[2];
}

// Merges the region's lines into one where they are contiguous.
void MergeLines(RowRegion* region) {
  std::array<int64_t, 3>& counts = region->counts;
  for (int axis = 1; axis >= 0; --axis) {
    const auto runs_on = [&](const std::array<int64_t, 3>& steps) {
      return steps[axis] == counts[2] * steps[2];
    };
    if (counts[2] == 1) {
      region->input_steps[2] = region->input_steps[axis];
      region->output_steps[2] = region->output_steps[axis];
    }
    if (counts[axis] > 1 &&
        !(runs_on(region->input_steps) && runs_on(region->output_steps))) {
      return;
    }
    counts[2] *= std::exchange(counts[axis], 1);
  }
}

// Some rows of each block.
struct RowSlice {
  int64_t first = 0;
  int64_t count = kBlockRows;
};

// The rows of a region that one task computes.
class Block {  // NOLINT(*-member-init): the lists are written first.
 public:
  void Find(const RowRegion& region, int64_t index, RowSlice slice) {
    const int64_t first = (index * kBlockRows) + slice.first;
    const auto [images, height, width] = region.counts;
    const int64_t count = std::min(slice.count, RowCount(region) - first);
    rows.count = 0;
    if (count <= 0) return;
    int64_t line = first / width;
    int64_t x = first % width;
    const auto start = [&](const std::array<int64_t, 3>& steps) {
      return (line / height * steps[0]) + (line % height * steps[1]) +
             (x * steps[2]);
    };
    const int64_t input_step = region.input_steps[2];
    const int64_t output_step = region.output_steps[2];
    input = region.input_offset;
    output = region.output_offset;
    if (x + count <= width) {
      input += start(region.input_steps);
      output += start(region.output_steps);
      rows = {count, {input_step}, {output_step}};
      return;
    }
    for (int64_t row = 0; row < count; ++line, x = 0) {
      int64_t from = start(region.input_steps);
      int64_t to = start(region.output_steps);
      for (const int64_t end = std::min(count, row + width - x); row < end;
           ++row, from += input_step, to += output_step) {
        inputs_[row] = from;
        outputs_[row] = to;
      }
    }
    rows = {count, {.list = inputs_.data()}, {.list = outputs_.data()}};
  }

  Rows rows;
  // The offsets to which the rows' starts are relative.
  int64_t input;
  int64_t output;

 private:
  std::array<int64_t, kBlockRows> inputs_;
  std::array<int64_t, kBlockRows> outputs_;
};

void MultiplyDoublePanel(const Rows& rows, const Taps& taps,
                         const double* input, Panel<double> panel,
                         bool is_depthwise, double* output) {
  for (int64_t row = 0; row < rows.count; ++row) {
    double* out = output + rows.output[row];
    std::fill_n(out, panel.columns, 0);
    for (int64_t tap = 0; tap < taps.counts[0] * taps.counts[1]; ++tap) {
      const int64_t y = tap / taps.counts[1];
      const int64_t x = tap % taps.counts[1];
      const double* in = input + rows.input[row] + (y * taps.input_steps[0]) +
                         (x * taps.input_steps[1]);
      const int64_t first_row = taps.first_weight_row +
                                (y * taps.weight_steps[0]) +
                                (x * taps.weight_steps[1]);
      for (int64_t k = 0; k < taps.length; ++k) {
        const double* weights =
            panel.weights + ((first_row + k) * panel.stride);
        for (int64_t c = 0; c < panel.columns; ++c) {
          out[c] += in[is_depthwise ? c : k] * weights[c];
        }
      }
    }
    for (int64_t c = 0; c < panel.columns; ++c) out[c] += panel.biases[c];
  }
}

const float* At(const float* residual, int64_t offset) {
  return residual == nullptr ? nullptr : residual + offset;
}

}  // namespace

// One thread's part in a run. A task is one block times one panel.
template <typename T>
class PackedGemm::Worker {
 public:
  Worker(const PackedGemm& gemm, const T* input, const T* weights, T* output,
         const Epilogue& epilogue, RowSlice slice = {})
      : gemm_(gemm),
        layout_(gemm.layout_),
        input_(input),
        weights_(weights),
        output_(output),
        epilogue_(epilogue),
        slice_(slice),
        write_ahead_(gemm.rows_ * layout_.columns() * int64_t{sizeof(T)} >
                             Caches().second
                         ? TileShape::kRows
                         : 0) {}

  // If all weights fit in the cache, each block goes through all panels.
  void ByBlocks(int64_t task, int64_t end) {
    const int64_t panels = layout_.panels();
    int64_t panel = task % panels;
    for (int64_t block = task / panels; task < end; ++block, panel = 0) {
      Seek(block);
      const int64_t first = panel;
      for (; panel < panels && task < end; ++panel, ++task) Multiply(panel);
      Finish(first, panel);
    }
  }

  // Otherwise each panel goes through a group of blocks, while the next panel
  // is prefetched.
  void ByPanels(int64_t task, int64_t end) {
    constexpr int64_t kGroup = 8;
    const int64_t panels = layout_.panels();
    for (; task < end; ++task) {
      const int64_t first = task / (kGroup * panels) * kGroup;
      const int64_t blocks =
          std::min(kGroup, gemm_.first_blocks_.back() - first);
      const int64_t panel = (task - (first * panels)) / blocks;
      const int64_t block = (task - (first * panels)) % blocks;
      Seek(first + block);
      if (block_.rows.count == 0) continue;
      const Panel<T> next = PanelAt((panel + 1) % panels);
      // The last block may have too few rows to prefetch its share.
      const int64_t turns = std::max<int64_t>(blocks - 1, 1);
      const int64_t share = layout_.depth() * next.stride / turns;
      Multiply(panel, next.weights + (block * share),
               block < turns ? share : 0);
      Finish(panel, panel + 1);
    }
  }

 private:
  void Seek(int64_t block) {
    const std::vector<int64_t>& firsts = gemm_.first_blocks_;
    const size_t index =
        std::ranges::upper_bound(firsts, block) - firsts.begin() - 1;
    region_ = &gemm_.regions_[index];
    block_.Find(*region_, block - firsts[index], slice_);
  }

  Panel<T> PanelAt(int64_t panel) const {
    return layout_.PanelOf(weights_ + region_->weights_offset, panel);
  }

  void Multiply(int64_t panel, const T* upcoming = nullptr,
                int64_t upcoming_count = 0) const {
    const int64_t first = block_.output + layout_.FirstColumn(panel);
    if constexpr (std::is_same_v<T, double>) {
      MultiplyDoublePanel(block_.rows, region_->taps, input_ + block_.input,
                          PanelAt(panel), gemm_.is_depthwise_, output_ + first);
    } else {
      (gemm_.is_depthwise_ ? MultiplyChannels : MultiplyPanel)(
          {block_.rows, input_ + block_.input, region_->taps, PanelAt(panel),
           output_ + first, At(epilogue_.residual, first), epilogue_.activation,
           upcoming, upcoming_count, write_ahead_ * region_->output_steps[2]});
    }
  }

  void Finish(int64_t first_panel, int64_t end_panel) const {
    if constexpr (std::is_same_v<T, float>) {
      if (epilogue_.function == nullptr) return;
      const int64_t first = layout_.FirstColumn(first_panel);
      const int64_t end =
          std::min(layout_.FirstColumn(end_panel), layout_.columns());
      epilogue_.function->Apply(output_ + block_.output + first,
                                block_.rows.output, block_.rows.count,
                                end - first);
    }
  }

  const PackedGemm& gemm_;
  const PanelLayout& layout_;
  const T* input_;
  const T* weights_;
  T* output_;
  const Epilogue& epilogue_;
  RowSlice slice_;
  // How many rows ahead to prefetch an output that is too large for the cache.
  int64_t write_ahead_;
  const RowRegion* region_ = nullptr;
  Block block_;
};

void PackedGemm::Add(RowRegion region) {
  const int64_t rows = RowCount(region);
  if (rows == 0) return;
  rows_ += rows;
  MergeLines(&region);
  regions_.push_back(region);
  first_blocks_.push_back(first_blocks_.back() + CeilDiv(rows, kBlockRows));
  const Taps& taps = region.taps;
  multiplications_ +=
      static_cast<double>(rows * layout_.columns()) *
      static_cast<double>(1 + (taps.counts[0] * taps.counts[1] * taps.length));
}

template <typename T>
void PackedGemm::Run(const CPUDeviceContext& cpu, const T* input,
                     const T* packed_weights, T* output,
                     const Epilogue& epilogue) const {
  const int64_t blocks = first_blocks_.back();
  const int64_t tasks = blocks * layout_.panels();
  if (tasks == 0) return;
  // ParallelFor() counts cost in elementwise steps, each worth 8
  // multiplications.
  const auto cost =
      static_cast<int64_t>(multiplications_ / 8 / static_cast<double>(tasks)) +
      1;
  // With too few tasks for the threads, each is cut into slices.
  int64_t height = kBlockRows;
  while (height > TileShape::kRows / 4 && cpu.threads() > 2 &&
         tasks * (kBlockRows / height) < 3 * cpu.threads()) {
    height /= 2;
  }
  if (height < kBlockRows && rows_ > height) {
    const int64_t slices = CeilDiv(std::min(rows_, kBlockRows), height);
    cpu.ParallelFor(tasks * slices, (cost / slices) + 1,
                    [&](int64_t index, int64_t end) {
                      for (; index < end; ++index) {
                        Worker<T>(*this, input, packed_weights, output,
                                  epilogue, {index % slices * height, height})
                            .ByPanels(index / slices, (index / slices) + 1);
                      }
                    });
    return;
  }
  // Threads split the panels if there are too few blocks to balance them, or if
  // the weights would crowd the inputs out of the L2 cache.
  const bool is_by_panels =
      layout_.panels() > 1 &&
      (blocks < 2 * cpu.threads() ||
       layout_.size() * int64_t{sizeof(T)} > Caches().second / 4);
  cpu.ParallelFor(tasks, cost, [&](int64_t task, int64_t end) {
    Worker<T> worker(*this, input, packed_weights, output, epilogue);
    if (is_by_panels) {
      worker.ByPanels(task, end);
    } else {
      worker.ByBlocks(task, end);
    }
  });
}

template void PackedGemm::Run(const CPUDeviceContext&, const float*,
                              const float*, float*, const Epilogue&) const;
template void PackedGemm::Run(const CPUDeviceContext&, const double*,
                              const double*, double*, const Epilogue&) const;

void MultiplyRows(const PanelLayout& layout, const float* packed_weights,
                  const Rows& rows, const float* input, float* output,
                  const Epilogue& epilogue) {
  for (int64_t row = 0; row < rows.count; row += kBlockRows) {
    const Rows block = {std::min(kBlockRows, rows.count - row), rows.input,
                        rows.output};
    for (int64_t panel = 0; panel < layout.panels(); ++panel) {
      const int64_t first = rows.output[row] + layout.FirstColumn(panel);
      MultiplyPanel({block,
                     input + rows.input[row],
                     {.length = layout.depth()},
                     layout.PanelOf(packed_weights, panel),
                     output + first,
                     At(epilogue.residual, first),
                     epilogue.activation});
    }
    if (epilogue.function != nullptr) {
      epilogue.function->Apply(output + rows.output[row], block.output,
                               block.count, layout.columns());
    }
  }
}

}  // namespace oarlock::kernels
