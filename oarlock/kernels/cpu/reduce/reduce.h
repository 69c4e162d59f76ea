// Reductions over the middle axis of [outer, size, inner].

#ifndef OARLOCK_KERNELS_CPU_REDUCE_REDUCE_H_
#define OARLOCK_KERNELS_CPU_REDUCE_REDUCE_H_

#include <cstdint>

#include "oarlock/kernels/lanes.h"
#include "oarlock/platform/data_type.h"
#include "oarlock/platform/device_context.h"

namespace oarlock::kernels {

struct Reduction {
  enum class Kind : uint8_t {
    kSum,
    kMean,
    kProduct,
    kMax,
    kMin,
    kNorm,
    kLogSumExp
  };

  Kind kind;
  // The p of a norm.
  double order = 2;
};

// `dtype` is bool, int32, int64, uint64, float32 or float64; for the last two
// kinds, a float. kMax and kMin take any integer too. Any NaN makes the result
// NaN.
void Reduce(const CPUDeviceContext& cpu, Reduction reduction, DataType dtype,
            const Lanes& lanes, const void* from, void* to);

}  // namespace oarlock::kernels

#endif  // OARLOCK_KERNELS_CPU_REDUCE_REDUCE_H_
