#ifndef OARLOCK_OPERATORS_GPU_GPU_GATHER_H_
#define OARLOCK_OPERATORS_GPU_GPU_GATHER_H_

#include <functional>

#include "oarlock/kernels/cuda/gather.h"
#include "oarlock/operators/gpu/gpu_kernel.h"

namespace oarlock {

// Picks slices of `x` into output Out. `gathering.lanes` counts elements here.
// A run with an index that is out of range ends with the error of `explain`.
Launch PrepareGpuGather(const ExecutionContext& ctx, const Tensor* x,
                        const Tensor* indices, cuda::Gathering gathering,
                        std::function<Error(int64_t index)> explain);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_GATHER_H_
