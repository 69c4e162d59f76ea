#ifndef OARLOCK_KERNELS_CUDA_TILED_CONVOLUTION_H_
#define OARLOCK_KERNELS_CUDA_TILED_CONVOLUTION_H_

// A dense float32 convolution as an implicit GEMM, for layers too small to fill
// a GPU with cuDNN's tiles. A row is an output pixel, a column is an output
// channel, and the depth is the taps times the input channels.
//
// A block computes one tile of rows by columns. If there are too few tiles, the
// depth is split into parts, whose sums a second launch adds up in order.

#include <cmath>
#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/cuda/launch.h"

namespace oarlock::cuda {

// Turns whole sums into outputs. `bias` and `residual` may be null.
struct SumWriter {
  OARLOCK_HOST_DEVICE void Write(int index, int column, float sum) const {
    if (bias != nullptr) sum += bias[column];
    if (residual != nullptr) sum += residual[index];
    out[index] = kernels::Activate(activation, sum);
  }

  const float* bias;
  const float* residual;
  kernels::Activation activation;
  float* out;
};

// Everything is counted in int, which is several times as quick to divide.
struct TiledConvolution {
  static constexpr int kTileRows = 64;
  // The depth that a block loads and multiplies at a time.
  static constexpr int kSlice = 32;

  struct Axis {
    int input;
    int output;
    int size;
    int stride;
    int dilation;
    int pad;
  };

  Axis down;
  Axis across;
  int channels;
  int rows;
  int columns;
  int depth;
  int column_tiles;
  int parts;
  // A multiple of kSlice.
  int part_depth;

  const float* in;
  // One row of `depth` for each column.
  const float* filter;
  // With more than one part: [parts, rows, columns].
  float* partial_sums;
  SumWriter writer;
};

// A tile has 16 * kAcross columns, and each thread sums 4 rows of kAcross.
// Loads take kWidth channels at a time.
template <int kAcross, int kWidth>
struct ConvolveTile : TiledConvolution {
  static constexpr int kSide = 16;
  static constexpr int kDown = kTileRows / kSide;
  static constexpr int kTileColumns = kSide * kAcross;
  // A thread loads four neighbours of the depth, in every 32nd line.
  using Quad = Pack<float, 4>;
  static constexpr int kQuads = kSlice / 4;
  static constexpr int kLines = kSide * kSide / kQuads;
  static constexpr int kRowLoads = kTileRows / kLines;
  static constexpr int kColumnLoads = (kTileColumns + kLines - 1) / kLines;

  // Two slices: one is multiplied while the next is stored. With one more Quad
  // in each line, neighbouring threads read different banks.
  struct Shared {
    Quad pixels[2][kTileRows][kQuads + 1];
    Quad weights[2][kColumnLoads * kLines][kQuads + 1];
  };

  // Where a row's window starts.
  struct Corner {
    int image_line;
    int y;
    int x;
  };
  struct Registers {
    Corner corners[kRowLoads];
    float sums[kDown][kAcross];
  };

  struct Tile {
    int row;
    int column;
    int part;
  };

  template <typename Block>
  OARLOCK_HOST_DEVICE void operator()(Block& block, Shared& shared,
                                      int index) const {
    const int place = index / parts;
    const Tile tile = {place / column_tiles * kTileRows,
                       place % column_tiles * kTileColumns, index % parts};
    const int first = tile.part * part_depth;
    const int end = first + part_depth < depth ? first + part_depth : depth;

    block.InStep([&](int thread, Registers& own) {
      for (int i = 0; i < kRowLoads; ++i) {
        own.corners[i] = CornerOf(tile.row + (i * kLines) + (thread / kQuads));
      }
      for (auto& line : own.sums) {
        for (float& sum : line) sum = 0;
      }
      Store(Load(tile, thread, own, first), thread, 0, shared);
    });
    for (int k = first, side = 0; k < end; k += kSlice, side = 1 - side) {
      block.InStep([&](int thread, Registers& own) {
        // The next slice is loaded while this one is multiplied.
        const bool has_next = k + kSlice < end;
        Loaded next = {};
        if (has_next) next = Load(tile, thread, own, k + kSlice);
        Multiply(shared, side, thread, own);
        if (has_next) Store(next, thread, 1 - side, shared);
      });
    }
    block.InStep([&](int thread, Registers& own) { Write(tile, thread, own); });
  }

 private:
  struct Loaded {
    Quad pixels[kRowLoads];
    Quad weights[kColumnLoads];
  };

  // Rows past the last repeat it, and are not written.
  OARLOCK_HOST_DEVICE Corner CornerOf(int row) const {
    const int pixel = row < rows ? row : rows - 1;
    const int line = pixel / across.output;
    return {line / down.output * down.input,
            (line % down.output * down.stride) - down.pad,
            (pixel % across.output * across.stride) - across.pad};
  }

  // Zeros stand for padding, and for what is past the depth or the columns.
  OARLOCK_HOST_DEVICE Loaded Load(const Tile& tile, int thread,
                                  const Registers& own, int slice) const {
    Loaded loaded = {};
    for (int lane = 0; lane < 4; lane += kWidth) {
      const int k = slice + (thread % kQuads * 4) + lane;
      if (k >= depth) continue;
      const auto load = [lane](const float* from, Quad& to) {
        const auto pack = Pack<float, kWidth>::Load(from);
        for (int i = 0; i < kWidth; ++i) to.at[lane + i] = pack.at[i];
      };
      const int tap = k / channels;
      for (int i = 0; i < kRowLoads; ++i) {
        const Corner& corner = own.corners[i];
        const int y = corner.y + (tap / across.size * down.dilation);
        const int x = corner.x + (tap % across.size * across.dilation);
        if (y < 0 || y >= down.input || x < 0 || x >= across.input) continue;
        const int pixel = ((corner.image_line + y) * across.input) + x;
        const int offset = (pixel * channels) + (k % channels);
        load(in + offset, loaded.pixels[i]);
      }
      for (int i = 0; i < kColumnLoads; ++i) {
        const int line = (i * kLines) + (thread / kQuads);
        if (line >= kTileColumns || tile.column + line >= columns) continue;
        const int offset = ((tile.column + line) * depth) + k;
        load(filter + offset, loaded.weights[i]);
      }
    }
    return loaded;
  }

  OARLOCK_HOST_DEVICE static void Store(const Loaded& loaded, int thread,
                                        int side, Shared& shared) {
    const int line = thread / kQuads;
    const int quad = thread % kQuads;
    for (int i = 0; i < kRowLoads; ++i) {
      shared.pixels[side][(i * kLines) + line][quad] = loaded.pixels[i];
    }
    for (int i = 0; i < kColumnLoads; ++i) {
      shared.weights[side][(i * kLines) + line][quad] = loaded.weights[i];
    }
  }

  OARLOCK_HOST_DEVICE static void Multiply(const Shared& shared, int side,
                                           int thread, Registers& own) {
    OARLOCK_GPU_UNROLLED for (int quad = 0; quad < kQuads; ++quad) {
      Quad weights[kAcross];
      for (int j = 0; j < kAcross; ++j) {
        weights[j] = shared.weights[side][(j * kSide) + (thread % kSide)][quad];
      }
      OARLOCK_GPU_UNROLLED for (int i = 0; i < kDown; ++i) {
        const Quad pixel =
            shared.pixels[side][(i * kSide) + (thread / kSide)][quad];
        for (int lane = 0; lane < 4; ++lane) {
          for (int j = 0; j < kAcross; ++j) {
            float& sum = own.sums[i][j];
            sum = std::fma(pixel.at[lane], weights[j].at[lane], sum);
          }
        }
      }
    }
  }

  OARLOCK_HOST_DEVICE void Write(const Tile& tile, int thread,
                                 const Registers& own) const {
    OARLOCK_GPU_UNROLLED for (int i = 0; i < kDown; ++i) {
      OARLOCK_GPU_UNROLLED for (int j = 0; j < kAcross; ++j) {
        const int row = tile.row + (i * kSide) + (thread / kSide);
        const int column = tile.column + (j * kSide) + (thread % kSide);
        if (row >= rows || column >= columns) continue;
        const int index = (row * columns) + column;
        if (parts == 1) {
          writer.Write(index, column, own.sums[i][j]);
        } else {
          partial_sums[(tile.part * rows * columns) + index] = own.sums[i][j];
        }
      }
    }
  }
};

// The second launch. An index is an element of the output.
struct SumParts : TiledConvolution {
  OARLOCK_HOST_DEVICE void operator()(int64_t element) const {
    const auto index = static_cast<int>(element);
    float sum = 0;
    for (int part = 0; part < parts; ++part) {
      sum += partial_sums[(part * rows * columns) + index];
    }
    writer.Write(index, index % columns, sum);
  }
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_TILED_CONVOLUTION_H_
