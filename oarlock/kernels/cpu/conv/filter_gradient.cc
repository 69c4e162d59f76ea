#include "oarlock/kernels/cpu/conv/filter_gradient.h"

#include <algorithm>
#include <type_traits>

#include "oarlock/kernels/cpu/movement/matrix_tiles.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"

namespace oarlock::kernels {
namespace {

// A band of this many pixels' gradients fits in the L1 cache for any panel.
constexpr int64_t kBandPixels = 96;
constexpr int64_t kWidestPanel = 64;

}  // namespace

template <typename T>
FilterGradient<T>::FilterGradient(const Geometry& geometry) : of_(geometry) {
  const auto& [deep, down, across] = of_.windows;
  int64_t step = of_.groups * of_.inputs;
  padded_steps_[1] = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const Window& window = of_.windows[axis];
    padded_dims_[axis] =
        (std::max<int64_t>(window.output - 1, 0) * window.stride) +
        window.extent();
    padded_steps_[2 + axis] = step;
    step = DDim{step, padded_dims_[axis]}.numel();
  }
  padded_steps_[0] = step;
  for (int64_t tap = 0; tap < deep.size * down.size * across.size; ++tap) {
    const int64_t first =
        (tap / across.size / down.size * deep.dilation * padded_steps_[2]) +
        (tap / across.size % down.size * down.dilation * padded_steps_[3]) +
        (tap % across.size * across.dilation * padded_steps_[4]);
    for (int64_t c = 0; c < of_.inputs; ++c) rows_.push_back(first + c);
  }
  band_columns_ = std::clamp<int64_t>(across.output, 1, kBandPixels);
  band_lines_ = kBandPixels / band_columns_;
  bands_ = of_.images * deep.output * CeilDiv(down.output, band_lines_) *
           CeilDiv(across.output, band_columns_);
  // Each share needs its own sums, so a large filter gets fewer shares.
  constexpr int64_t kMostShares = 16;
  constexpr int64_t kMostSums = 1 << 18;
  shares_ = std::clamp<int64_t>(std::min(kMostSums / sums_size(), bands_), 1,
                                kMostShares);
}

template <typename T>
void FilterGradient<T>::Run(const CPUDeviceContext& cpu, const T* input,
                            const T* grad, T* scratch, T* filter) const {
  T* sums = scratch + padded_size();
  Pad(cpu, input, scratch);
  std::fill_n(sums, shares_ * sums_size(), 0);
  const bool is_depthwise =
      of_.groups > 1 && of_.inputs == 1 && of_.outputs == 1;
  if (std::is_same_v<T, float> && !is_depthwise) {
    SumByPanels(cpu, scratch, grad, sums);
  } else {
    SumByPixels(cpu, scratch, grad, sums);
  }
  SumShares(cpu, sums, filter);
}

template <typename T>
void FilterGradient<T>::Pad(const CPUDeviceContext& cpu, const T* input,
                            T* padded) const {
  const Steps& steps = of_.input_steps;
  const int64_t channels = padded_steps_[4];
  const int64_t before =
      std::clamp<int64_t>(of_.windows[2].pad_before, 0, padded_dims_[2]);
  // A negative padding crops the input.
  const int64_t cut = std::max<int64_t>(-of_.windows[2].pad_before, 0);
  const int64_t count =
      std::min(of_.windows[2].input - cut, padded_dims_[2] - before);
  const int64_t lines = padded_dims_[0] * padded_dims_[1];
  cpu.ParallelFor(
      of_.images * lines, padded_steps_[3], [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          const int64_t z =
              (line % lines / padded_dims_[1]) - of_.windows[0].pad_before;
          const int64_t y =
              (line % padded_dims_[1]) - of_.windows[1].pad_before;
          T* to = padded + (line * padded_steps_[3]);
          std::fill_n(to, padded_steps_[3], 0);
          if (z < 0 || z >= of_.windows[0].input || y < 0 ||
              y >= of_.windows[1].input) {
            continue;
          }
          const T* from = input + (line / lines * steps[0]) + (z * steps[2]) +
                          (y * steps[3]) + (cut * steps[4]);
          to += before * channels;
          if (steps[4] == channels && (steps[1] == 1 || channels == 1)) {
            std::copy_n(from, count * channels, to);
          } else if (count > 0) {
            CopyMatrix(sizeof(T), count, channels, from, {steps[4], steps[1]},
                       to, channels);
          }
        }
      });
}

template <typename T>
template <typename Visitor>
void FilterGradient<T>::ForEachBand(int64_t share, const T* padded,
                                    const T* grad, const Visitor& visit) const {
  const auto& [deep, down, across] = of_.windows;
  const int64_t bands_across = CeilDiv(across.output, band_columns_);
  const int64_t bands_down = CeilDiv(down.output, band_lines_);
  for (int64_t band = bands_ * share / shares_;
       band < bands_ * (share + 1) / shares_; ++band) {
    const int64_t x = band % bands_across * band_columns_;
    const int64_t y = band / bands_across % bands_down * band_lines_;
    const int64_t z = band / bands_across / bands_down % deep.output;
    const int64_t image = band / bands_across / bands_down / deep.output;
    const Steps& in = padded_steps_;
    const Steps& out = of_.grad_steps;
    visit(Band{
        padded + (image * in[0]) + (z * deep.stride * in[2]) +
            (y * down.stride * in[3]) + (x * across.stride * in[4]),
        grad + (image * out[0]) + (z * out[2]) + (y * out[3]) + (x * out[4]),
        std::min(band_lines_, down.output - y),
        std::min(band_columns_, across.output - x)});
  }
}

// Reuses the GEMM micro-kernel, with gradients as weights and pixels as taps.
template <typename T>
void FilterGradient<T>::SumByPanels(const CPUDeviceContext& cpu,
                                    const T* padded, const T* grad,
                                    T* sums) const {
  if constexpr (std::is_same_v<T, float>) {
    constexpr int64_t kRowsAtOnce = 12 * TileShape::kRows;
    const PanelLayout layout =
        PanelLayout::ForVectors(1, of_.outputs, /*run=*/1);
    const int64_t blocks = CeilDiv(std::ssize(rows_), kRowsAtOnce);
    const Steps& steps = of_.grad_steps;
    const auto run_task = [&](int64_t task) {
      const int64_t row = task % blocks * kRowsAtOnce;
      const int64_t panel = task / blocks % layout.panels();
      const int64_t group = task / blocks / layout.panels() % of_.groups;
      const int64_t share = task / blocks / layout.panels() / of_.groups;
      const int64_t first = layout.FirstColumn(panel);
      const int64_t stride = layout.FirstColumn(panel + 1) - first;
      const int64_t columns = std::min(stride, of_.outputs - first);
      const int64_t channel = (group * of_.outputs) + first;
      float* out = sums + (share * sums_size()) + (row * pitch()) + channel;
      alignas(DeviceContext::kAlignment)
          std::array<float, kBandPixels * kWidestPanel>
              packed{};
      ForEachBand(share, padded, grad, [&](const Band& band) {
        for (int64_t line = 0; line < band.lines; ++line) {
          CopyMatrix(sizeof(float), band.columns, columns,
                     band.grad + (line * steps[3]) + (channel * steps[1]),
                     {steps[4], steps[1]},
                     &packed[line * band.columns * stride], stride);
        }
        MultiplyPanel(
            {.rows = {std::min(kRowsAtOnce, std::ssize(rows_) - row),
                      {.list = &rows_[row]},
                      {pitch()}},
             .input = band.input + (group * of_.inputs),
             .taps = {.counts = {band.lines, band.columns},
                      .input_steps = {of_.windows[1].stride * padded_steps_[3],
                                      of_.windows[2].stride * padded_steps_[4]},
                      .weight_steps = {band.columns, 1},
                      .length = 1},
             .panel = {nullptr, packed.data(), columns, stride},
             .output = out,
             .residual = out});
      });
    };
    cpu.ParallelFor(shares_ * of_.groups * layout.panels() * blocks,
                    bands_ / shares_ * kBandPixels *
                        std::min(kRowsAtOnce, std::ssize(rows_)),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t task = begin; task < end; ++task) {
                        run_task(task);
                      }
                    });
  }
}

template <typename T>
void FilterGradient<T>::SumByPixels(const CPUDeviceContext& cpu,
                                    const T* padded, const T* grad,
                                    T* sums) const {
  cpu.ParallelFor(
      shares_, bands_ / shares_ * sums_size(), [&](int64_t begin, int64_t end) {
        for (int64_t share = begin; share < end; ++share) {
          ForEachBand(share, padded, grad, [&](const Band& band) {
            for (int64_t y = 0; y < band.lines; ++y) {
              for (int64_t x = 0; x < band.columns; ++x) {
                AddPixel(band.input +
                             (y * of_.windows[1].stride * padded_steps_[3]) +
                             (x * of_.windows[2].stride * padded_steps_[4]),
                         band.grad + (y * of_.grad_steps[3]) +
                             (x * of_.grad_steps[4]),
                         sums + (share * sums_size()));
              }
            }
          });
        }
      });
}

template <typename T>
void FilterGradient<T>::AddPixel(const T* input, const T* grad, T* sums) const {
  const int64_t step = of_.grad_steps[1];
  for (const int64_t row : rows_) {
    // Only float32 depthwise convolutions reach this function.
    if constexpr (std::is_same_v<T, float>) {
      if (step == 1) {
        VectorMulAdd(input + row, grad, sums, sums, pitch());
        sums += pitch();
        continue;
      }
    }
    for (int64_t c = 0; c < pitch(); ++c) {
      *sums++ += input[row + (c / of_.outputs * of_.inputs)] * grad[c * step];
    }
  }
}

template <typename T>
void FilterGradient<T>::SumShares(const CPUDeviceContext& cpu, const T* sums,
                                  T* filter) const {
  const Steps& steps = of_.filter_steps;
  const int64_t height = of_.windows[1].size;
  const int64_t width = of_.windows[2].size;
  cpu.ParallelFor(
      std::ssize(rows_), shares_ * pitch(), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const int64_t tap = row / of_.inputs;
          T* to = filter + (row % of_.inputs * steps[1]) +
                  (tap / width / height * steps[2]) +
                  (tap / width % height * steps[3]) + (tap % width * steps[4]);
          for (int64_t c = 0; c < pitch(); ++c) {
            T total = 0;
            for (int64_t share = 0; share < shares_; ++share) {
              total += sums[(share * sums_size()) + (row * pitch()) + c];
            }
            to[c * steps[0]] = total;
          }
        }
      });
}

template class FilterGradient<float>;
template class FilterGradient<double>;

}  // namespace oarlock::kernels
