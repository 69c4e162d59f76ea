// Attention for a few queries, as a decoder's step has. Packing would cost more
// than the products, so the keys and values are read once, where they lie, for
// all the heads that share them. Threads take chunks of keys, and the chunks'
// results are merged.

#ifndef OARLOCK_KERNELS_CPU_ATTENTION_DECODING_ATTENTION_H_
#define OARLOCK_KERNELS_CPU_ATTENTION_DECODING_ATTENTION_H_

#include <cstdint>

#include "oarlock/kernels/attention_shape.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

class DecodingAttention {
 public:
  static bool Suits(const AttentionShape& shape);

  DecodingAttention(const CPUDeviceContext& cpu, const AttentionShape& shape);

  // Counts elements, not bytes.
  int64_t scratch_size() const {
    return shape_.out.heads.count * shape_.queries * chunks_ * part_size_;
  }
  void Run(const AttentionOperands& operands, float* scratch) const;

 private:
  // A row is one query of one head. Takes a few rows of one group.
  void AttendToChunk(const AttentionOperands& operands, int64_t first_row,
                     int rows, int64_t chunk, float* parts) const;
  void Merge(const float* parts, float* out) const;

  const CPUDeviceContext* cpu_;
  AttentionShape shape_;
  int64_t chunks_;
  // Each row has a part for each chunk: its SoftmaxTotals, then its result.
  int64_t part_size_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_ATTENTION_DECODING_ATTENTION_H_
