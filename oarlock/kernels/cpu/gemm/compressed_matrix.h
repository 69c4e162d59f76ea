#ifndef OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_MATRIX_H_
#define OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_MATRIX_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "oarlock/kernels/cpu/gemm/compressed_panels.h"
#include "oarlock/kernels/cpu/gemm/epilogue.h"
#include "oarlock/kernels/cpu/gemm/packed_weights.h"
#include "oarlock/platform/device_context.h"
#include "oarlock/platform/system/aligned_vector.h"

namespace oarlock::kernels {

// The 16-bit format that holds every one of `weights` exactly, if one does.
std::optional<WeightFormat> HalfFormatOf(std::span<const float> weights);

// Quantised weights as ONNX Runtime's MatMulNBits has them.
struct BlockWeights {
  int64_t depth;
  int64_t columns;
  int bits;
  int64_t block_size;
  // [columns, blocks, block_size * bits / 8], the first code in the low bits.
  const uint8_t* codes;
  // [columns, blocks]. The zero points may be null.
  const float* scales;
  const float* zeros;
  // Whether the other factor may be rounded to int8, in runs with a scale each.
  bool may_round_input = false;
};

// The right factor of a float32 matmul, kept in 16 bits or fewer. A few rows
// are multiplied as the weights are decoded. For more, a panel at a time is
// expanded into the cache, for the usual micro-kernels.
class CompressedMatrix {
 public:
  CompressedMatrix(const float* weights, MatrixStrides strides, int64_t depth,
                   int64_t columns, WeightFormat half);
  explicit CompressedMatrix(const BlockWeights& weights);

  // In floats. `rounded_rows` is the number of rows, if they may be rounded.
  static int64_t ScratchSize(const CPUDeviceContext& cpu, int64_t depth,
                             int64_t rounded_rows = 0);

  // The input and the output are dense. `biases` may be null.
  void Multiply(const CPUDeviceContext& cpu, const float* input, int64_t rows,
                const float* biases, const Epilogue& epilogue, float* scratch,
                float* output) const;

 private:
  struct Operands;

  CompressedPanel PanelAt(int64_t index) const;
  void MultiplyPanelRows(const Operands& operands, int64_t index, int64_t row,
                         int64_t end, float* scratch) const;

  PanelLayout layout_;
  // All but its data and stride hold for every panel.
  CompressedPanel form_;
  // How many words of `data_` there are for each column.
  int64_t words_per_column_;
  bool rounds_input_ = false;
  AlignedVector<uint32_t> data_;
};

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_COMPRESSED_MATRIX_H_
