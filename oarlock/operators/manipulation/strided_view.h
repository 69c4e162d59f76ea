#ifndef OARLOCK_OPERATORS_MANIPULATION_STRIDED_VIEW_H_
#define OARLOCK_OPERATORS_MANIPULATION_STRIDED_VIEW_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {

// Some of a tensor's elements: a window on it, or its axes in another order.
struct StridedView {
  const Tensor* tensor;
  DDim dims;
  Strides strides;
  // The offset of its first element, in elements.
  int64_t offset = 0;
};

// Copies `view` to `out`, which has its dims, or lacks some that are 1.
inline Launch PrepareCopy(const ExecutionContext& ctx, const StridedView& view,
                          Tensor* out) {
  const Strides dense = out->dims().size() == view.dims.size()
                            ? out->strides()
                            : RowMajorStrides(view.dims);
  if (!ctx.GetPlace().is_cpu()) {
    return PrepareGpuCopy(
        ctx, view.dims, {view.tensor, out->dtype(), view.strides, view.offset},
        {out, out->dtype(), dense});
  }
  const auto space = kernels::StridedSpace::Make(
      view.dims, dense, std::array<Strides, 1>{view.strides});
  const size_t size = SizeOf(out->dtype());
  return [=, x = view.tensor, skipped = view.offset * size,
          cpu = &ctx.device_context<CPUDeviceContext>()] {
    kernels::Gather(*cpu, space, size,
                    static_cast<const std::byte*>(x->raw_data()) + skipped,
                    out->raw_data());
  };
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_MANIPULATION_STRIDED_VIEW_H_
