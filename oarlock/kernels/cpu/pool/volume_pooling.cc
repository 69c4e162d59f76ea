#include "oarlock/kernels/cpu/pool/volume_pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oarlock/platform/cancellation.h"

namespace oarlock::kernels {
namespace {

using Kind = VolumePooling::Kind;

int64_t Offset(const VolumePooling::Steps& steps, int64_t z, int64_t y,
               int64_t x) {
  return (z * steps[2]) + (y * steps[3]) + (x * steps[4]);
}

using Cells = std::array<PoolingCell, 3>;

// Calls `visit(value, z, y, x)`.
template <typename T, typename Visit>
void ForEachTap(const VolumePooling& pooling, const T* volume,
                const Cells& cells, const Visit& visit) {
  const auto& [deep, down, across] = cells;
  for (int64_t z = deep.first; z < deep.end; z += deep.step) {
    for (int64_t y = down.first; y < down.end; y += down.step) {
      for (int64_t x = across.first; x < across.end; x += across.step) {
        visit(volume[Offset(pooling.input_steps, z, y, x)], z, y, x);
      }
    }
  }
}

template <typename T>
T FindMax(const VolumePooling& pooling, const T* volume, const Cells& cells,
          int64_t* place) {
  T greatest = std::numeric_limits<T>::lowest();
  ForEachTap(pooling, volume, cells,
             [&](T value, int64_t z, int64_t y, int64_t x) {
               if (*place >= 0 && (value <= greatest || std::isnan(greatest))) {
                 return;
               }
               greatest = value;
               *place = Offset(pooling.index_steps, z, y, x);
             });
  return greatest;
}

template <typename T>
T PoolCell(const VolumePooling& pooling, const T* volume, const Cells& cells) {
  double sum = 0;
  if (pooling.kind == Kind::kMean) {
    ForEachTap(pooling, volume, cells,
               [&](T value, auto... /*place*/) { sum += value; });
    return static_cast<T>(
        sum / (cells[0].divisor * cells[1].divisor * cells[2].divisor));
  }
  if (pooling.kind == Kind::kNorm) {
    ForEachTap(pooling, volume, cells, [&](T value, auto... /*place*/) {
      sum += std::pow(value, pooling.exponent);
    });
    return static_cast<T>(std::pow(sum, 1 / pooling.exponent));
  }
  // A branch-free loop serves every window but an empty or non-finite one.
  T greatest = -std::numeric_limits<T>::infinity();
  ForEachTap(pooling, volume, cells, [&](T value, auto... /*place*/) {
    greatest = std::max(greatest, value);
    sum += value;
  });
  int64_t place = -1;
  return std::isfinite(sum + greatest)
             ? greatest
             : FindMax(pooling, volume, cells, &place);
}

}  // namespace

template <typename T>
void PoolVolumes(const CPUDeviceContext& cpu, const VolumePooling& pooling,
                 const T* input, T* output, int32_t* indices) {
  const int64_t height = pooling.windows[1].output;
  const int64_t width = pooling.windows[2].output;
  const int64_t lines = pooling.windows[0].output * height;
  const auto pool_plane = [&](int64_t plane) {
    const auto start = [&](const VolumePooling::Steps& steps) {
      return (plane / pooling.channels * steps[0]) +
             (plane % pooling.channels * steps[1]);
    };
    const T* volume = input + start(pooling.input_steps);
    for (int64_t line = 0; line < lines; ++line) {
      ThrowIfCancelled();
      const int64_t z = line / height;
      const int64_t y = line % height;
      Cells cells = {pooling.CellOf(0, z), pooling.CellOf(1, y)};
      const int64_t first =
          start(pooling.output_steps) + Offset(pooling.output_steps, z, y, 0);
      for (int64_t x = 0; x < width; ++x) {
        cells[2] = pooling.CellOf(2, x);
        const int64_t at = first + (x * pooling.output_steps[4]);
        if (indices == nullptr) {
          output[at] = PoolCell(pooling, volume, cells);
          continue;
        }
        int64_t place = -1;
        output[at] = FindMax(pooling, volume, cells, &place);
        indices[at] = static_cast<int32_t>(
            place < 0 ? -1 : start(pooling.index_steps) + place);
      }
    }
  };
  cpu.ParallelFor(pooling.volumes * pooling.channels, 16 * lines * width,
                  [&](int64_t begin, int64_t end) {
                    for (int64_t plane = begin; plane < end; ++plane) {
                      pool_plane(plane);
                    }
                  });
}

template <typename T>
void ApplyPoolingMap(const CPUDeviceContext& cpu, const VolumePooling& pooling,
                     const T* input, bool is_backward, const T* from, T* to) {
  VolumePooling by_offsets = pooling;
  by_offsets.index_steps = pooling.input_steps;
  const VolumePooling::Steps& steps = pooling.input_steps;
  const auto pass = [&](const Cells& cells, int64_t plane, int64_t pooled) {
    const auto link = [&](int64_t offset, T weight) {
      if (is_backward) {
        to[plane + offset] += weight * from[pooled];
      } else {
        to[pooled] += weight * from[plane + offset];
      }
    };
    if (pooling.kind == Kind::kMax) {
      int64_t place = -1;
      FindMax(by_offsets, input + plane, cells, &place);
      if (place >= 0) link(place, 1);
      return;
    }
    const auto share = static_cast<T>(
        1 / (cells[0].divisor * cells[1].divisor * cells[2].divisor));
    ForEachTap(pooling, input + plane, cells,
               [&](T /*value*/, int64_t z, int64_t y, int64_t x) {
                 link(Offset(steps, z, y, x), share);
               });
  };
  const int64_t height = pooling.windows[1].output;
  const int64_t width = pooling.windows[2].output;
  const int64_t size = (is_backward ? steps : pooling.output_steps)[0];
  cpu.ParallelFor(
      pooling.volumes, 4 * steps[0], [&](int64_t begin, int64_t end) {
        std::fill(to + (begin * size), to + (end * size), 0);
        for (int64_t volume = begin; volume < end; ++volume) {
          for (int64_t i = 0; i < pooling.windows[0].output * height * width;
               ++i) {
            const int64_t z = i / width / height;
            const int64_t y = i / width % height;
            const Cells cells = {pooling.CellOf(0, z), pooling.CellOf(1, y),
                                 pooling.CellOf(2, i % width)};
            const int64_t first = (volume * pooling.output_steps[0]) +
                                  Offset(pooling.output_steps, z, y, i % width);
            for (int64_t c = 0; c < pooling.channels; ++c) {
              pass(cells, (volume * steps[0]) + (c * steps[1]),
                   first + (c * pooling.output_steps[1]));
            }
          }
        }
      });
}

template void ApplyPoolingMap(const CPUDeviceContext&, const VolumePooling&,
                              const float*, bool, const float*, float*);
template void ApplyPoolingMap(const CPUDeviceContext&, const VolumePooling&,
                              const double*, bool, const double*, double*);
template void PoolVolumes(const CPUDeviceContext&, const VolumePooling&,
                          const float*, float*, int32_t*);
template void PoolVolumes(const CPUDeviceContext&, const VolumePooling&,
                          const double*, double*, int32_t*);

}  // namespace oarlock::kernels
