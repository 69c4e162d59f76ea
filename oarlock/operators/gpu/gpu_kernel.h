#ifndef OARLOCK_OPERATORS_GPU_GPU_KERNEL_H_
#define OARLOCK_OPERATORS_GPU_GPU_KERNEL_H_

// What the built-in CUDA kernels share. They are host code, which asks the back
// end for launches. A launch must neither allocate nor wait, so that it can be
// recorded.

#include <string_view>
#include <utility>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/kernels/cuda/launch.h"

// One class serves all of `dtypes`. If it cannot serve every use, its static
// Unsupported(ctx) names what it lacks for one, which then falls back to the
// CPU.
#define REGISTER_GPU_KERNELS(op_type, Kernel, dtypes) \
  OARLOCK_INTERNAL_REGISTER(                          \
      AddGpuKernels<Kernel>(#op_type, dtypes, OARLOCK_INTERNAL_HERE))

// For a class that serves the CPU too.
#define REGISTER_PORTABLE_KERNELS(op_type, Kernel, dtypes) \
  REGISTER_OP_KERNELS(op_type, Kernel, dtypes);            \
  REGISTER_GPU_KERNELS(op_type, Kernel, dtypes)

namespace oarlock {

cuda::Gpu& GpuOf(const ExecutionContext& ctx);
// For a kernel's constructor.
bool AllowsTf32(const ExecutionContext& ctx);

// The launches, one after another.
Launch InOrder(std::vector<Launch> launches);

namespace internal {

template <typename Kernel>
bool AddGpuKernels(std::string_view type, DataTypeSet dtypes,
                   SourceLine where) {
  KernelInfo kernel = {{DataType::kUndefined, CUDAPlace(), Kernel::kLayout},
                       &CreateKernel<Kernel>};
  if constexpr (requires { &Kernel::Unsupported; }) {
    kernel.unsupported = &Kernel::Unsupported;
  }
  return AddKernels(type, kernel, dtypes, where);
}

}  // namespace internal
}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_GPU_GPU_KERNEL_H_
