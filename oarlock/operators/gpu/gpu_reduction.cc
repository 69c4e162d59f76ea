#include "oarlock/operators/gpu/gpu_reduction.h"

#include <algorithm>

namespace oarlock {
namespace {

// Splits rows until the blocks fill the largest GPU, or would get too small.
int64_t CountParts(int64_t rows, int64_t length) {
  constexpr int64_t kEnoughBlocks = 1024;
  constexpr int64_t kLeastShare = 4096;
  return std::max<int64_t>(std::min(kEnoughBlocks / rows, length / kLeastShare),
                           1);
}

template <typename T>
Launch Prepare(const ExecutionContext& ctx, const cuda::Reduction& reduction) {
  using Wide = cuda::ReduceRow<T>::Wide;
  const int64_t rows = reduction.kept.count;
  const int64_t parts = reduction.parts;
  return
      [=, x = ctx.Input("X"), out = ctx.Output("Out"), gpu = &GpuOf(ctx),
       partials = ctx.Workspace(parts > 1 ? rows * parts * sizeof(Wide) : 0)] {
        cuda::ReduceRow<T> body = {reduction, x->data<T>(),
                                   static_cast<Wide*>(partials->raw_data()),
                                   out->data<T>()};
        cuda::ForEachRow(*gpu, rows * parts, reduction.reduced.count, body);
        body.joins = true;
        if (parts > 1) cuda::ForEachRow(*gpu, rows, parts, body);
      };
}

}  // namespace

Launch PrepareGpuReduction(const ExecutionContext& ctx,
                           cuda::Reduction::Kind kind, const AxisSet& axes) {
  const Tensor& x = *ctx.Input("X");
  const Tensor& out = *ctx.Output("Out");
  DDim kept = x.dims();
  DDim reduced = x.dims();
  for (int axis = 0; axis < kept.size(); ++axis) {
    (axes[axis] ? kept : reduced)[axis] = 1;
  }
  const Strides strides = x.strides();
  const Strides dense =
      out.dims().size() == kept.size() ? out.strides() : RowMajorStrides(kept);
  const cuda::Reduction reduction = {
      kind, kernels::StridedSpace::Make(kept, dense, {&strides, 1}),
      kernels::StridedSpace::Make(reduced, strides, {&strides, 1}),
      CountParts(kept.numel(), reduced.numel())};
  if (x.dtype() == DataType::kBool) return Prepare<bool>(ctx, reduction);
  if (x.dtype() == DataType::kInt32) return Prepare<int32_t>(ctx, reduction);
  if (x.dtype() == DataType::kInt64) return Prepare<int64_t>(ctx, reduction);
  return cuda::VisitFloat(
      x.dtype(), [&]<typename T>() { return Prepare<T>(ctx, reduction); });
}

}  // namespace oarlock
