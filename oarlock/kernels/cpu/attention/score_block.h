#ifndef OARLOCK_KERNELS_CPU_ATTENTION_SCORE_BLOCK_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_SCORE_BLOCK_H_

#include <cstdint>

namespace oarlock::kernels {

// Rows of scores, each with room for a whole number of vectors.
struct ScoreBlock {
  float* scores;
  int64_t pitch;
  int64_t rows;
  int64_t keys;
  float scale = 1;
  // Null, or an addend for each score.
  const float* mask = nullptr;
  int64_t mask_pitch = 0;
  // Whether a probability below 3e-33 of the row's greatest may become 0, which
  // spares the next product its denormals.
  bool drops_tiny = false;
};

// Makes each row softmax(scale * row + mask). Returns the least of the rows'
// greatest scores.
float NormalizeBlock(const ScoreBlock& block);

// Whether all lie within `bound` of 0, and so none is NaN.
bool AreWithin(float bound, const float* x, int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_SCORE_BLOCK_H_
