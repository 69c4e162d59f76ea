#include "oarlock/kernels/cpu/conv/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kPoints = kWinogradPoints;
constexpr int64_t kTaps = 9;
constexpr int kTileOutputs = kWinogradOutputs * kWinogradOutputs;
// With more tiles, a block's sums would not stay in the cache.
constexpr int64_t kMostTiles = 3 * TileShape::kRows;
// A chunk has an even number of channels, since paired rows must stay together.
constexpr int64_t kLeastChunk = 16;

// Costs for one vector of channels, in the time of a vector multiply-add.
constexpr double kTileTransform = 300;
constexpr double kWeightTransform = 160;
// The same arithmetic, without storing the result and loading it again.
constexpr double kWeightTransformInRegisters = 100;

// FewTiles never stores the transformed weights, but multiplies a full set of
// tiles however many there are.
bool AreFewTilesCheaper(int64_t tiles) {
  return tiles <= FewTiles::kTiles &&
         kWeightTransformInRegisters + (FewTiles::kTiles * kPoints) <
             kWeightTransform + static_cast<double>(tiles * kPoints);
}

int64_t TilesAlong(const Window& window) {
  return CeilDiv(window.output, kWinogradOutputs);
}

int64_t CachedFloats() { return Caches().second / int64_t{sizeof(float)}; }

int64_t TransformedSize(const PanelLayout& layout) {
  return kPoints * PaddedCount(layout.depth() / kTaps * layout.width());
}

bool DoWeightsFitInCache(const PanelLayout& layout) {
  return TransformedSize(layout) <= CachedFloats() * 2 / 3;
}

// Where the weights do not fit, each task transforms one panel of them and
// multiplies it by a block of tiles.
struct Division {
  int64_t block;
  // The busiest thread's, for one vector of each of its panels.
  double time;
};

// More blocks keep more threads busy, but each transforms the weights again.
Division BestDivision(int64_t tiles, int64_t panels, int threads) {
  Division best = {tiles, INFINITY};
  const int64_t fewest = CeilDiv(tiles, kMostTiles);
  for (int64_t blocks = fewest; blocks < fewest + threads; ++blocks) {
    const int64_t block = CeilDiv(tiles, blocks);
    const int64_t turns = CeilDiv(CeilDiv(tiles, block) * panels, threads);
    const double time =
        static_cast<double>(turns) *
        (kWeightTransform + static_cast<double>(block * kPoints));
    if (time < best.time) best = {block, time};
  }
  return best;
}

// Along one axis of a tile: the outputs from `begin` up to `end`, for which the
// same taps fall on the image.
struct TapRun {
  // Moves on to the next run, if there is one. The image goes from the tile's
  // input `low` up to `high`.
  bool Next(int64_t low, int64_t high, int64_t outputs) {
    const auto taps_of = [&](int64_t output) {
      return std::pair(std::clamp<int64_t>(low - output, 0, 3),
                       std::clamp<int64_t>(high - output, 0, 3));
    };
    begin = end;
    while (end < outputs && taps_of(end) == taps_of(begin)) ++end;
    first_tap = taps_of(begin).first;
    taps = taps_of(begin).second - first_tap;
    return begin < end;
  }

  int64_t begin;
  int64_t end;
  int64_t first_tap;
  int64_t taps;
};

}  // namespace

struct Winograd::Operands {
  const float* input;
  const float* packed;
  const Epilogue& epilogue;
  float* shared;
  float* thread_scratch;
  float* output;
};

bool Winograd::IsFaster(const CPUDeviceContext& cpu, const PanelLayout& layout,
                        int64_t images, const Windows& windows) {
  if (std::ranges::any_of(windows, [](const Window& window) {
        return window.size != 3 || window.stride != 1 || window.dilation != 1;
      })) {
    return false;
  }
  const double lanes = FloatTile().lanes;
  const auto count = [&](auto along) {
    return images * along(windows[0]) * along(windows[1]);
  };
  const auto pixels =
      static_cast<double>(count([](const Window& w) { return w.output; }));
  const auto tiles = static_cast<double>(count(TilesAlong));
  const double inputs = static_cast<double>(layout.depth()) / kTaps;
  const double outputs = static_cast<double>(layout.width()) / lanes;
  const double transforms = (tiles * kTileTransform *
                             (std::ceil(inputs / lanes) + std::ceil(outputs))) +
                            (kWeightTransform * inputs * outputs);
  double cost = (tiles * kPoints * inputs * outputs) + transforms;
  if (tiles > 0 && !DoWeightsFitInCache(layout)) {
    // The direct method divides more finely, so it wins on very many threads.
    const auto time_on = [&](int threads) {
      return BestDivision(count(TilesAlong), layout.panels(), threads).time;
    };
    cost *= cpu.threads() * time_on(cpu.threads()) / time_on(1);
  }
  // The estimate is rough, so it must beat the direct method by a tenth.
  return cost < 0.9 * pixels * kTaps * inputs * outputs;
}

Winograd::Winograd(const CPUDeviceContext& cpu, const WinogradGuard& guard,
                   const PanelLayout& layout, int64_t images,
                   const Windows& windows, int64_t pitch)
    : cpu_(&cpu),
      guard_(&guard),
      layout_(layout),
      windows_(windows),
      pitch_(pitch),
      channels_(layout.depth() / kTaps),
      tiles_down_(TilesAlong(windows[0])),
      tiles_across_(TilesAlong(windows[1])),
      tiles_(images * tiles_down_ * tiles_across_) {
  const int64_t lanes = FloatTile().lanes;
  const int64_t last = layout.width() - layout.FirstColumn(layout.panels() - 1);
  input_step_ = CeilDiv(channels_, lanes) * lanes;
  input_pitch_ = PaddedCount((kPoints * input_step_) + 1);
  sum_step_ = CeilDiv(std::max(layout.FirstColumn(1), last), lanes) * lanes;
  sum_pitch_ = PaddedCount(kPoints * sum_step_);

  shares_weights_ = DoWeightsFitInCache(layout);
  if (shares_weights_) {
    const int64_t fitting = CachedFloats() / 4 / (input_pitch_ + sum_pitch_);
    block_ =
        fitting >= TileShape::kRows ? TileShape::kRows : TileShape::kRows / 2;
    if (const int64_t blocks = CeilDiv(tiles_, block_);
        blocks < 3 * cpu.threads() && cpu.threads() > 2) {
      // Smaller blocks, as many for each thread.
      block_ = CeilDiv(tiles_, CeilDiv(blocks, cpu.threads()) * cpu.threads());
    }
    chunk_ = channels_;
    shared_size_ = TransformedSize(layout);
    thread_scratch_size_ = block_ * (input_pitch_ + sum_pitch_);
    return;
  }
  has_few_tiles_ = AreFewTilesCheaper(tiles_) && layout.width() % lanes == 0 &&
                   FewTiles::FitInRegisters();
  block_ = has_few_tiles_
               ? tiles_
               : BestDivision(tiles_, layout.panels(), cpu.threads()).block;
  const int64_t fitting = CachedFloats() * 2 / 3 / kPoints / sum_step_;
  chunk_ = std::max<int64_t>(fitting / kLeastChunk, 1) * kLeastChunk;
  const int64_t unused = has_few_tiles_ ? FewTiles::kTiles - tiles_ : 0;
  shared_size_ = (tiles_ + unused) * input_pitch_;
  thread_scratch_size_ = ((block_ + unused) * sum_pitch_) +
                         (kPoints * PaddedCount(chunk_ * sum_step_));
}

TileOnImage Winograd::InputTile(int64_t tile) const {
  const auto& [down, across] = windows_;
  const int64_t row = tile / tiles_across_;
  const int64_t y = (row % tiles_down_ * kWinogradOutputs) - down.pad_before;
  const int64_t x =
      (tile % tiles_across_ * kWinogradOutputs) - across.pad_before;
  const int64_t line = (row / tiles_down_ * down.input) + y;
  return {.offset = ((line * across.input) + x) * channels_,
          .line_step = across.input * channels_,
          .pixel_step = channels_,
          .top = -y,
          .bottom = down.input - y,
          .left = -x,
          .right = across.input - x};
}

TileOnImage Winograd::OutputTile(int64_t tile) const {
  const auto& [down, across] = windows_;
  const int64_t row = tile / tiles_across_;
  const int64_t y = row % tiles_down_ * kWinogradOutputs;
  const int64_t x = tile % tiles_across_ * kWinogradOutputs;
  const int64_t line = (row / tiles_down_ * down.output) + y;
  return {.offset = ((line * across.output) + x) * pitch_,
          .line_step = across.output * pitch_,
          .pixel_step = pitch_,
          .top = 0,
          .bottom = std::min<int64_t>(down.output - y, kWinogradOutputs),
          .left = 0,
          .right = std::min<int64_t>(across.output - x, kWinogradOutputs)};
}

void Winograd::TransformInputs(const float* input, int64_t first, int64_t count,
                               float* points) const {
  for (int64_t i = 0; i < count; ++i, points += input_pitch_) {
    const TileOnImage tile = InputTile(first + i);
    const TileOnImage outputs = OutputTile(first + i);
    TransformInput(input, tile, channels_, points, input_step_);
    points[kPoints * input_step_] =
        guard_->Allows(input, tile, outputs.bottom, outputs.right) ? 1 : 0;
  }
}

bool Winograd::IsAllowed(const float* points, int64_t tile) const {
  return points[(tile * input_pitch_) + (kPoints * input_step_)] != 0;
}

bool Winograd::IsAnyAllowed(const float* points, int64_t count) const {
  for (int64_t tile = 0; tile < count; ++tile) {
    if (IsAllowed(points, tile)) return true;
  }
  return false;
}

void Winograd::Transform(const Panel<float>& panel, int64_t first_row,
                         int64_t depth, float* points, int64_t step) const {
  TransformWeights(panel.weights + (first_row * panel.stride),
                   channels_ * panel.stride, depth * panel.stride, points,
                   step);
}

// Multiplies transformed inputs by a chunk of weights. The first chunk sets
// `sums`, and later ones add to it. It prefetches the untransformed weights at
// `upcoming`, unless that is null.
void Winograd::Multiply(const float* inputs, int64_t tiles,
                        const Weights& weights, float* sums,
                        const Panel<float>* upcoming) const {
  PanelGemm gemm = {.rows = {tiles, {input_pitch_}, {sum_pitch_}},
                    .input = inputs + weights.first_row,
                    .taps = {.length = weights.depth},
                    .panel = weights.panel,
                    .output = sums};
  gemm.panel.biases = nullptr;
  // Computing the padding columns too is free, and leaves no sum unwritten.
  gemm.panel.columns =
      CeilDiv(gemm.panel.stride, FloatTile().lanes) * FloatTile().lanes;
  for (int64_t point = 0; point < kPoints; ++point) {
    if (weights.first_row > 0) gemm.residual = gemm.output;
    if (upcoming != nullptr) {
      constexpr int64_t kTurns = kPoints / kTaps;
      gemm.upcoming_count = weights.depth * upcoming->stride / kTurns;
      gemm.upcoming = upcoming->weights +
                      (point / kTurns * channels_ * upcoming->stride) +
                      (point % kTurns * gemm.upcoming_count);
    }
    MultiplyPanel(gemm);
    gemm.input += input_step_;
    gemm.panel.weights += weights.step;
    gemm.output += sum_step_;
  }
}

void Winograd::MultiplyFew(const Operands& op, int64_t index,
                           float* sums) const {
  const Panel<float> panel = layout_.PanelOf(op.packed, index);
  // This keeps one vector of columns of a chunk in or near the L1 cache.
  const int64_t chunk = 2 * kLeastChunk;
  for (int64_t row = 0; row < channels_; row += chunk) {
    const float* taps = panel.weights + (row * panel.stride);
    const float* upcoming =
        row + chunk < channels_
            ? taps + (chunk * panel.stride)
            : layout_.PanelOf(op.packed, (index + 1) % layout_.panels())
                  .weights;
    FewTiles{taps,
             channels_ * panel.stride,
             std::min(chunk, channels_ - row),
             panel.stride,
             upcoming,
             op.shared + row,
             input_step_,
             input_pitch_,
             sums,
             sum_step_,
             sum_pitch_}
        .Multiply(row == 0);
  }
}

void Winograd::SumDirectly(const Operands& op, int64_t panel,
                           int64_t tile) const {
  const TileOnImage in = InputTile(tile);
  const TileOnImage out = OutputTile(tile);
  const int64_t corner = out.offset + layout_.FirstColumn(panel);
  std::array<int64_t, kTileOutputs> inputs{};
  std::array<int64_t, kTileOutputs> outputs{};
  for (TapRun down = {}; down.Next(in.top, in.bottom, out.bottom);) {
    for (TapRun across = {}; across.Next(in.left, in.right, out.right);) {
      const bool has_taps = down.taps > 0 && across.taps > 0;
      int64_t count = 0;
      for (int64_t y = down.begin; y < down.end; ++y) {
        for (int64_t x = across.begin; x < across.end; ++x, ++count) {
          inputs[count] =
              has_taps ? in.offset + ((y + down.first_tap) * in.line_step) +
                             ((x + across.first_tap) * in.pixel_step)
                       : 0;
          outputs[count] = (y * out.line_step) + (x * out.pixel_step);
        }
      }
      const float* residual = op.epilogue.residual;
      MultiplyPanel(
          {.rows = {count, {.list = inputs.data()}, {.list = outputs.data()}},
           .input = op.input,
           .taps = {.counts = {has_taps ? down.taps : 0, 1},
                    .input_steps = {in.line_step, 0},
                    .weight_steps = {3 * channels_, 0},
                    .first_weight_row =
                        ((3 * down.first_tap) + across.first_tap) * channels_,
                    .length = across.taps * channels_},
           .panel = layout_.PanelOf(op.packed, panel),
           .output = op.output + corner,
           .residual = residual == nullptr ? nullptr : residual + corner,
           .activation = op.epilogue.activation});
    }
  }
}

void Winograd::WriteOutputs(const Operands& op, int64_t panel, int64_t first,
                            int64_t count, const float* points,
                            const float* sums) const {
  const Panel<float> columns = layout_.PanelOf(op.packed, panel);
  for (int64_t i = 0; i < count; ++i) {
    TileOnImage tile = OutputTile(first + i);
    tile.offset += layout_.FirstColumn(panel);
    if (IsAllowed(points, i)) {
      TransformOutput(sums + (i * sum_pitch_), sum_step_, columns.biases,
                      columns.columns, op.epilogue.residual,
                      op.epilogue.activation, tile, op.output);
    } else {
      SumDirectly(op, panel, first + i);
    }
    if (op.epilogue.function == nullptr) continue;
    std::array<int64_t, kTileOutputs> pixels{};
    for (int64_t p = 0; p < tile.bottom * tile.right; ++p) {
      pixels[p] = (p / tile.right * tile.line_step) + (p % tile.right * pitch_);
    }
    op.epilogue.function->Apply(op.output + tile.offset,
                                {.list = pixels.data()},
                                tile.bottom * tile.right, columns.columns);
  }
}

void Winograd::RunWithSharedWeights(const Operands& op) const {
  const int64_t step = shared_size_ / kPoints;
  const auto transformed = [&](int64_t panel) {
    return op.shared + (layout_.FirstColumn(panel) * channels_);
  };
  // There may be only one panel, so threads take pairs of its rows.
  const int64_t pairs = CeilDiv(channels_, 2);
  const auto transform_pairs = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin / pairs; index * pairs < end; ++index) {
      const Panel<float> panel = layout_.PanelOf(op.packed, index);
      const int64_t row = 2 * std::max<int64_t>(begin - (index * pairs), 0);
      const int64_t end_row = std::min(2 * (end - (index * pairs)), channels_);
      Transform(panel, row, end_row - row,
                transformed(index) + (row * panel.stride), step);
    }
  };
  const int64_t all_pairs = layout_.panels() * pairs;
  cpu_->ParallelFor(all_pairs, shared_size_ / all_pairs / 4, transform_pairs);
  const auto run_blocks = [&](int64_t begin, int64_t end) {
    float* inputs =
        op.thread_scratch + (ThreadIndex(*cpu_) * thread_scratch_size_);
    float* sums = inputs + (block_ * input_pitch_);
    for (int64_t first = begin * block_; first < end * block_;
         first += block_) {
      const int64_t count = std::min(block_, tiles_ - first);
      TransformInputs(op.input, first, count, inputs);
      for (int64_t panel = 0; panel < layout_.panels(); ++panel) {
        Weights weights = {layout_.PanelOf(op.packed, panel), step, 0,
                           channels_};
        weights.panel.weights = transformed(panel);
        if (IsAnyAllowed(inputs, count)) {
          Multiply(inputs, count, weights, sums, nullptr);
        }
        WriteOutputs(op, panel, first, count, inputs, sums);
      }
    }
  };
  cpu_->ParallelFor(CeilDiv(tiles_, block_), block_ * shared_size_ / 8,
                    run_blocks);
}

void Winograd::RunWithSharedInputs(const Operands& op) const {
  cpu_->ParallelFor(tiles_, input_pitch_, [&](int64_t begin, int64_t end) {
    TransformInputs(op.input, begin, end - begin,
                    op.shared + (begin * input_pitch_));
  });
  const int64_t panels = layout_.panels();
  const auto run_task = [&](int64_t first, int64_t index) {
    const int64_t count = std::min(block_, tiles_ - first);
    float* sums =
        op.thread_scratch + (ThreadIndex(*cpu_) * thread_scratch_size_);
    float* points = sums + (block_ * sum_pitch_);
    const Panel<float> panel = layout_.PanelOf(op.packed, index);
    const float* inputs = op.shared + (first * input_pitch_);
    const bool is_needed = IsAnyAllowed(inputs, count);
    if (is_needed && has_few_tiles_) MultiplyFew(op, index, sums);
    for (int64_t row = 0; is_needed && !has_few_tiles_ && row < channels_;
         row += chunk_) {
      Weights weights = {panel, PaddedCount(chunk_ * sum_step_), row,
                         std::min(chunk_, channels_ - row)};
      weights.panel.weights = points;
      Transform(panel, row, weights.depth, points, weights.step);
      Panel<float> next = panel;
      next.weights += (row + weights.depth) * panel.stride;
      if (row + chunk_ >= channels_) {
        next = layout_.PanelOf(op.packed, (index + 1) % panels);
      }
      Multiply(inputs, count, weights, sums, &next);
    }
    WriteOutputs(op, index, first, count, inputs, sums);
  };
  cpu_->ParallelFor(CeilDiv(tiles_, block_) * panels,
                    block_ * sum_pitch_ * channels_ / 8,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t task = begin; task < end; ++task) {
                        run_task(task / panels * block_, task % panels);
                      }
                    });
}

void Winograd::Run(const float* input, const float* packed_weights,
                   const Epilogue& epilogue, float* scratch,
                   float* output) const {
  const Operands op = {input,   packed_weights,         epilogue,
                       scratch, scratch + shared_size_, output};
  if (shares_weights_) {
    RunWithSharedWeights(op);
  } else {
    RunWithSharedInputs(op);
  }
}

}  // namespace oarlock::kernels
