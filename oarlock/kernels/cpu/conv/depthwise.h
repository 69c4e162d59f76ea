#ifndef OARLOCK_KERNELS_CPU_CONV_DEPTHWISE_H_
#define OARLOCK_KERNELS_CPU_CONV_DEPTHWISE_H_

// Depthwise convolutions with small filters, channels-last. Each input is
// loaded once per line of the filter, for all the outputs that it is part of.

#include <array>
#include <cstdint>

#include "oarlock/kernels/activation.h"
#include "oarlock/kernels/cpu/gemm/micro_kernels.h"
#include "oarlock/kernels/window.h"

namespace oarlock::kernels {

// One line of the output.
struct DepthwiseLine {
  static constexpr int kMostLines = 7;

  // Whether the filter is 3 or 5 wide and moves by 1 or 2.
  static bool Suits(const Windows& windows);

  // The input under each line of the filter; null where that is padding.
  std::array<const float*, kMostLines> lines;
  Window across;
  // One column per channel, and one row per tap. Its stride is the input
  // pixels' too.
  Panel<float> filter;
  Activation activation;
  float* output;
  // The distance between output pixels, in elements.
  int64_t pitch;
};

void Convolve(const DepthwiseLine& line);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_DEPTHWISE_H_
