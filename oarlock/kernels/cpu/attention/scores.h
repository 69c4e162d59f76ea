// What the attention kernels do to a row of scores.

#ifndef OARLOCK_KERNELS_CPU_ATTENTION_SCORES_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_SCORES_H_

#include <cstdint>

#include "oarlock/kernels/attention_shape.h"
#include "oarlock/kernels/cpu/attention/score_block.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"

namespace oarlock::kernels {

inline int64_t StartOf(const AttentionShape::Matrices& matrices, int64_t head,
                       int64_t row = 0) {
  return matrices.heads.Offsets(head)[0] + (row * matrices.strides.row);
}

// The mask and the condition of one head.
class ScoreRows {
 public:
  ScoreRows(const AttentionShape& shape, const AttentionOperands& operands,
            int64_t head);

  // Turns the products of `query` with `count` keys from `first` on into
  // probabilities among those keys.
  SoftmaxTotals Normalize(int64_t query, int64_t first, int64_t count,
                          float* line) const;
  // The same for the queries from `query` on. See NormalizeBlock().
  float Normalize(int64_t query, ScoreBlock block) const;

  // Whether the condition gives each of those keys a score of `most` or less.
  bool ConditionHides(int64_t query, int64_t first, int64_t count,
                      float most) const;
  // Whether the mask adds `most` or less to each, and nothing replaces that.
  bool MaskHides(int64_t query, int64_t first, int64_t count, float most) const;

 private:
  // Whether a softmax can apply the scale and the mask as it goes.
  bool is_plain() const {
    return condition_ == nullptr &&
           (mask_ == nullptr || shape_.mask.strides.column == 1);
  }
  // Applies those and the condition, where it cannot.
  void Mask(int64_t query, int64_t first, int64_t count, float* line) const;

  const AttentionShape& shape_;
  const float* mask_;
  const bool* condition_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_SCORES_H_
