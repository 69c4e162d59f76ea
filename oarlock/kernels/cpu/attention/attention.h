#ifndef OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_

// softmax(scale * Q K' + mask) V in float32, a few rows of scores at a time.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "oarlock/kernels/attention_shape.h"
#include "oarlock/kernels/cpu/attention/scores.h"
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
  // Whose keys and values a thread has packed.
  struct Packed {
    int64_t group = -1;
    bool has_moderate_values = false;
    std::optional<bool> is_moderate = {};
  };

  int64_t KeysIn(int64_t panels) const {
    return std::min(key_layout_.FirstColumn(panels), shape_.keys);
  }
  // How many panels of keys there are before those that all `rows` hide.
  int64_t ShownPanels(const ScoreRows& masks, int64_t first,
                      int64_t rows) const;
  // Computes the probabilities of those keys. Returns false if a row needs the
  // others too.
  bool Weigh(const ScoreRows& masks, const float* q, int64_t first,
             int64_t rows, int64_t panels, bool drops_tiny,
             float* thread_scratch) const;
  void Pack(const Operands& operands, int64_t head,
            float* thread_scratch) const;
  void Attend(const Operands& operands, int64_t head, int64_t first,
              Packed* packed, float* thread_scratch) const;

  const CPUDeviceContext* cpu_;
  Shape shape_;
  PanelLayout key_layout_;
  PanelLayout value_layout_;
  // Each thread's scratch holds one head's packed keys and values, and a block
  // of scores.
  int64_t block_;
  int64_t score_pitch_;
  int64_t values_at_;
  int64_t scores_at_;
  int64_t thread_scratch_size_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_ATTENTION_H_
