#ifndef OARLOCK_KERNELS_CPU_ATTENTION_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_H_

// softmax(scale * Q K' + mask) V in float32, a few rows of scores at a time.

#include <array>
#include <cstdint>

#include "oarlock/kernels/cpu/packed_weights.h"
#include "oarlock/kernels/strided_space.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class Attention {
 public:
  // A matrix for each head, anywhere in a tensor.
  struct Matrices {
    // Its one operand gives where each starts.
    StridedSpace heads;
    MatrixStrides strides;
  };

  struct Shape {
    int64_t queries;
    int64_t keys;
    int64_t key_size;
    int64_t value_size;
    // [queries, key_size], [key_size, keys], [keys, value_size],
    // [queries, keys] twice, and [queries, value_size]. The first and the last
    // have dense rows.
    Matrices q;
    Matrices k;
    Matrices v;
    Matrices mask;
    Matrices condition;
    Matrices out;
    float scale;
    // A score whose condition is not `keeps_where` becomes `otherwise`.
    bool keeps_where;
    float otherwise;
    // Whether a row of probabilities that is NaN counts as zeros.
    bool drops_nan;
  };

  struct Operands {
    const float* q;
    const float* k;
    const float* v;
    // These two may be null.
    const float* mask;
    const bool* condition;
    float* out;
  };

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

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_H_
