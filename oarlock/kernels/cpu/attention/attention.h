#ifndef OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_

// softmax(scale * Q K' + mask) V in float32, a few rows of scores at a time.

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

  // Counts elements, not bytes.
  int64_t scratch_size() const {
    return cpu_->threads() * thread_scratch_size_;
  }
  void Run(const Operands& operands, float* scratch) const;

 private:
  void Pack(const Operands& operands, int64_t head,
            float* thread_scratch) const;
  void Attend(const Operands& operands, int64_t head, int64_t first,
              float* thread_scratch) const;

  const CPUDeviceContext* cpu_;
  Shape shape_;
  PanelLayout key_layout_;
  PanelLayout value_layout_;
  // Each thread's scratch holds one head's packed keys and values, a block of
  // scores, and a row of the mask.
  int64_t block_;
  int64_t score_pitch_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t thread_scratch_size_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
