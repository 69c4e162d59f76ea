#ifndef OARLOCK_OPERATORS_GPU_GPU_PRODUCT_H_
#define OARLOCK_OPERATORS_GPU_GPU_PRODUCT_H_

#include <optional>

#include "oarlock/kernels/matmul.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

struct GpuProduct {
  const Tensor* a;
  const Tensor* b;
  // One value for each column, unless it is null.
  const Tensor* bias = nullptr;
  // Dense, like `out`, which it may be.
  std::optional<GpuView> addend = {};
  GpuView out;
  bool allows_tf32;
};

Launch PrepareGpuProduct(const ExecutionContext& ctx,
                         const kernels::Matmul& matmul,
                         const GpuProduct& tensors);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_PRODUCT_H_
