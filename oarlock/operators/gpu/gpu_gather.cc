#include "oarlock/operators/gpu/gpu_gather.h"

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"

namespace oarlock {
namespace {

// Copies with the widest loads that divide a slice.
template <int kBytes = cuda::kPackWidth<uint8_t>>
void Gather(cuda::Gpu& gpu, const cuda::Gathering& gathering,
            const cuda::FaultReporter& faults, const Tensor& x,
            const Tensor& indices, Tensor* out) {
  if constexpr (kBytes > 1) {
    if (gathering.lanes.inner % kBytes != 0) {
      return Gather<kBytes / 2>(gpu, gathering, faults, x, indices, out);
    }
  }
  cuda::ForEachIndex(
      gpu, static_cast<int64_t>(out->byte_size()) / kBytes,
      cuda::GatherBytes<kBytes>{
          gathering, faults, static_cast<const uint8_t*>(x.raw_data()),
          indices.raw_data(), static_cast<uint8_t*>(out->raw_data())});
}

}  // namespace

Launch PrepareGpuGather(const ExecutionContext& ctx, const Tensor* x,
                        const Tensor* indices, cuda::Gathering gathering,
                        std::function<Error(int64_t index)> explain) {
  gathering.lanes.inner *= static_cast<int64_t>(SizeOf(x->dtype()));
  gathering.count = indices->numel();
  gathering.has_wide_indices = indices->dtype() == DataType::kInt64;
  cuda::Gpu* gpu = &GpuOf(ctx);
  const auto faults =
      gpu->Watch([explain = std::move(explain),
                  where = internal::Bodies::CallOf(ctx).node->Where()](
                     int64_t index) { return explain(index).In(where); });
  return [=, out = ctx.Output("Out")] {
    Gather(*gpu, gathering, *faults, *x, *indices, out);
  };
}

}  // namespace oarlock
