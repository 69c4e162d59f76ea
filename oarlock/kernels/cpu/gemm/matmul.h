// Batched matmuls, with dense row-major results.

#ifndef OARLOCK_KERNELS_CPU_GEMM_MATMUL_H_
#define OARLOCK_KERNELS_CPU_GEMM_MATMUL_H_

#include <cstdint>

#include "oarlock/kernels/cpu/gemm/packed_gemm.h"
#include "oarlock/kernels/matmul.h"

namespace oarlock::kernels {

inline MatrixStrides StridesOf(const MatrixStack& stack) {
  return stack.is_transposed ? MatrixStrides{1, stack.rows}
                             : MatrixStrides{stack.columns, 1};
}

// The float32 matmul needs `b` packed and `a` untransposed. Sizes count floats.
int64_t PackedSize(const MatrixStack& b);
// `biases`, one per column, may be null.
void Pack(const MatrixStack& b, const float* data, const float* biases,
          float* packed);
void Untranspose(const CPUDeviceContext& cpu, const MatrixStack& a,
                 const float* data, float* out);
// The plan does not apply `alpha`; the caller's epilogue must.
PackedGemm PlanGemm(const Matmul& matmul);

void MultiplyDoubles(const CPUDeviceContext& cpu, const Matmul& matmul,
                     const double* a, const double* b, double* out);
// For int32_t and int64_t. Sums wrap around, and `alpha` must be 1.
template <typename T>
void MultiplyIntegers(const CPUDeviceContext& cpu, const Matmul& matmul,
                      const T* a, const T* b, T* out);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_GEMM_MATMUL_H_
