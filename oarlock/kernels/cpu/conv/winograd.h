#ifndef OARLOCK_KERNELS_CPU_CONV_WINOGRAD_H_
#define OARLOCK_KERNELS_CPU_CONV_WINOGRAD_H_

// Dense 3x3 convolutions by Winograd's F(4x4, 3x3), channels-last.
//
// It reads the direct convolution's packed weights, and transforms them in
// every run. Transformed weights are four times as large, so keeping them would
// cost memory, and loading them would take longer than the transform does. A
// tile that the guard does not allow is summed directly.

#include <cstdint>

#include "oarlock/kernels/cpu/conv/winograd_guard.h"
#include "oarlock/kernels/cpu/conv/winograd_transforms.h"
#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/kernels/window.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class Winograd {
 public:
  // Whether it supports that convolution, and should beat the direct method.
  static bool IsFaster(const CPUDeviceContext& cpu, const PanelLayout& layout,
                       int64_t images, const Windows& windows);

  // Output pixels are `pitch` apart. `guard` must outlive this.
  Winograd(const CPUDeviceContext& cpu, const WinogradGuard& guard,
           const PanelLayout& layout, int64_t images, const Windows& windows,
           int64_t pitch);

  // Counts elements, not bytes.
  int64_t scratch_size() const {
    return shared_size_ + (cpu_->threads() * thread_scratch_size_);
  }

  void Run(const float* input, const float* packed_weights,
           const Epilogue& epilogue, float* scratch, float* output) const;

 private:
  struct Operands;

  // Transformed weights: `depth` rows of one panel, for each point.
  struct Weights {
    Panel<float> panel;
    int64_t step;
    int64_t first_row;
    int64_t depth;
  };

  void RunWithSharedWeights(const Operands& op) const;
  void RunWithSharedInputs(const Operands& op) const;

  TileOnImage InputTile(int64_t tile) const;
  TileOnImage OutputTile(int64_t tile) const;
  void TransformInputs(const float* input, int64_t first, int64_t count,
                       float* points) const;
  // The guard's verdict on a tile. The transformed inputs start at `points`.
  bool IsAllowed(const float* points, int64_t tile) const;
  bool IsAnyAllowed(const float* points, int64_t count) const;
  void Transform(const Panel<float>& panel, int64_t first_row, int64_t depth,
                 float* points, int64_t step) const;
  void Multiply(const float* inputs, int64_t tiles, const Weights& weights,
                float* sums, const Panel<float>* upcoming) const;
  void MultiplyFew(const Operands& op, int64_t index, float* sums) const;
  void WriteOutputs(const Operands& op, int64_t panel, int64_t first,
                    int64_t count, const float* points,
                    const float* sums) const;
  void SumDirectly(const Operands& op, int64_t panel, int64_t tile) const;

  const CPUDeviceContext* cpu_;
  const WinogradGuard* guard_;
  PanelLayout layout_;
  Windows windows_;
  int64_t pitch_;
  int64_t channels_;
  int64_t tiles_down_;
  int64_t tiles_across_;
  int64_t tiles_;

  // The strides of the transformed inputs, and of their sums for one panel. A
  // step leads to the next of the 36 points, and a pitch to the next tile. The
  // guard's verdict on a tile is stored after its transformed inputs.
  int64_t input_step_;
  int64_t input_pitch_;
  int64_t sum_step_;
  int64_t sum_pitch_;

  // If true, all transformed weights stay in the cache while blocks of tiles
  // pass. If not, the transformed inputs stay while chunks of weights pass.
  bool shares_weights_;
  bool has_few_tiles_ = false;
  int64_t block_;
  int64_t chunk_;
  int64_t shared_size_;
  int64_t thread_scratch_size_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_CONV_WINOGRAD_H_
