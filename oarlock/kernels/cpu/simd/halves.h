// Arithmetic on the 16-bit floats. Its source also has the conversions that
// rows.h declares.

#ifndef OARLOCK_KERNELS_CPU_SIMD_HALVES_H_
#define OARLOCK_KERNELS_CPU_SIMD_HALVES_H_

#include <cstdint>

#include "oarlock/kernels/cpu/rows.h"  // IWYU pragma: export

namespace oarlock::kernels {

enum class HalfOperation : uint8_t { kAdd, kSubtract, kMultiply };

// Computes in float32 and rounds once, without leaving the registers, since
// these operations cost less than a trip through a tile. `out` may be an input.
void CombineHalves(HalfOperation operation, const float16* x, const float16* y,
                   float16* out, int64_t count);
void CombineHalves(HalfOperation operation, const bfloat16* x,
                   const bfloat16* y, bfloat16* out, int64_t count);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_SIMD_HALVES_H_
