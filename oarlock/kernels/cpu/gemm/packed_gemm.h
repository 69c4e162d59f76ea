#ifndef OARLOCK_KERNELS_CPU_GEMM_PACKED_GEMM_H_
#define OARLOCK_KERNELS_CPU_GEMM_PACKED_GEMM_H_

#include <array>
#include <cstdint>
#include <vector>

#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/kernels/cpu/gemm/micro_kernels.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

// A box of output rows, such as images x height x width, with the same taps.
// Offsets and steps are in elements.
struct RowRegion {
  int64_t input_offset = 0;
  int64_t weights_offset = 0;
  int64_t output_offset = 0;
  std::array<int64_t, 3> counts = {1, 1, 1};
  std::array<int64_t, 3> input_steps = {};
  std::array<int64_t, 3> output_steps = {};
  Taps taps = {};
};

// The GEMM driver for matmuls and all direct convolutions. It feeds regions to
// the micro-kernels, a block of rows at a time, on all threads.
class PackedGemm {
 public:
  PackedGemm(const PanelLayout& layout, bool is_depthwise)
      : layout_(layout), is_depthwise_(is_depthwise) {}

  void Add(RowRegion region);

  // float64 runs in plain loops, and takes no epilogue.
  template <typename T>
  void Run(const CPUDeviceContext& cpu, const T* input, const T* packed_weights,
           T* output, const Epilogue& epilogue = {}) const;

 private:
  template <typename T>
  class Worker;

  PanelLayout layout_;
  bool is_depthwise_;
  std::vector<RowRegion> regions_;
  // The index of each region's first block, and then the number of blocks.
  std::vector<int64_t> first_blocks_ = {0};
  int64_t rows_ = 0;
  double multiplications_ = 0;
};

// A GEMM of evenly spaced rows by packed weights, on the calling thread.
void MultiplyRows(const PanelLayout& layout, const float* packed_weights,
                  const Rows& rows, const float* input, float* output,
                  const Epilogue& epilogue = {});

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_PACKED_GEMM_H_
