#ifndef OARLOCK_OPERATORS_GPU_GPU_REDUCTION_H_
#define OARLOCK_OPERATORS_GPU_GPU_REDUCTION_H_

#include "oarlock/kernels/cuda/rows.h"
#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/gpu/gpu_kernel.h"

namespace oarlock {

inline constexpr DataTypeSet kGpuReducedTypes =
    cuda::kGpuFloatTypes | kIndexTypes;

// Reduces input X, in either layout, along `axes` into output Out. It takes
// bool too.
Launch PrepareGpuReduction(const ExecutionContext& ctx,
                           cuda::Reduction::Kind kind, const AxisSet& axes);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_REDUCTION_H_
