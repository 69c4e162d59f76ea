#include "oarlock/operators/gpu/gpu_kernel.h"

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"

namespace oarlock {

cuda::Gpu& GpuOf(const ExecutionContext& ctx) {
  return cuda::Gpu::Of(ctx.device_context<CUDADeviceContext>());
}

bool AllowsTf32(const ExecutionContext& ctx) {
  return internal::Bodies::CallOf(ctx).allow_tf32;
}

Launch InOrder(std::vector<Launch> launches) {
  return [launches = std::move(launches)] {
    for (const Launch& launch : launches) launch();
  };
}

}  // namespace oarlock
