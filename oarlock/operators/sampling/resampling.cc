#include "oarlock/operators/sampling/resampling.h"

#include <optional>
#include <utility>

#include "oarlock/kernels/cpu/resize.h"

namespace oarlock {
namespace {

// Nullopt unless every output is one input, or a mix of two.
std::optional<std::vector<kernels::Sample>> AsSamples(
    const kernels::AxisTaps& axis, bool* mixes) {
  std::vector<kernels::Sample> samples;
  for (int64_t i = 0; i < axis.outputs(); ++i) {
    const auto taps = axis[i];
    if (taps.empty() || taps.size() > 2) return std::nullopt;
    *mixes = *mixes || taps.size() == 2;
    samples.push_back({taps.front().source, taps.back().source,
                       taps.size() == 2 ? taps.back().weight : 0});
  }
  return samples;
}

template <typename T>
Launch Prepare(const ExecutionContext& ctx,
               const std::vector<kernels::AxisTaps>& axes, double fill,
               int64_t pitch) {
  const Tensor* x = ctx.Input("X");
  Tensor* out = ctx.Output("Out");
  const auto* cpu = &ctx.device_context<CPUDeviceContext>();
  const DDim& dims = x->dims();
  const bool channels_last =
      x->layout() == DataLayout::kNHWC && dims.size() == 4;
  if (axes.size() == 2 && axes[1].axis() == axes[0].axis() + 1 &&
      (!channels_last || axes[0].axis() == 2)) {
    bool mixes = false;
    auto lines = AsSamples(axes[0], &mixes);
    auto columns = AsSamples(axes[1], &mixes);
    if (lines && columns) {
      const int64_t height = axes[0].inputs();
      const int64_t width = axes[1].inputs();
      const int64_t depth = x->strides()[axes[1].axis()];
      const bool has_pixels =
          channels_last || axes[1].axis() == dims.size() - 2;
      if (pitch > 0 && !has_pixels) return {};
      return [=,
              resize = mixes ? kernels::ResizeBilinear<T>
                             : kernels::ResizeNearest<T>,
              resizing = kernels::Resizing{
                  x->numel() / height / width / depth, height, width, depth,
                  *std::move(lines), *std::move(columns),
                  pitch > 0 ? pitch : depth}] {
        resize(*cpu, resizing, x->data<T>(), out->data<T>());
      };
    }
  }
  if (pitch > 0) return {};
  kernels::Resampler resampler(dims, channels_last, axes, fill);
  Tensor* scratch = ctx.Workspace(resampler.scratch_size() * sizeof(T));
  return [=, resampler = std::move(resampler)] {
    resampler.Run(*cpu, x->data<T>(), static_cast<T*>(scratch->raw_data()),
                  out->data<T>());
  };
}

}  // namespace

Launch PrepareResampling(const ExecutionContext& ctx,
                         const std::vector<kernels::AxisTaps>& axes,
                         double fill, int64_t pitch) {
  if (!ctx.GetPlace().is_cpu()) return PrepareGpuResampling(ctx, axes, fill);
  return ctx.Input("X")->dtype() == DataType::kFloat32
             ? Prepare<float>(ctx, axes, fill, pitch)
             : Prepare<double>(ctx, axes, fill, pitch);
}

}  // namespace oarlock
