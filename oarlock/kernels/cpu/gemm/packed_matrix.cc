#include "oarlock/kernels/cpu/packed_matrix.h"

#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/platform/errors.h"

namespace oarlock::kernels {

PackedMatrix::PackedMatrix(const float* weights, int64_t depth, int64_t columns,
                           bool is_transposed, const float* biases)
    : depth_(depth), columns_(columns) {
  OARLOCK_ENFORCE(
      depth >= 0 && columns >= 0,
      errors::InvalidArgument("a matrix cannot be %d by %d", depth, columns));
  const MatrixStack stack = {1, depth, columns, is_transposed};
  packed_ = CPUDeviceContext().Allocate(PackedSize(stack) * sizeof(float));
  Pack(stack, weights, biases, static_cast<float*>(packed_.get()));
}

void PackedMatrix::Multiply(const CPUDeviceContext& cpu, const float* x,
                            int64_t rows, float* out) const {
  if (rows == 0 || columns_ == 0) return;
  const Matmul matmul = {
      {1, rows, depth_, false}, {1, depth_, columns_, false}, {.rank = 1}, 1};
  PlanGemm(matmul).Run(cpu, x, static_cast<const float*>(packed_.get()), out);
}

void PackedMatrix::Multiply(const float* x, int64_t rows, float* out) const {
  Multiply(CPUDeviceContext(/*threads=*/1), x, rows, out);
}

}  // namespace oarlock::kernels
