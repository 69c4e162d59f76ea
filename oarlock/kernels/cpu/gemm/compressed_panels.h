// The innermost loops of matmuls whose weights are halves or quantised blocks.

#ifndef OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_PANELS_H_
#define OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_PANELS_H_

#include <cstdint>

namespace oarlock::kernels {

enum class WeightFormat : uint8_t { kFloat16, kBFloat16, kBlocks };

// Some columns of a matrix of weights that is kept in few bits.
//
// Halves lie row by row, as the floats of a Panel do. For kBlocks, each block
// of rows has a row of float scales, perhaps one of float zero points, and then
// rows of 32-bit words, each with the next few codes of one column. A code q
// stands for (q - zero) * scale.
struct CompressedPanel {
  WeightFormat format;
  const uint32_t* data;
  int64_t depth;
  // A whole number of vectors, and no more than a panel has.
  int64_t stride;
  // For kBlocks: 2, 4 or 8 bits, and a multiple of 16 rows.
  int bits = 0;
  int64_t block_size = 0;
  // If not, every zero point is half the codes' range.
  bool has_zeros = false;
};

// Writes the weights of a Panel.
void ExpandPanel(const CompressedPanel& panel, float* weights);
// Multiplies one row by it, without storing the weights. `sums` gets `stride`.
void MultiplyRowByPanel(const CompressedPanel& panel, const float* row,
                        float* sums);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_PANELS_H_
