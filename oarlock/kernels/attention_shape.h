#ifndef OARLOCK_KERNELS_ATTENTION_SHAPE_H_
#define OARLOCK_KERNELS_ATTENTION_SHAPE_H_

// The arguments that the CPU's and the GPU's attention kernels share.

#include <cstdint>

#include "oarlock/kernels/matrix.h"
#include "oarlock/kernels/strided_space.h"

namespace oarlock::kernels {

struct AttentionShape {
  // A matrix for each head, anywhere in a tensor.
  struct Matrices {
    // Operand 0 of this space gives the offset of each head's matrix.
    StridedSpace heads;
    MatrixStrides strides;
    // Where the operand starts in its tensor.
    int64_t first = 0;
  };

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
  // How many neighbouring heads have the same keys and values.
  int64_t group = 1;
};

struct AttentionOperands {
  const float* q;
  const float* k;
  const float* v;
  // The mask and the condition may be null.
  const float* mask;
  const bool* condition;
  float* out;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_ATTENTION_SHAPE_H_
