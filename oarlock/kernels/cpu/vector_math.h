// float32 loops over dense arrays, on the widest vectors that the processor
// has. `out` may be one of the inputs.

#ifndef OARLOCK_KERNELS_CPU_VECTOR_MATH_H_
#define OARLOCK_KERNELS_CPU_VECTOR_MATH_H_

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

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_VECTOR_MATH_H_
