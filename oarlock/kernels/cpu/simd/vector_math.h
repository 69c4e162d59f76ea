// float32 loops over dense arrays, on the widest vectors that the processor
// has. `out` may be one of the inputs.

#ifndef OARLOCK_KERNELS_CPU_SIMD_VECTOR_MATH_H_
#define OARLOCK_KERNELS_CPU_SIMD_VECTOR_MATH_H_

#include <cstdint>

#include "oarlock/kernels/activation.h"

namespace oarlock::kernels {

void VectorAdd(const float* x, const float* y, float* out, int64_t count);
void VectorSub(const float* x, const float* y, float* out, int64_t count);
void VectorMul(const float* x, const float* y, float* out, int64_t count);
void VectorDiv(const float* x, const float* y, float* out, int64_t count);
// These two give NaN if either operand is NaN.
void VectorMax(const float* x, const float* y, float* out, int64_t count);
void VectorMin(const float* x, const float* y, float* out, int64_t count);
// x < 0 ? slope * x : x
void VectorPrelu(const float* x, const float* slope, float* out, int64_t count);
// x * scale + shift
void VectorMulAdd(const float* x, const float* scale, const float* shift,
                  float* out, int64_t count);

void VectorActivate(const Activation& activation, const float* x, float* out,
                    int64_t count);
// exp(x + shift)
void VectorExp(float shift, const float* x, float* out, int64_t count);
void VectorSigmoid(const float* x, float* out, int64_t count);
// x * sigmoid(beta * x)
void VectorSwish(float beta, const float* x, float* out, int64_t count);
void VectorTanh(const float* x, float* out, int64_t count);
void VectorErf(const float* x, float* out, int64_t count);
// x * (1 + erf(x / sqrt(2))) / 2
void VectorGelu(const float* x, float* out, int64_t count);
// One step of the usual LSTM cell. Its gates i, f, c and o, `count` values
// each, are the sums of `gates` and `addends`.
void VectorLstm(const float* gates, const float* addends, float* cell,
                float* state, int64_t count);
// Makes `count` pixels of three planes.
void VectorInterleave(const float* planes, int64_t plane_step, float* out,
                      int64_t count);
// The greatest score, and the sum of exp(score - greatest). The sum is 0 if all
// scores are minus infinity.
struct SoftmaxTotals {
  float greatest;
  float sum;
};
// Of scale * x + addends, which may be null.
SoftmaxTotals VectorSoftmax(float scale, const float* x, const float* addends,
                            float* out, int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_SIMD_VECTOR_MATH_H_
