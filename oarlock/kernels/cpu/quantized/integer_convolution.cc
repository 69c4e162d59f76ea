#include "oarlock/kernels/cpu/quantized/integer_convolution.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "oarlock/kernels/cpu/map/map_chain.h"
#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/platform/system/processor.h"
#include "oarlock/platform/system/thread_pool.h"

namespace oarlock::kernels {
namespace {

// A task's sums stay in the first cache. The rows are a multiple of every
// tile's height, and the columns of every panel's width.
constexpr int64_t kTileRows = 12;
constexpr int64_t kTaskRows = 5 * kTileRows;
constexpr int64_t kTaskColumns = 64;
// Room for the widest panel to read or write beyond the last column.
constexpr int64_t kSlack = 64;
constexpr int64_t kSumsStep = kTaskColumns + 16;
// Each of Winograd's tiles gives two pixels of a line.
constexpr int64_t kTaskTiles = kTaskRows / 2;
constexpr int64_t kProductsStep = (kTaskTiles * kSumsStep) + 16;

Windows TilesOf(Windows windows) {
  for (Window& window : windows) {
    window.size = 4;
    window.stride = 2;
    window.output = CeilDiv(window.output, 2);
  }
  return windows;
}

// The steps are no powers of two, which would crowd a few sets of the cache.
TransformedTiles InputTiles(int64_t count, int64_t channels) {
  const int64_t step = (CeilDiv(channels, 32) + 1) * 32;
  return {count, channels, step, (kTaskTiles * step) + 32};
}

// The height of blocks, as even as multiples of `tile` allow.
int64_t BlockHeight(int64_t rows, int64_t most, int64_t tile) {
  return CeilDiv(CeilDiv(rows, CeilDiv(rows, most)), tile) * tile;
}

int64_t Covered(const Window& window) {
  return ((window.output - 1) * window.stride) + window.extent();
}

bool IsPadded(const Window& window) {
  return window.pad_before != 0 || Covered(window) > window.input;
}

int64_t PaddedColumns(int64_t columns) {
  return (CeilDiv(columns, kSlack) + 1) * kSlack;
}

bool AreSmall(std::span<const float> scales) {
  return std::ranges::all_of(scales,
                             [](float scale) { return std::abs(scale) < 1; });
}

}  // namespace

struct IntegerConvolution::Operands {
  // By output channel.
  const int32_t* initial;
  const float* scales;
  const float* biases;
  const IntegerEpilogue& epilogue;
  void* output;
  bool are_scales_small;
};

IntegerConvolution::IntegerConvolution(const IntegerWeights* weights,
                                       const Input& input, int64_t pitch)
    : weights_(weights),
      input_(input),
      pitch_(pitch),
      outputs_(std::ssize(weights->sums())),
      windows_(weights->is_winograd() ? TilesOf(input.windows) : input.windows),
      rows_(input.images * windows_[0].output * windows_[1].output),
      copies_input_(input.is_signed || weights->method() == DotMethod::kPairs ||
                    weights->reads_beyond() ||
                    std::ranges::any_of(windows_, IsPadded)),
      height_(copies_input_ ? Covered(windows_[0]) : windows_[0].input),
      width_(copies_input_ ? Covered(windows_[1]) : windows_[1].input),
      element_size_(weights->method() == DotMethod::kPairs &&
                            !weights->is_winograd()
                        ? 2
                        : 1) {
  const int64_t tap_size = weights->method() == DotMethod::kPairs ? 2 : 1;
  for (const auto [y, x, offset] : weights->taps()) {
    const int64_t pixel = (y * input.windows[0].dilation * width_) +
                          (x * input.windows[1].dilation);
    offsets_.push_back(((pixel * input.channels) + offset) * tap_size);
  }
  const auto& panels = weights->panels();
  for (size_t i = 0; i < panels.size() && panels[i].first < outputs_; ++i) {
    if (i == 0 || bands_.back().columns + panels[i].count > kTaskColumns) {
      bands_.push_back({i, i, panels[i].first, 0});
    }
    ++bands_.back().end;
    bands_.back().columns += panels[i].count;
  }
}

int64_t IntegerConvolution::CopyBytes() const {
  if (!copies_input_) return 0;
  const DDim dims = {input_.images, height_, width_, input_.channels,
                     element_size_};
  return dims.numel() + kSlack;
}

int64_t IntegerConvolution::TileBytes() const {
  if (!weights_->is_winograd()) return 0;
  return kTilePositions * ((InputTiles(0, input_.channels).position_step * 2) +
                           (kProductsStep * 4));
}

int64_t IntegerConvolution::ScratchBytes(const CPUDeviceContext& cpu) const {
  return (3 * PaddedColumns(outputs_) * int64_t{sizeof(float)}) +
         (cpu.threads() * TileBytes()) + CopyBytes();
}

void IntegerConvolution::CopyInput(const CPUDeviceContext& cpu,
                                   const uint8_t* input, uint8_t padding,
                                   uint8_t* copy) const {
  const Window& down = input_.windows[0];
  const Window& across = input_.windows[1];
  const int64_t channels = input_.channels;
  const int64_t line_size = width_ * channels;
  const int64_t before = std::min(across.pad_before, width_) * channels;
  const int64_t inside = std::min(across.input * channels, line_size - before);
  const uint8_t flip = input_.is_signed ? 0x80 : 0;
  const auto copy_lines = [&](auto* to, auto copy_run, int64_t line,
                              int64_t end) {
    for (to += line * line_size; line < end; ++line, to += line_size) {
      const int64_t y = (line % height_) - down.pad_before;
      if (y < 0 || y >= down.input) {
        std::fill_n(to, line_size, padding);
        continue;
      }
      std::fill_n(to, before, padding);
      copy_run(input + (((line / height_ * down.input) + y) * across.input *
                        channels),
               flip, to + before, inside);
      std::fill(to + before + inside, to + line_size, padding);
    }
  };
  // Bytes are copied many at a time.
  cpu.ParallelFor(input_.images * height_, (line_size / 8) + 1,
                  [&](int64_t begin, int64_t end) {
                    if (element_size_ == 1) {
                      return copy_lines(copy, CopyFlipped, begin, end);
                    }
                    copy_lines(reinterpret_cast<int16_t*>(copy), WidenFlipped,
                               begin, end);
                  });
}

void IntegerConvolution::FindRows(const uint8_t* input, int64_t first,
                                  int64_t count, const uint8_t** rows) const {
  const auto& [down, across] = windows_;
  const int64_t pixel_bytes = input_.channels * element_size_;
  const int64_t step = across.stride * pixel_bytes;
  int64_t line = first / across.output;
  for (int64_t row = 0, x = first % across.output; row < count; ++line, x = 0) {
    const int64_t y =
        (line / down.output * height_) + (line % down.output * down.stride);
    const uint8_t* start = input + (y * width_ * pixel_bytes);
    const int64_t end = std::min(count, row + across.output - x);
    for (int64_t at = x * step; row < end; ++row, at += step) {
      rows[row] = start + at;
    }
  }
}

void IntegerConvolution::RunTask(const Operands& operands, int64_t first_row,
                                 int64_t row_count, const uint8_t* const* rows,
                                 Band band) const {
  // NOLINTNEXTLINE(*-member-init): it is written first.
  alignas(64) std::array<int32_t, kTaskRows * kSumsStep> sums;
  for (size_t i = band.first; i < band.end; ++i) {
    const IntegerWeights::Columns& columns = weights_->panels()[i];
    MultiplyIntegerPanel({weights_->method(), rows, row_count,
                          columns.input * element_size_, offsets_.data(),
                          weights_->depth(), weights_->PanelOf(columns),
                          operands.initial + columns.first,
                          &sums[columns.first - band.first_column], kSumsStep,
                          /*is_next_cold=*/first_row == 0});
  }
  Finish(operands, sums.data(), first_row, row_count, band);
}

void IntegerConvolution::RunDirectly(const CPUDeviceContext& cpu,
                                     const Operands& operands,
                                     const uint8_t* input) const {
  const int64_t height = BlockHeight(rows_, kTaskRows, kTileRows);
  const int64_t blocks = CeilDiv(rows_, height);
  const int64_t bands = std::ssize(bands_);
  // Weights too large for the cache are read once, and the input for each band.
  const bool is_by_bands = weights_->bytes() > Caches().second / 2;
  const int64_t cost = height * kTaskColumns * (weights_->depth() + 4) / 8;
  cpu.ParallelFor(blocks * bands, cost, [&](int64_t task, int64_t end) {
    std::array<const uint8_t*, kTaskRows> rows;  // NOLINT(*-member-init)
    for (int64_t found = -1; task < end; ++task) {
      const int64_t block = is_by_bands ? task % blocks : task / bands;
      const int64_t first = block * height;
      const int64_t count = std::min(height, rows_ - first);
      if (std::exchange(found, block) != block) {
        FindRows(input, first, count, rows.data());
      }
      RunTask(operands, first, count, rows.data(),
              bands_[is_by_bands ? task / blocks : task % bands]);
    }
  });
}

void IntegerConvolution::RunTiles(const Operands& operands, int64_t first_tile,
                                  const TransformedTiles& tiles,
                                  const int16_t* transformed, Band band,
                                  int32_t* products) const {
  static constexpr std::array<int32_t, kTaskColumns> kZeros = {};
  std::array<const uint8_t*, kTaskTiles> rows = {};
  for (int64_t t = 0; t < tiles.count; ++t) {
    rows[t] =
        reinterpret_cast<const uint8_t*>(transformed + (t * tiles.tile_step));
  }
  const size_t panels = weights_->panels().size() / kTilePositions;
  for (int p = 0; p < kTilePositions; ++p) {
    for (size_t i = band.first; i < band.end; ++i) {
      const int64_t column = weights_->panels()[i].first - band.first_column;
      MultiplyIntegerPanel(
          {DotMethod::kPairs, rows.data(), tiles.count,
           p * tiles.position_step * 2, offsets_.data(), weights_->depth(),
           weights_->PanelOf(weights_->panels()[(p * panels) + i]),
           kZeros.data(), products + (p * kProductsStep) + column, kSumsStep});
    }
  }
  // NOLINTNEXTLINE(*-member-init): they are written first.
  alignas(64) std::array<std::array<int32_t, kTaskRows * kSumsStep>, 2> lines;
  const auto& [down, across] = input_.windows;
  // Tiles in one line give neighbouring pixels.
  for (int64_t t = 0, count = 0; t < tiles.count; t += count) {
    const int64_t line = (first_tile + t) / windows_[1].output;
    const int64_t x = (first_tile + t) % windows_[1].output * 2;
    const int64_t y = line % windows_[0].output * 2;
    count = std::min(tiles.count - t, windows_[1].output - (x / 2));
    TransformIntegerOutput(products + (t * kSumsStep),
                           {count, band.columns, kSumsStep, kProductsStep},
                           operands.initial + band.first_column,
                           lines[0].data(), lines[1].data());
    for (int64_t i = 0; i < std::min<int64_t>(2, down.output - y); ++i) {
      const int64_t row = (line / windows_[0].output * down.output) + y + i;
      Finish(operands, lines[i].data(), (row * across.output) + x,
             std::min(2 * count, across.output - x), band);
    }
  }
}

void IntegerConvolution::RunWinograd(const CPUDeviceContext& cpu,
                                     const Operands& operands,
                                     const uint8_t* input,
                                     std::byte* scratch) const {
  const int64_t height = BlockHeight(rows_, kTaskTiles, kTileRows / 2);
  const int64_t bands = std::ssize(bands_);
  const int64_t cost = height * kTaskColumns * input_.channels;
  cpu.ParallelFor(
      CeilDiv(rows_, height) * bands, cost, [&](int64_t task, int64_t end) {
        auto* products = reinterpret_cast<int32_t*>(
            scratch + (ThreadIndex(cpu) * TileBytes()));
        auto* transformed = reinterpret_cast<int16_t*>(
            products + (kTilePositions * kProductsStep));
        for (int64_t done = -1; task < end; ++task) {
          const int64_t first = task / bands * height;
          const TransformedTiles tiles =
              InputTiles(std::min(height, rows_ - first), input_.channels);
          if (std::exchange(done, first) != first) {
            std::array<const uint8_t*, kTaskTiles> corners = {};
            FindRows(input, first, tiles.count, corners.data());
            TransformIntegerInput(corners.data(), width_ * input_.channels,
                                  tiles, transformed);
          }
          RunTiles(operands, first, tiles, transformed, bands_[task % bands],
                   products);
        }
      });
}

void IntegerConvolution::Finish(const Operands& operands, const int32_t* sums,
                                int64_t first_row, int64_t row_count,
                                Band band) const {
  const int64_t first = band.first_column;
  const SumBlock block = {
      sums,
      kSumsStep,
      row_count,
      band.columns,
      operands.scales + first,
      operands.biases == nullptr ? nullptr : operands.biases + first,
      pitch_,
      operands.are_scales_small};
  const int64_t at = (first_row * pitch_) + first;
  const IntegerEpilogue& epilogue = operands.epilogue;
  if (epilogue.dtype == DataType::kInt32) {
    for (int64_t row = 0; row < block.rows; ++row) {
      std::copy_n(block.sums + (row * block.sums_step), block.columns,
                  static_cast<int32_t*>(operands.output) + at + (row * pitch_));
    }
  } else if (epilogue.dtype == DataType::kFloat32) {
    const auto& [residual, activation, function] = epilogue.floats;
    float* out = static_cast<float*>(operands.output) + at;
    DequantizeSums(block, residual == nullptr ? nullptr : residual + at,
                   activation, out);
    if (function != nullptr) {
      function->Apply(out, {pitch_}, block.rows, block.columns);
    }
  } else if (epilogue.table == nullptr && epilogue.residual == nullptr) {
    Requantize(block, epilogue.range,
               static_cast<uint8_t*>(operands.output) + at);
  } else {
    // Dense copies let the later steps take the block in one run.
    // NOLINTNEXTLINE(*-member-init): they are written first.
    std::array<std::array<uint8_t, kTaskRows * kTaskColumns>, 2> dense;
    auto& [own, other] = dense;
    SumBlock packed = block;
    packed.pitch = block.columns;
    const int64_t count = block.rows * block.columns;
    Requantize(packed, epilogue.range, own.data());
    if (epilogue.table != nullptr) {
      LookUpBytes(epilogue.table, own.data(), own.data(), count);
    }
    if (epilogue.residual != nullptr) {
      CopyMatrix(1, block.rows, block.columns,
                 static_cast<const uint8_t*>(epilogue.residual) + at,
                 {pitch_, 1}, other.data(), block.columns);
      CombineBytes(*epilogue.add_residual, own.data(), other.data(), own.data(),
                   count);
    }
    CopyMatrix(1, block.rows, block.columns, own.data(), {block.columns, 1},
               static_cast<uint8_t*>(operands.output) + at, pitch_);
  }
}

void IntegerConvolution::Run(const CPUDeviceContext& cpu, const void* input,
                             int zero_point, const IntegerEpilogue& epilogue,
                             void* scratch, void* output) const {
  if (rows_ == 0 || outputs_ == 0) return;
  // The micro-kernels see unsigned bytes, with their zero point still in them.
  const uint32_t zero = zero_point + (input_.is_signed ? 128 : 0);
  const int64_t padded = PaddedColumns(outputs_);
  auto* initial = static_cast<int32_t*>(scratch);
  auto* scales = reinterpret_cast<float*>(initial + padded);
  float* biases = scales + padded;
  auto* tiles = reinterpret_cast<std::byte*>(biases + padded);
  auto* copy =
      reinterpret_cast<uint8_t*>(tiles + (cpu.threads() * TileBytes()));
  std::memset(scratch, 0, 3 * padded * sizeof(float));
  for (int64_t c = 0; c < outputs_; ++c) {
    const uint32_t bias =
        epilogue.integer_biases.empty() ? 0 : epilogue.integer_biases[c];
    initial[c] = static_cast<int32_t>(bias - (zero * weights_->sums()[c]));
  }
  if (epilogue.scales.size() == 1) {
    std::fill_n(scales, outputs_, epilogue.scales[0]);
  } else {
    std::ranges::copy(epilogue.scales, scales);
  }
  std::ranges::copy(epilogue.biases, biases);

  const auto* bytes = static_cast<const uint8_t*>(input);
  if (copies_input_) {
    CopyInput(cpu, bytes, static_cast<uint8_t>(zero), copy);
    bytes = copy;
  }
  const Operands operands = {
      initial,  scales, epilogue.biases.empty() ? nullptr : biases,
      epilogue, output, AreSmall(epilogue.scales)};
  if (weights_->is_winograd()) return RunWinograd(cpu, operands, bytes, tiles);
  RunDirectly(cpu, operands, bytes);
}

}  // namespace oarlock::kernels
