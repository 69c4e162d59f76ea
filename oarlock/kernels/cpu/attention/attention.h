#ifndef OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_

// softmax(scale * Q K' + mask) V in float32, a few rows of scores at a time.

#include <array>
#include <cstdint>

#include "oarlock/kernels/attention_shape.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class Attention {
 public:
  using Shape = AttentionShape;
  using Operands = AttentionOperands;

  Attention(const CPUDeviceContext& cpu, const Shape& shape);

  // In elements.
  int64_t scratch_size() const { return cpu_->threads() * seat_size_; }
  void Run(const Operands& operands, float* scratch) const;

 private:
  void Pack(const Operands& operands, int64_t head, float* seat) const;
  void Attend(const Operands& operands, int64_t head, int64_t first,
              float* seat) const;

  const CPUDeviceContext* cpu_;
  Shape shape_;
  PanelLayout key_layout_;
  PanelLayout value_layout_;
  // A seat has one head's packed keys and values, a block of scores, and a row
  // of the mask.
  int64_t block_;
  int64_t score_pitch_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t seat_size_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
