// Conversions between float32 and the 16-bit floats, a vector at a time. On
// every processor they give the same bits as Cast().

#ifndef OARLOCK_KERNELS_CPU_SIMD_HALVES_H_
#define OARLOCK_KERNELS_CPU_SIMD_HALVES_H_

#include <cstdint>

#include "oarlock/platform/small_float.h"

namespace oarlock::kernels {

// In these four, `x` and `out` must not overlap.
void WidenHalves(const float16* x, float* out, int64_t count);
void WidenHalves(const bfloat16* x, float* out, int64_t count);
void NarrowToHalves(const float* x, float16* out, int64_t count);
void NarrowToHalves(const float* x, bfloat16* out, int64_t count);

enum class HalfOperation : uint8_t { kAdd, kSubtract, kMultiply };

// Computes in float32 and rounds once, without leaving the registers, since
// these operations cost less than a trip through a tile. `out` may be an input.
void CombineHalves(HalfOperation operation, const float16* x, const float16* y,
                   float16* out, int64_t count);
void CombineHalves(HalfOperation operation, const bfloat16* x,
                   const bfloat16* y, bfloat16* out, int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_SIMD_HALVES_H_
