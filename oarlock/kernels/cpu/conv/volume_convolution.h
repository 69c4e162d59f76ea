// 3-D convolutions, as one 2-D convolution for each slice of the output: the
// input slices under the filter count as further channels.

#ifndef OARLOCK_KERNELS_CPU_CONV_VOLUME_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_CONV_VOLUME_CONVOLUTION_H_

#include <array>
#include <cstdint>

#include "oarlock/kernels/cpu/conv/convolution.h"

namespace oarlock::kernels {

template <typename T>
class VolumeConvolution {
 public:
  // `filter` is as for Convolution, with a depth. Tensors are row-major.
  VolumeConvolution(const DDim& filter, int64_t groups, bool is_transposed,
                    bool channels_last, const std::array<Window, 3>& windows);

  // Counts elements, not bytes.
  int64_t scratch_size() const;
  // `biases` may be null.
  void Run(const CPUDeviceContext& cpu, int64_t volumes, const T* input,
           const T* filter, const T* biases, T* scratch, T* output) const;

 private:
  void Pack(const T* filter, const T* biases, T* spare, T* packed) const;
  // The input slice under a tap, or -1.
  int64_t SliceUnder(int64_t output, int64_t tap) const;
  void GatherSlab(const T* volume, int64_t output, T* slab) const;

  Window depth_;
  bool is_transposed_;
  bool channels_last_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t input_pixels_;
  int64_t output_pixels_;
  DDim flat_filter_;
  Convolution<T> flat_;
  PackedGemm gemm_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_VOLUME_CONVOLUTION_H_
