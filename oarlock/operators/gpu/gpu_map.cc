#include "oarlock/operators/gpu/gpu_map.h"

#include <utility>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/operators/elementwise.h"

namespace oarlock {

GpuView GpuView::Of(const Tensor& tensor) {
  return {&tensor, tensor.dtype(), tensor.strides()};
}

GpuView GpuView::Of(const Tensor& tensor, int first_axis) {
  return {&tensor, tensor.dtype(),
          internal::LinedUp(tensor, first_axis).strides};
}

void* GpuView::data() const {
  return static_cast<std::byte*>(const_cast<void*>(tensor->raw_data())) +
         (offset * static_cast<int64_t>(SizeOf(dtype)));
}

GpuView GpuScratch::Take(DataType dtype, int64_t count,
                         const Strides& strides) {
  constexpr int64_t kAlignment = DeviceContext::kAlignment;
  const auto size = static_cast<int64_t>(SizeOf(dtype));
  const int64_t start = (bytes_ + kAlignment - 1) / kAlignment * kAlignment;
  bytes_ = DDim{count, size}.numel();
  return {ctx_.Workspace(bytes_ += start), dtype, strides, start / size};
}

std::string GpuMap::Read(const GpuView& view) {
  views_.push_back(view);
  return Input(view.dtype);
}

Launch GpuMap::Write(const ExecutionContext& ctx, std::string_view value,
                     const DDim& dims, const GpuView& out) const {
  if (dims.numel() == 0) return [] {};
  std::vector<GpuView> views = views_;
  views.push_back(out);
  std::vector<Strides> strides;
  for (const GpuView& view : views) strides.push_back(view.strides);
  cuda::MapLaunch map(&GpuOf(ctx), *this, value, out.dtype, dims,
                      std::move(strides));
  if (ChecksValues()) {
    map.ReportFaultsAt(internal::Bodies::CallOf(ctx).node->Where());
  }
  return [views = std::move(views), map]() mutable {
    for (size_t i = 0; i < views.size(); ++i) {
      map.SetOperand(i, views[i].data());
    }
    map.Run();
  };
}

Launch PrepareGpuCopy(const ExecutionContext& ctx, const DDim& dims,
                      GpuView from, GpuView to) {
  // Copying as integers needs only four kernels for all dtypes, and is exact.
  for (const DataType dtype : kIntegerTypes.ToVector()) {
    if (SizeOf(dtype) == SizeOf(to.dtype)) from.dtype = to.dtype = dtype;
  }
  GpuMap map;
  const std::string element = map.Read(from);
  return map.Write(ctx, element, dims, to);
}

}  // namespace oarlock
