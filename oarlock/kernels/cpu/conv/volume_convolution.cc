#include "oarlock/kernels/cpu/conv/volume_convolution.h"

#include <algorithm>

#include "oarlock/kernels/cpu/movement/copy.h"

namespace oarlock::kernels {

template <typename T>
VolumeConvolution<T>::VolumeConvolution(const DDim& filter, int64_t groups,
                                        bool is_transposed, bool channels_last,
                                        const std::array<Window, 3>& windows)
    : depth_(windows[0]),
      is_transposed_(is_transposed),
      channels_last_(channels_last),
      inputs_(is_transposed ? int64_t{filter[0]} : filter[1] * groups),
      outputs_(is_transposed ? filter[1] * groups : int64_t{filter[0]}),
      input_pixels_(windows[1].input * windows[2].input),
      output_pixels_(windows[1].output * windows[2].output),
      flat_filter_({filter[0] * (is_transposed ? depth_.size : 1),
                    filter[1] * (is_transposed ? 1 : depth_.size), filter[3],
                    filter[4]}),
      flat_(flat_filter_, groups, is_transposed),
      gemm_(flat_.Plan(1, {windows[1], windows[2]})) {}

// Scratch holds the packed filter, followed first by the rearranged filter, and
// later by a slab of inputs and one slice of the result.
template <typename T>
int64_t VolumeConvolution<T>::scratch_size() const {
  const int64_t slab = DDim{input_pixels_, inputs_, depth_.size}.numel();
  return flat_.packed_size() +
         std::max<int64_t>(flat_filter_.numel(),
                           slab + (output_pixels_ * outputs_));
}

template <typename T>
void VolumeConvolution<T>::Pack(const T* filter, const T* biases, T* spare,
                                T* packed) const {
  if (is_transposed_) {
    // Moves the filter's depth axis next to its input channels.
    const int64_t columns = flat_filter_[1];
    const int64_t taps = flat_filter_[2] * flat_filter_[3];
    for (int64_t i = 0; i < flat_filter_[0] * columns; ++i) {
      const int64_t row = i / columns;
      const int64_t pair = (row / depth_.size * columns) + (i % columns);
      std::copy_n(
          filter + (((pair * depth_.size) + (row % depth_.size)) * taps), taps,
          spare + (i * taps));
    }
    filter = spare;
  }
  flat_.Pack(filter, RowMajorStrides(flat_filter_), biases, packed);
}

template <typename T>
int64_t VolumeConvolution<T>::SliceUnder(int64_t output, int64_t tap) const {
  int64_t slice = 0;
  if (is_transposed_) {
    const int64_t upsampled =
        output + depth_.pad_before - (tap * depth_.dilation);
    if (upsampled % depth_.stride != 0) return -1;
    slice = upsampled / depth_.stride;
  } else {
    slice =
        (output * depth_.stride) - depth_.pad_before + (tap * depth_.dilation);
  }
  return slice >= 0 && slice < depth_.input ? slice : -1;
}

// A slab is [pixels, input channels, taps].
template <typename T>
void VolumeConvolution<T>::GatherSlab(const T* volume, int64_t output,
                                      T* slab) const {
  const int64_t pixel_stride = channels_last_ ? inputs_ : 1;
  const int64_t channel_stride =
      channels_last_ ? 1 : depth_.input * input_pixels_;
  for (int64_t tap = 0; tap < depth_.size; ++tap) {
    const int64_t slice = SliceUnder(output, tap);
    for (int64_t pixel = 0; pixel < input_pixels_; ++pixel) {
      const int64_t first = ((slice * input_pixels_) + pixel) * pixel_stride;
      T* to = slab + (pixel * inputs_ * depth_.size) + tap;
      for (int64_t c = 0; c < inputs_; ++c) {
        to[c * depth_.size] =
            slice < 0 ? 0 : volume[first + (c * channel_stride)];
      }
    }
  }
}

template <typename T>
void VolumeConvolution<T>::Run(const CPUDeviceContext& cpu, int64_t volumes,
                               const T* input, const T* filter, const T* biases,
                               T* scratch, T* output) const {
  T* slab = scratch + flat_.packed_size();
  T* result = slab + (input_pixels_ * inputs_ * depth_.size);
  Pack(filter, biases, slab, scratch);
  for (int64_t n = 0; n < volumes; ++n) {
    T* out = output + (n * outputs_ * depth_.output * output_pixels_);
    for (int64_t slice = 0; slice < depth_.output; ++slice) {
      GatherSlab(input + (n * inputs_ * depth_.input * input_pixels_), slice,
                 slab);
      if (channels_last_) {
        gemm_.Run(cpu, slab, scratch,
                  out + (slice * output_pixels_ * outputs_));
      } else {
        gemm_.Run(cpu, slab, scratch, result);
        CopyMatrix(sizeof(T), outputs_, output_pixels_, result, {1, outputs_},
                   out + (slice * output_pixels_),
                   depth_.output * output_pixels_);
      }
    }
  }
}

template class VolumeConvolution<float>;
template class VolumeConvolution<double>;

}  // namespace oarlock::kernels
