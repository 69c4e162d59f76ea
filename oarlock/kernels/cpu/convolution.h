// Channels-last convolutions, plain and transposed, with any groups.
//
// The output is cut into regions in which the same taps fall on the image. So
// padding is neither stored nor multiplied, and no image is unfolded or copied.

#ifndef OARLOCK_KERNELS_CPU_CONVOLUTION_H_
#define OARLOCK_KERNELS_CPU_CONVOLUTION_H_

#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/cpu/packed_weights.h"
#include "oarlock/kernels/cpu/row_products.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/ddim.h"

namespace oarlock::kernels {

template <typename T>
class Convolution {
 public:
  // `filter` is [out, in / groups, height, width], or if `is_transposed`,
  // [in, out / groups, height, width].
  Convolution(const DDim& filter, int64_t groups, bool is_transposed);

  // In elements.
  int64_t packed_size() const { return matrices() * layout_.size(); }
  // `biases`, one per output channel, may be null.
  void Pack(const T* filter, const Strides& strides, const T* biases,
            T* packed) const;

  RowProducts Plan(int64_t images, const Windows& windows,
                   const Activation& activation) const;

 private:
  // Depthwise groups are the columns of one matrix.
  int64_t matrices() const { return is_depthwise_ ? 1 : groups_; }
  PanelLayout ChooseLayout() const;

  int64_t groups_;
  bool is_transposed_;
  // Channels in each group.
  int64_t inputs_;
  int64_t outputs_;
  int64_t height_;
  int64_t width_;
  bool is_depthwise_;
  PanelLayout layout_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONVOLUTION_H_
