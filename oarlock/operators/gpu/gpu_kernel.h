#ifndef OARLOCK_OPERATORS_GPU_GPU_KERNEL_H_
#define OARLOCK_OPERATORS_GPU_GPU_KERNEL_H_

// What the built-in CUDA kernels share. They are host code, which asks the back
// end for launches. A launch must neither allocate nor wait, so that it can be
// recorded.

#include <string_view>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/kernels/cuda/launch.h"

// Registers one class for all of `dtypes` on the GPU only. The public macros
// need a class per dtype for that, and know nothing of Unsupported(ctx): an
// optional static method that names what the kernel lacks for a use, which then
// falls back to the CPU.
#define REGISTER_GPU_KERNELS(op_type, Kernel, dtypes) \
  OARLOCK_INTERNAL_REGISTER(                          \
      AddGpuKernels<Kernel>(#op_type, dtypes, OARLOCK_INTERNAL_HERE))

namespace oarlock {

// Lets REGISTER_OP_KERNELS use one class on the CPU and the GPU alike.
template <typename Class>
struct AnyDevice {
  template <typename Device, typename T>
  using Kernel = Class;
};

cuda::Gpu& GpuOf(const ExecutionContext& ctx);
// Whether the user allows TF32. Call it from a kernel's constructor.
bool AllowsTf32(const ExecutionContext& ctx);

// Returns one launch that runs `launches` in order.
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
