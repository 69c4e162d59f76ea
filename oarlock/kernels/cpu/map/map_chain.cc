#include "oarlock/kernels/cpu/map/map_chain.h"

#include <algorithm>
#include <utility>

#include "oarlock/kernels/cpu/map/register_chain.h"
#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/platform/system/processor.h"

namespace oarlock::kernels {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kMostTileBytes = 4096;
constexpr int64_t kScratchBytes = 64 << 10;
// A tile is sized so that all results that can be live at once fit, as doubles.
constexpr int64_t kFunctionTile =
    kScratchBytes / (MapChain::kMostSteps / 2) / sizeof(double);

using Values =
    std::array<const void*, MapChain::kMostInputs + MapChain::kMostSteps>;

// Runs a step on one tile, and notes where its result is.
void RunStep(const ChainStep& step, int64_t count, void* result, Values* values,
             size_t index) {
  const auto& [x, y, z] = step.inputs;
  step.run(step.functor, {(*values)[x], (*values)[y], (*values)[z]}, result,
           count);
  (*values)[index] = result;
}

// One thread's part in a run.
class Pass {  // NOLINT(*-member-init): the arrays are written first.
 public:
  Pass(std::span<const ChainStep> steps, std::span<const ChainOperand> operands,
       const MatrixTiles& tiles, int64_t tile_bytes)
      : steps_(steps),
        inputs_(operands.first(operands.size() - 1)),
        output_(operands.back()),
        tiles_(tiles),
        tile_bytes_(tile_bytes) {
    std::fill_n(copies_.begin(), inputs_.size(), Copy{});
    if (steps.size() == 1 || output_.space.rank > 1) return;
    share_ = CeilDiv(tiles[0].columns, std::ssize(steps));
    for (const ChainOperand& operand : operands) {
      if (operand.space.strides[0][0] == 1) {
        streams_[stream_count_++] = &operand;
      }
    }
  }

  void Run(int64_t index) {
    const MatrixTiles::Tile tile = tiles_[index];
    const int64_t count = tile.rows * tile.columns;
    std::byte* target = const_cast<std::byte*>(Start(output_, tile));
    for (size_t i = 0; i < inputs_.size(); ++i) values_[i] = Dense(i, tile);

    for (size_t i = 0; i + 1 < steps_.size(); ++i) {
      RunStep(steps_[i], count, Result(steps_[i]), &values_,
              inputs_.size() + i);
      FetchAhead(tile, i);
    }
    FetchAhead(tile, steps_.size() - 1);
    // The last step's loop may be unable to overwrite its own input.
    const ChainStep& last = steps_.back();
    const bool is_direct = IsDense(output_, tile) &&
                           std::ranges::none_of(last.inputs, [&](int id) {
                             return values_[id] == target;
                           });
    RunStep(last, count, is_direct ? target : Result(last), &values_,
            inputs_.size() + steps_.size() - 1);
    if (is_direct) return;
    const bool is_one_run = IsDense(output_, tile);
    CopyMatrix(output_.element_size, is_one_run ? 1 : tile.rows,
               is_one_run ? count : tile.columns, Result(last),
               {tile.columns, 1}, target, StridesOf(output_.space).row);
  }

 private:
  // Records what an input's tile holds, so that a broadcast is copied only
  // once.
  struct Copy {
    const void* from;
    int64_t rows;
    int64_t columns;
  };

  static const std::byte* Start(const ChainOperand& operand,
                                const MatrixTiles::Tile& tile) {
    return static_cast<const std::byte*>(operand.data) +
           (operand.space.Offsets(tile.first)[0] * operand.element_size);
  }

  static bool IsDense(const ChainOperand& operand,
                      const MatrixTiles::Tile& tile) {
    const MatrixStrides strides = StridesOf(operand.space);
    return strides.column == 1 &&
           (tile.rows == 1 || strides.row == tile.columns);
  }

  std::byte* Result(const ChainStep& step) {
    return &scratch_[(inputs_.size() + step.tile) * tile_bytes_];
  }

  const void* Dense(size_t index, const MatrixTiles::Tile& tile) {
    const ChainOperand& input = inputs_[index];
    const void* from = Start(input, tile);
    if (IsDense(input, tile)) return from;
    std::byte* dense = &scratch_[index * tile_bytes_];
    Copy& copy = copies_[index];
    if (from != copy.from || tile.columns != copy.columns ||
        tile.rows > copy.rows) {
      CopyMatrix(input.element_size, tile.rows, tile.columns, from,
                 StridesOf(input.space), dense, tile.columns);
      copy = {from, tile.rows, tile.columns};
    }
    return dense;
  }

  // Prefetches the next tile, since memory would be idle while the steps work
  // in the cache. GCC drops a call that only prefetches, so it must be inlined.
  [[gnu::always_inline]] void FetchAhead(const MatrixTiles::Tile& tile,
                                         size_t step) const {
    const int64_t first = tile.first + tile.columns + (step * share_);
    if (first + share_ > output_.space.count) return;
    for (const ChainOperand* stream :
         std::span(streams_).first(stream_count_)) {
      const int64_t size = stream->element_size;
      const auto* next =
          static_cast<const std::byte*>(stream->data) + (first * size);
      for (int64_t at = 0; at < share_ * size; at += kCacheLine) {
        __builtin_prefetch(next + at);
      }
    }
  }

  std::span<const ChainStep> steps_;
  std::span<const ChainOperand> inputs_;
  const ChainOperand& output_;
  const MatrixTiles& tiles_;
  int64_t tile_bytes_;
  // The operands that are read or written in order, and how many elements of
  // their next tile each step fetches.
  std::array<const ChainOperand*, MapChain::kMostInputs + 1> streams_;
  size_t stream_count_ = 0;
  int64_t share_ = 0;
  Values values_;
  std::array<Copy, MapChain::kMostInputs> copies_;
  alignas(kCacheLine) std::array<std::byte, kScratchBytes> scratch_;
};

void RunChain(const CPUDeviceContext& cpu, std::span<const ChainStep> steps,
              int result_tiles, std::span<const ChainOperand> operands) {
  const StridedSpace& space = operands.back().space;
  if (space.count == 0) return;
  int widest = 1;
  for (const ChainOperand& operand : operands) {
    widest = std::max(widest, operand.element_size);
  }
  for (const ChainStep& step : steps) {
    widest = std::max(widest, step.element_size);
  }
  const int64_t tile_bytes = std::min(
      kMostTileBytes, std::min(Caches().first, kScratchBytes) /
                          (std::ssize(operands) + result_tiles) / 256 * 256);
  // Tiles span whole rows or part of one.
  const MatrixTiles tiles(space, tile_bytes / widest, tile_bytes / widest);
  cpu.ParallelFor(tiles.count(), tiles.cost() * std::ssize(steps),
                  [&](int64_t begin, int64_t end) {
                    Pass pass(steps, operands, tiles, tile_bytes);
                    for (int64_t i = begin; i < end; ++i) pass.Run(i);
                  });
}

}  // namespace

MapChain::MapChain(int inputs, std::vector<ChainStep> steps)
    : steps_(std::move(steps)) {
  // For each tile, the last step that reads what it holds.
  std::vector<int> busy_until;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    int last_reader = i;
    for (int later = i + 1; later < std::ssize(steps_); ++later) {
      if (std::ranges::count(steps_[later].inputs, inputs + i) > 0) {
        last_reader = later;
      }
    }
    const auto free =
        std::ranges::find_if(busy_until, [&](int step) { return step < i; });
    steps_[i].tile = static_cast<int>(free - busy_until.begin());
    busy_until.resize(std::max<size_t>(busy_until.size(), steps_[i].tile + 1));
    busy_until[steps_[i].tile] = last_reader;
  }
  tiles_ = static_cast<int>(busy_until.size());
}

std::vector<StridedSpace> MapChain::SpacesOf(const DDim& dims,
                                             const Strides& dense,
                                             std::vector<Strides> strides) {
  StridedSpace space = {.operand_count = 1, .count = dims.numel()};
  space.rank = internal::MergeAxes(dims, dense, strides, &space.sizes);
  // The output's last axis must be dense, even if that makes it one element.
  if (strides.back()[space.rank - 1] != 1) {
    for (Strides& operand : strides) operand[space.rank] = 1;
    space.sizes[space.rank++] = 1;
  }
  std::vector<StridedSpace> spaces(strides.size(), space);
  for (size_t i = 0; i < spaces.size(); ++i) spaces[i].strides[0] = strides[i];
  return spaces;
}

void MapChain::Run(const CPUDeviceContext& cpu,
                   std::span<const ChainOperand> operands) const {
  RunChain(cpu, steps_, tiles_, operands);
}

void MapChain::Bind(const void* element, size_t size) {
  CopyMatrix(size, 1, kFunctionTile, element, {0, 0},
             constants_.emplace_back(kFunctionTile).data(), 0);
}

void MapChain::Apply(float* data, RowStarts starts, int64_t rows,
                     int64_t columns) const {
  // NOLINTBEGIN(*-member-init): they are written first.
  alignas(kCacheLine) std::array<std::byte, kScratchBytes> scratch;
  alignas(kCacheLine) std::array<float, kFunctionTile> arguments;
  Values values;
  // NOLINTEND(*-member-init)
  values[0] = arguments.data();
  for (size_t i = 0; i < constants_.size(); ++i) {
    values[i + 1] = constants_[i].data();
  }
  if (starts.list == nullptr && starts.step == columns) {
    columns *= std::exchange(rows, 1);
  }
  // Shorter rows are worth gathering into one.
  constexpr int64_t kLongRow = 64;
  if (steps_.size() == 1 && steps_[0].run == RunRegisterChain &&
      columns >= kLongRow) {
    for (int64_t row = 0; row < rows; ++row) {
      float* line = data + starts[row];
      RunRegisterChain(steps_[0].functor, {line, line, line}, line, columns);
    }
    return;
  }
  const int64_t most =
      tiles_ <= kMostSteps / 2 ? kFunctionTile : kFunctionTile / 2;
  const int64_t band = std::max<int64_t>(most / columns, 1);
  for (int64_t row = 0; row < rows; row += band) {
    const int64_t height = std::min(band, rows - row);
    for (int64_t column = 0; column < columns; column += most) {
      const int64_t width = std::min(most, columns - column);
      for (int64_t r = 0; r < height; ++r) {
        std::copy_n(data + starts[row + r] + column, width,
                    &arguments[r * width]);
      }
      size_t index = constants_.size();
      for (const ChainStep& step : steps_) {
        RunStep(step, height * width,
                &scratch[step.tile * most * sizeof(double)], &values, ++index);
      }
      const auto* results = static_cast<const float*>(values[index]);
      for (int64_t r = 0; r < height; ++r) {
        std::copy_n(results + (r * width), width,
                    data + starts[row + r] + column);
      }
    }
  }
}

void Map(const CPUDeviceContext& cpu, const StridedSpace& space, MapLoop loop,
         const void* functor, const MapInputs& in, void* out) {
  std::array<ChainOperand, kMaxOperands + 1> operands{};
  ChainStep step = {loop.run, functor, {}, loop.out_size};
  StridedSpace one = {.rank = space.rank,
                      .operand_count = 1,
                      .count = space.count,
                      .sizes = space.sizes};
  const int count = space.operand_count;
  for (int i = 0; i < count; ++i) {
    one.strides[0] = space.strides[i];
    operands[i] = {one, loop.in_size, in[i]};
    step.inputs[i] = i;
  }
  one.strides[0] = RowMajorStrides(
      DDim(space.sizes.begin(), space.sizes.begin() + space.rank));
  operands[count] = {one, loop.out_size, out};
  RunChain(cpu, {&step, 1}, 1, std::span(operands).first(count + 1));
}

}  // namespace oarlock::kernels
