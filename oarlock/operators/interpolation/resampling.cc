#include "oarlock/operators/interpolation/resampling.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/shape_rules.h"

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

template <typename T>
Launch PrepareTransposed(const ExecutionContext& ctx,
                         std::vector<kernels::AxisTaps> axes) {
  const Tensor* grad = ctx.Input("Grad");
  Tensor* out = ctx.Output("Out");
  if (grad->numel() == 0) {
    return [=] { std::fill_n(out->data<T>(), out->numel(), T{0}); };
  }
  for (kernels::AxisTaps& axis : axes) axis = axis.Transposed();
  const kernels::Resampler resampler(
      grad->dims(),
      grad->layout() == DataLayout::kNHWC && grad->dims().size() == 4, axes, 0);
  return [=, scratch = ctx.Workspace(resampler.scratch_size() * sizeof(T)),
          cpu = &ctx.device_context<CPUDeviceContext>()] {
    resampler.Run(*cpu, grad->data<T>(), static_cast<T*>(scratch->raw_data()),
                  out->data<T>());
  };
}

}  // namespace

void DeclareResampled(OpProtoAndCheckerMaker& maker, bool is_gradient,
                      std::string_view what) {
  maker.AddTypeVar("T", is_gradient ? kWideFloatTypes : kFloatTypes);
  SlotBuilder x = maker.AddInput("X", what).OfType("T");
  if (!is_gradient) return;
  x.ShapeOnly();
  maker.AddInput("Grad", "The gradient of X resized.").OfType("T");
}

void SetResampledDims(InferShapeContext* ctx, const DDim& dims) {
  if (!ctx->HasInput("Grad")) return ctx->SetOutputDim("Out", dims);
  MatchInputDim(*ctx, "Grad", dims);
  ctx->ShareDim("X", "Out");
}

void SetResamplingGradient(const GradContext& ctx, std::string_view twin) {
  const bool is_gradient = ctx.HasInput("Grad");
  ExprInputs inputs = ctx.Inputs();
  std::erase_if(inputs, [&](const auto& input) {
    return is_gradient && (input.first == "X" || input.first == "Grad");
  });
  inputs.emplace_back(is_gradient ? "X" : "Grad", ctx.OutputGrad("Out"));
  AttributeMap attrs = ctx.Attrs();
  if (ctx.HasAttr("extrapolation_value")) attrs["extrapolation_value"] = 0;
  ctx.SetInputGrad(is_gradient ? "Grad" : "X", Apply(twin, inputs, attrs));
}

Launch PrepareResampling(const ExecutionContext& ctx,
                         const std::vector<kernels::AxisTaps>& axes,
                         double fill, int64_t pitch) {
  if (!ctx.GetPlace().is_cpu()) return PrepareGpuResampling(ctx, axes, fill);
  const bool is_float = ctx.Input("X")->dtype() == DataType::kFloat32;
  if (ctx.HasInput("Grad")) {
    if (pitch > 0) return {};
    return is_float ? PrepareTransposed<float>(ctx, axes)
                    : PrepareTransposed<double>(ctx, axes);
  }
  return is_float ? Prepare<float>(ctx, axes, fill, pitch)
                  : Prepare<double>(ctx, axes, fill, pitch);
}

}  // namespace oarlock
