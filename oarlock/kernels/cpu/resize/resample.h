// Resizing images directly, and resampling a dense tensor along any of its
// axes, one axis after another.

#ifndef OARLOCK_KERNELS_CPU_RESIZE_RESAMPLE_H_
#define OARLOCK_KERNELS_CPU_RESIZE_RESAMPLE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "oarlock/platform/ddim.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// Where one output line or column comes from: `fraction` of the way from input
// `low` to input `high`.
struct Sample {
  int64_t low;
  int64_t high;
  double fraction;
};

// Of images of [planes, height, width, depth]: channels count among the planes
// when they come first, and are the depth when they come last.
struct Resizing {
  int64_t planes;
  int64_t height;
  int64_t width;
  int64_t depth;
  std::vector<Sample> lines;
  std::vector<Sample> columns;
  // The distance between output pixels, in elements.
  int64_t pitch = depth;
};

// Both take float and double. The nearest form reads each sample's `low`.
template <typename T>
void ResizeNearest(const CPUDeviceContext& cpu, const Resizing& resizing,
                   const T* input, T* output);
template <typename T>
void ResizeBilinear(const CPUDeviceContext& cpu, const Resizing& resizing,
                    const T* input, T* output);

// Keys' cubic convolution kernel, which is 0 from a distance of 2 on.
double CubicWeight(double distance, double a);

// How the inputs around a position are weighed.
struct ResamplingFilter {
  bool is_cubic = false;
  double cubic_a = -0.75;
  // A width above 1 antialiases an image that shrinks by that factor.
  double width = 1;
  // Whether taps beyond the ends are dropped. If not, the ends repeat.
  bool excludes_outside = false;
};

// The weighted inputs that make each output along one axis.
class AxisTaps {
 public:
  struct Tap {
    int64_t source;
    double weight;
  };

  AxisTaps(int axis, int64_t inputs) : axis_(axis), inputs_(inputs) {}

  // Each adds an output. Sources are clamped to the axis.
  void AddCopy(double source);
  void AddFiltered(double position, const ResamplingFilter& filter);
  // Adds an output without taps, which gets the fill value.
  void AddOutside() { ends_.push_back(taps_.size()); }

  int axis() const { return axis_; }
  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return std::ssize(ends_) - 1; }
  std::span<const Tap> operator[](int64_t output) const {
    return {taps_.data() + ends_[output], taps_.data() + ends_[output + 1]};
  }
  bool IsIdentity() const;
  // Returns the map from outputs back to inputs, for the gradient.
  AxisTaps Transposed() const;

 private:
  int axis_;
  int64_t inputs_;
  std::vector<Tap> taps_;
  std::vector<size_t> ends_ = {0};
};

class Resampler {
 public:
  // `dims` are the input's, and none is 0. With `channels_last`, axis 1 is
  // innermost in memory.
  Resampler(const DDim& dims, bool channels_last,
            const std::vector<AxisTaps>& axes, double fill);

  // Counts elements, not bytes.
  int64_t scratch_size() const { return 2 * largest_between_; }
  // For float and double.
  template <typename T>
  void Run(const CPUDeviceContext& cpu, const T* input, T* scratch,
           T* output) const;

 private:
  // Along the middle axis of [outer, size, inner].
  struct Pass {
    int64_t outer;
    int64_t inner;
    AxisTaps taps;
  };

  int64_t count_;
  double fill_;
  int64_t largest_between_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_RESIZE_RESAMPLE_H_
