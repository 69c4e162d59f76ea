#ifndef OARLOCK_KERNELS_WINDOW_H_
#define OARLOCK_KERNELS_WINDOW_H_

#include <array>
#include <cstdint>

namespace oarlock::kernels {

// How a convolution or a pooling slides along one axis of an image.
struct Window {
  // How many inputs the window spans, with its dilation.
  constexpr int64_t extent() const { return (dilation * (size - 1)) + 1; }
  // Whether padding both ends by `pad_before` would give the same outputs.
  bool IsSymmetric() const {
    const int64_t slack = input + (2 * pad_before) - extent();
    return pad_before >= 0 && slack >= 0 && (slack / stride) + 1 == output;
  }

  int64_t input = 0;
  int64_t output = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

// Height, then width.
using Windows = std::array<Window, 2>;

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_WINDOW_H_
