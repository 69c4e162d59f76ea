#ifndef OARLOCK_KERNELS_CUDA_MATMUL_H_
#define OARLOCK_KERNELS_CUDA_MATMUL_H_

#include <cstdint>

#include "oarlock/kernels/arithmetic.h"
#include "oarlock/kernels/cuda/gpu.h"
#include "oarlock/kernels/cuda/pack.h"

namespace oarlock::cuda {

// A plain matmul, for integers and whatever cuBLASLt rejects.
template <typename T>
struct MatmulElement {
  OARLOCK_HOST_DEVICE void operator()(int64_t index) const {
    const auto at = [](const void* data, int64_t offset) {
      return Widen(static_cast<const T*>(data)[offset]);
    };
    const Gemm& p = gemm;
    const int64_t column = index % p.columns;
    const int64_t row = index / p.columns % p.rows;
    const int64_t matrix = index / p.columns / p.rows;
    ComputeType<T> sum = 0;
    for (int64_t k = 0; k < p.depth; ++k) {
      const int64_t a =
          p.is_a_transposed ? (k * p.rows) + row : (row * p.depth) + k;
      const int64_t b =
          p.is_b_transposed ? (column * p.depth) + k : (k * p.columns) + column;
      sum = kernels::Plus(
          sum, kernels::Times(at(operands.a, (matrix * p.a_step) + a),
                              at(operands.b, (matrix * p.b_step) + b)));
    }
    if constexpr (!std::is_integral_v<T>) {
      sum *= p.alpha;
      if (p.has_bias) sum += at(operands.bias, column);
      if (p.has_addend) sum += at(operands.addend, index);
    }
    static_cast<T*>(operands.out)[index] = Narrow<T>(sum);
  }

  Gemm gemm;
  Gemm::Operands operands;
};

}  // namespace oarlock::cuda

#endif  // OARLOCK_KERNELS_CUDA_MATMUL_H_
