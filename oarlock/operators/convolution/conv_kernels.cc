#include "oarlock/operators/convolution/conv_kernels.h"

#include <algorithm>
#include <vector>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/kernels/cpu/conv/fast_convolution.h"
#include "oarlock/operators/convolution/conv.h"

namespace oarlock {
namespace {

// Whether inputs write adjacent output columns without overlap, as in
// upsampling.
bool HasDisjointColumns(const ExecutionContext& ctx) {
  if (!IsTransposed(ctx)) return false;
  const auto list = [&](const char* name) {
    return ctx.Attr<std::vector<int>>(name);
  };
  const auto is_zero = [](int number) { return number == 0; };
  return ctx.Attr<int>("groups") == 1 &&
         !ctx.Attr<std::string>("padding_algorithm").starts_with("SAME") &&
         list("dilations")[1] == 1 &&
         list("strides")[1] == ctx.Input("Filter")->dims()[3] &&
         list("output_size").empty() &&
         std::ranges::all_of(list("paddings"), is_zero) &&
         std::ranges::all_of(list("output_padding"), is_zero);
}

template <typename T>
ConvWeights<T>::Source SourceOf(const ExecutionContext& ctx) {
  const Tensor* filter = ctx.Input("Filter");
  return {{filter->dims(), ctx.Attr<int>("groups"), IsTransposed(ctx),
           HasDisjointColumns(ctx)},
          filter,
          filter->strides(),
          ctx.Input("Bias")};
}

// Returns a guard if Winograd's method may be used at some size. The guard
// studies the filter once, so the filter must be a constant.
std::optional<kernels::WinogradGuard> GuardOf(const ExecutionContext& ctx) {
  const Tensor* filter = ctx.Input("Filter");
  const std::vector<int> ones = {1, 1};
  if (!internal::Bodies::AreOptimized(ctx) || !filter->IsInitialized() ||
      IsTransposed(ctx) || ctx.Attr<int>("groups") != 1 ||
      (ctx.HasAttr("sums_directly") && ctx.Attr<bool>("sums_directly")) ||
      filter->dims().size() != 4 || filter->dims().Slice(2, 4) != DDim{3, 3} ||
      ctx.Attr<std::vector<int>>("strides") != ones) {
    return std::nullopt;
  }
  return kernels::WinogradGuard::Of(filter->data<float>(), filter->dims(),
                                    filter->strides());
}

}  // namespace

template <typename T>
ConvKernelBase<T>::ConvKernelBase(const ExecutionContext& ctx) {
  const Tensor* filter = ctx.Input("Filter");
  const Tensor* bias = ctx.Input("Bias");
  if (!ConvWeights<T>::AreConstant(filter, bias)) return;
  // The shape rule has not checked the weights if the input's rank is unknown.
  CheckWeights(filter->dims(),
               bias == nullptr ? DDim::UnknownRank() : bias->dims(),
               ctx.Attr<int>("groups"), IsTransposed(ctx));
  weights_.PackConstants(SourceOf<T>(ctx));
}

template <typename T>
double ConvKernelBase<T>::CountOperations(const ExecutionContext& ctx) const {
  return CountConvOperations(ctx);
}

template class ConvKernelBase<float>;
template class ConvKernelBase<double>;

Launch DoubleConvKernel::Prepare(const ExecutionContext& ctx) const {
  const auto source = SourceOf<double>(ctx);
  const ConvGeometry geometry(ctx, IsTransposed(ctx));
  return
      [this, source, input = ctx.Input("Input"), output = ctx.Output("Output"),
       cpu = &ctx.device_context<CPUDeviceContext>(),
       scratch = ctx.Workspace(weights().ScratchSize(source) * sizeof(double)),
       gemm = source.convolution.Plan(geometry.images, geometry.windows)] {
        gemm.Run(
            *cpu, input->data<double>(),
            weights().Packed(source, static_cast<double*>(scratch->raw_data())),
            output->data<double>());
      };
}

FloatConvKernel::FloatConvKernel(const ExecutionContext& ctx)
    : ConvKernelBase(ctx), activation_(ctx), guard_(GuardOf(ctx)) {}

Launch FloatConvKernel::PrepareStrided(const ExecutionContext& ctx,
                                       int64_t pitch) const {
  const bool has_residual = ctx.HasInput("Residual");
  const auto source = SourceOf<float>(ctx);
  if (pitch > 0 &&
      (has_residual || source.convolution.has_disjoint_columns())) {
    return {};
  }
  const ConvGeometry geometry(ctx, IsTransposed(ctx));
  const Tensor* input = ctx.Input("Input");
  const Tensor* gate = ctx.HasInput("Gate") ? ctx.Input("Gate") : nullptr;
  // A gate scales the weights differently for each image, so they run singly.
  const int64_t turns = gate != nullptr ? geometry.images : 1;
  kernels::FastConvolution convolution(
      ctx.device_context<CPUDeviceContext>(), source.convolution,
      geometry.images / turns, geometry.windows,
      {pitch, has_residual, guard_ ? &*guard_ : nullptr});

  ScratchPlan plan;
  const int64_t packed_at = plan.Take(weights().ScratchSize(source));
  const int64_t gated_at =
      plan.Take(gate != nullptr ? source.convolution.packed_size() : 0);
  const int64_t scratch_at = plan.Take(convolution.scratch_size());
  const int64_t channels = source.convolution.outputs();
  const int64_t input_step = input->numel() / turns;
  const int64_t output_step =
      geometry.pixels() * (pitch > 0 ? pitch : channels);

  return PrepareEpilogue(
      ctx, geometry.OutputDims(channels), activation_, ctx.Output("Output"),
      [=, this, convolution = std::move(convolution),
       workspace = plan.Workspace(ctx)](kernels::Epilogue epilogue,
                                        float* output) {
        const float* packed =
            weights().Packed(source, ScratchPlan::At(workspace, packed_at));
        float* gated = ScratchPlan::At(workspace, gated_at);
        const kernels::PanelLayout& layout = source.convolution.layout();
        for (int64_t turn = 0; turn < turns; ++turn) {
          if (gate != nullptr) {
            layout.Scale(packed, gate->data<float>() + (turn * layout.depth()),
                         gated);
          }
          convolution.Run(input->data<float>() + (turn * input_step),
                          gate != nullptr ? gated : packed, epilogue,
                          ScratchPlan::At(workspace, scratch_at),
                          output + (turn * output_step));
          if (epilogue.residual != nullptr) epilogue.residual += output_step;
        }
      });
}

}  // namespace oarlock
