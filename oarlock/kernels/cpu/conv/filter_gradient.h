#ifndef OARLOCK_KERNELS_CPU_CONV_FILTER_GRADIENT_H_
#define OARLOCK_KERNELS_CPU_CONV_FILTER_GRADIENT_H_

// The gradient of a convolution's filter: for each tap, the input under it
// times the output's gradient, summed over all pixels.
//
// The pixels are split into shares that are summed separately. The split does
// not depend on the number of threads, so neither does the result.

#include <array>
#include <cstdint>
#include <vector>

#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

template <typename T>
class FilterGradient {
 public:
  // Along the batch, the channels, depth, height and width. For the filter, the
  // first two are along its outputs and its inputs.
  using Steps = std::array<int64_t, 5>;

  struct Geometry {
    int64_t images;
    int64_t groups;
    // Channels in each group.
    int64_t inputs;
    int64_t outputs;
    std::array<Window, 3> windows;
    Steps input_steps;
    Steps grad_steps;
    Steps filter_steps;
  };

  explicit FilterGradient(const Geometry& geometry);

  // Counts elements, not bytes.
  int64_t scratch_size() const {
    return padded_size() + (shares_ * sums_size());
  }
  void Run(const CPUDeviceContext& cpu, const T* input, const T* grad,
           T* scratch, T* filter) const;

 private:
  // Some lines of one slice of one image, or part of one line.
  struct Band {
    const T* input;
    const T* grad;
    int64_t lines;
    int64_t columns;
  };

  int64_t padded_size() const { return of_.images * padded_steps_[0]; }
  int64_t pitch() const { return of_.groups * of_.outputs; }
  int64_t sums_size() const { return std::ssize(rows_) * pitch(); }

  void Pad(const CPUDeviceContext& cpu, const T* input, T* padded) const;
  template <typename Visitor>
  void ForEachBand(int64_t share, const T* padded, const T* grad,
                   const Visitor& visit) const;
  void SumByPanels(const CPUDeviceContext& cpu, const T* padded, const T* grad,
                   T* sums) const;
  void SumByPixels(const CPUDeviceContext& cpu, const T* padded, const T* grad,
                   T* sums) const;
  void AddPixel(const T* input, const T* grad, T* sums) const;
  void SumShares(const CPUDeviceContext& cpu, const T* sums, T* filter) const;

  Geometry of_;
  // The size of the padded, channels-last copy of the input.
  std::array<int64_t, 3> padded_dims_;
  Steps padded_steps_;
  // For each tap of each input channel, its offset in the padded copy.
  std::vector<int64_t> rows_;
  int64_t band_columns_;
  int64_t band_lines_;
  int64_t bands_;
  int64_t shares_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_FILTER_GRADIENT_H_
