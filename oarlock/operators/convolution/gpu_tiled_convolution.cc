#include "oarlock/operators/convolution/gpu_tiled_convolution.h"

#include <algorithm>

#include "oarlock/kernels/cuda/tiled_convolution.h"

namespace oarlock {
namespace {

using cuda::TiledConvolution;

int TilesOver(int count, int size) { return (count + size - 1) / size; }

TiledConvolution::Axis AxisOf(const kernels::Window& window) {
  return {
      static_cast<int>(window.input),    static_cast<int>(window.output),
      static_cast<int>(window.size),     static_cast<int>(window.stride),
      static_cast<int>(window.dilation), static_cast<int>(window.pad_before)};
}

// Two blocks for each multiprocessor of a large GPU.
constexpr int kEnoughBlocks = 264;

// Splits the depth (split-K) until there are enough blocks to fill the GPU.
void SplitDepth(int tiles, TiledConvolution* plan) {
  constexpr int kLeastSlices = 2;
  // The second launch takes about as long as this many slices.
  constexpr int kSlicesPerLaunch = 3;
  const int slices = TilesOver(plan->depth, TiledConvolution::kSlice);
  int share = std::max(TilesOver(slices, std::max(kEnoughBlocks / tiles, 1)),
                       kLeastSlices);
  if (slices - share < kSlicesPerLaunch) share = slices;
  plan->parts = TilesOver(slices, share);
  plan->part_depth = share * TiledConvolution::kSlice;
}

// Chooses tiles that are not mostly empty, and narrower ones where there would
// be too few to keep the GPU busy. Returns their width.
int CutIntoTiles(TiledConvolution* plan) {
  constexpr int kFewTiles = 100;
  const int row_tiles = TilesOver(plan->rows, TiledConvolution::kTileRows);
  int width = plan->columns <= 16 ? 16 : 32;
  if (plan->columns > 32 &&
      row_tiles * TilesOver(plan->columns, 64) >= kFewTiles) {
    width = 64;
  }
  plan->column_tiles = TilesOver(plan->columns, width);
  SplitDepth(row_tiles * plan->column_tiles, plan);
  return width;
}

template <int kAcross>
void LaunchTiles(cuda::Gpu& gpu, int blocks, const TiledConvolution& plan) {
  if (plan.channels % 4 == 0) {
    cuda::ForEachTile(gpu, blocks, cuda::ConvolveTile<kAcross, 4>{plan});
  } else {
    cuda::ForEachTile(gpu, blocks, cuda::ConvolveTile<kAcross, 1>{plan});
  }
}

}  // namespace

bool GpuTiledConvolution::Suits(const cuda::Convolution& shape) {
  // Larger layers are left to cuDNN, whose larger tiles they can fill.
  constexpr double kMostMultiplications = 1e9;
  // Every index then fits an int, with room for a tile's overhang.
  constexpr int64_t kMostIndex = 1 << 30;
  const auto& [down, across] = shape.windows;
  const auto product = [](auto... sizes) {
    return (static_cast<double>(sizes) * ...);
  };
  const double inputs =
      product(shape.images, down.input, across.input, shape.in_channels);
  const double outputs =
      product(shape.images, down.output, across.output, shape.out_channels);
  const double depth = product(down.size, across.size, shape.in_channels);
  const double multiplications = outputs * depth;
  const auto fits = [](const kernels::Window& window) {
    return window.pad_before + window.input + window.pad_after < kMostIndex;
  };
  return shape.dtype == DataType::kFloat32 && shape.groups == 1 &&
         !shape.is_transposed && fits(down) && fits(across) &&
         std::max({inputs, outputs, product(depth, shape.out_channels)}) <
             kMostIndex &&
         multiplications > 0 && multiplications <= kMostMultiplications;
}

Launch GpuTiledConvolution::Prepare(const ExecutionContext& ctx,
                                    const cuda::Convolution& shape,
                                    GpuScratch* scratch) const {
  TiledConvolution plan = {};
  plan.down = AxisOf(shape.windows[0]);
  plan.across = AxisOf(shape.windows[1]);
  plan.channels = static_cast<int>(shape.in_channels);
  plan.rows =
      static_cast<int>(shape.images) * plan.down.output * plan.across.output;
  plan.columns = static_cast<int>(shape.out_channels);
  plan.depth = plan.down.size * plan.across.size * plan.channels;

  const int width = CutIntoTiles(&plan);
  const auto launch_tiles = width == 16   ? LaunchTiles<1>
                            : width == 32 ? LaunchTiles<2>
                                          : LaunchTiles<4>;
  const int blocks = TilesOver(plan.rows, TiledConvolution::kTileRows) *
                     plan.column_tiles * plan.parts;
  const int64_t outputs = int64_t{plan.rows} * plan.columns;
  const GpuView partial_sums = scratch->Take(
      DataType::kFloat32, plan.parts > 1 ? plan.parts * outputs : 0);

  return [=, *this, gpu = &GpuOf(ctx)]() mutable {
    const auto floats = [](const GpuView& view) {
      return static_cast<float*>(view.data());
    };
    plan.in = floats(input);
    plan.filter = floats(filter);
    plan.partial_sums = plan.parts > 1 ? floats(partial_sums) : nullptr;
    plan.writer = {bias != nullptr ? bias->data<float>() : nullptr,
                   residual ? floats(*residual) : nullptr, activation,
                   floats(out)};
    launch_tiles(*gpu, blocks, plan);
    if (plan.parts > 1) {
      cuda::ForEachIndex(*gpu, outputs, cuda::SumParts{plan});
    }
  };
}

}  // namespace oarlock
