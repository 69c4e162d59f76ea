#ifndef OARLOCK_OPERATORS_GPU_GPU_MATMUL_H_
#define OARLOCK_OPERATORS_GPU_GPU_MATMUL_H_

#include <optional>

#include "oarlock/kernels/matmul.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

struct GpuMatmul {
  const Tensor* a;
  const Tensor* b;
  // One value for each column, unless it is null.
  const Tensor* bias = nullptr;
  // It is dense like `out`, and may be `out` itself.
  std::optional<GpuView> addend = {};
  GpuView out;
  bool allows_tf32;
};

Launch PrepareGpuMatmul(const ExecutionContext& ctx,
                        const kernels::Matmul& matmul,
                        const GpuMatmul& tensors);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_MATMUL_H_
