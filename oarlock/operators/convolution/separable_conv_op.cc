#include <string>
#include <vector>

#include "oarlock/kernels/cpu/conv/depthwise.h"
#include "oarlock/kernels/cpu/conv/fast_convolution.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/convolution/conv_weights.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class SeparableConvMaker : public ConvMaker {
 public:
  SeparableConvMaker() : ConvMaker(false, 2) {}

  void Make() override {
    Declare(kTypes<float>);
    for (const std::string layer : {"Expand", "Project"}) {
      AddInput(layer + "Filter", layer == "Expand"
                                     ? "Of a 1x1 convolution before."
                                     : "Of a 1x1 convolution after.")
          .OfType("T")
          .AsDispensable();
      AddInput(layer + "Bias", "Its biases.").OfType("T").AsDispensable();
    }
    DeclareResidual(*this);
    for (const char* prefix : {"expand_", "", "project_"}) {
      FusedActivation::Declare(*this, prefix);
    }
    AddSample({{"Input", {2, 3, 7, 6}},
               {"ExpandFilter", {4, 3, 1, 1}},
               {"Filter", {4, 1, 3, 3}},
               {"ProjectFilter", {5, 4, 1, 1}}},
              {{"groups", 4}});
    AddComment(InternalOpComment(
        "A depthwise convolution between 1x1 convolutions, a line at a time. "
        "Only the last of them takes the residual."));
  }
};

// Returns how many channels the 1x1 convolution `layer`, if any, makes.
Dim CheckPointwise(const InferShapeContext& ctx, const std::string& layer,
                   Dim channels) {
  const std::string bias = layer + "Bias";
  if (!ctx.HasInput(layer + "Filter")) {
    OARLOCK_ENFORCE(!ctx.HasInput(bias),
                    errors::InvalidArgument("%s has no filter", bias));
    return channels;
  }
  return CheckWeights(
             MatchInputDim(ctx, layer + "Filter", {Dim(), channels, 1, 1}),
             ctx.HasInput(bias) ? ctx.GetInputDim(bias) : DDim::UnknownRank(),
             1, false)
      .out;
}

class SeparableConvOp : public ConvOp {
 public:
  SeparableConvOp() : ConvOp(false, 2) {}

  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_format");
    ImageDims image = ImageDims::From(ctx->GetInputDim("Input"), channels_last);
    image.channels = CheckPointwise(*ctx, "Expand", image.channels);
    MatchInputDim(*ctx, "Filter", {ctx->Attr<int>("groups"), 1, Dim(), Dim()});
    image = Convolved(*ctx, image);
    image.channels = CheckPointwise(*ctx, "Project", image.channels);
    ctx->SetOutputDim("Output",
                      WithResidual(*ctx, image.ToDims(channels_last)));
    ctx->ShareLoD("Input", "Output");
  }
};

class Layer {
 public:
  Layer(const ExecutionContext& ctx, std::string name,
        const std::string& prefix)
      : name_(std::move(name)), activation_(ctx, prefix) {
    const Tensor* filter = ctx.Input(name_ + "Filter");
    const Tensor* bias = ctx.Input(name_ + "Bias");
    if (!ConvWeights<float>::AreConstant(filter, bias)) return;
    // The shape rule has not checked the weights if the input's rank is
    // unknown.
    CheckWeights(filter->dims(),
                 bias == nullptr ? DDim::UnknownRank() : bias->dims(),
                 Groups(ctx), false);
    weights_.PackConstants(Source(ctx));
  }

  bool is_depthwise() const { return name_.empty(); }
  bool HasPacked(std::string_view slot) const {
    return weights_.is_packed() &&
           (slot == name_ + "Filter" || slot == name_ + "Bias");
  }
  ConvWeights<float>::Source Source(const ExecutionContext& ctx) const {
    const Tensor* filter = ctx.Input(name_ + "Filter");
    return {{filter->dims(), Groups(ctx), false},
            filter,
            filter->strides(),
            ctx.Input(name_ + "Bias")};
  }
  const ConvWeights<float>& weights() const { return weights_; }
  const FusedActivation& activation() const { return activation_; }

 private:
  int Groups(const OpContext& ctx) const {
    return is_depthwise() ? ctx.Attr<int>("groups") : 1;
  }

  std::string name_;
  FusedActivation activation_;
  ConvWeights<float> weights_;
};

// A layer at particular shapes.
struct BoundLayer {
  kernels::SeparableConvolution::Layer Ready(Tensor* workspace) const {
    return {
        source.convolution.layout(),
        layer->weights().Packed(source, ScratchPlan::At(workspace, packed_at)),
        layer->activation().epilogue()};
  }

  const Layer* layer;
  ConvWeights<float>::Source source;
  kernels::Windows windows;
  int64_t packed_at;
};

class SeparableConvKernel : public PreparedKernel<float> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit SeparableConvKernel(const ExecutionContext& ctx) {
    if (ctx.HasInput("ExpandFilter")) {
      layers_.emplace_back(ctx, "Expand", "expand_");
    }
    layers_.emplace_back(ctx, "", "");
    if (ctx.HasInput("ProjectFilter")) {
      layers_.emplace_back(ctx, "Project", "project_");
    }
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const ConvGeometry geometry(ctx, false);
    ScratchPlan plan;
    const std::vector<BoundLayer> layers = Bind(ctx, geometry, &plan);
    const int64_t channels = layers.back().source.filter->dims()[0];
    GemmCall gemm = ByLines(ctx, geometry, layers, plan);
    if (!gemm) gemm = ByLayers(ctx, geometry, layers, plan);
    return PrepareEpilogue(ctx, geometry.OutputDims(channels),
                           layers_.back().activation(), ctx.Output("Output"),
                           std::move(gemm));
  }

  bool HasPacked(std::string_view slot) const override {
    return std::ranges::any_of(
        layers_, [&](const Layer& layer) { return layer.HasPacked(slot); });
  }
  bool MayOverwrite(std::string_view slot) const override {
    return slot == "Residual";
  }
  double CountOperations(const ExecutionContext& ctx) const override {
    const ConvGeometry geometry(ctx, false);
    ScratchPlan unused;
    double count = 0;
    for (const BoundLayer& bound : Bind(ctx, geometry, &unused)) {
      count += 2 * static_cast<double>(bound.source.filter->numel()) *
               static_cast<double>(geometry.images * bound.windows[0].output *
                                   bound.windows[1].output);
    }
    return count;
  }

 private:
  std::vector<BoundLayer> Bind(const ExecutionContext& ctx,
                               const ConvGeometry& geometry,
                               ScratchPlan* plan) const {
    std::vector<BoundLayer> layers;
    for (const Layer& layer : layers_) {
      kernels::Windows windows = geometry.windows;
      for (kernels::Window& window : windows) {
        const int64_t size = layers.empty() ? window.input : window.output;
        if (!layer.is_depthwise()) window = {.input = size, .output = size};
      }
      const auto source = layer.Source(ctx);
      layers.push_back({&layer, source, windows,
                        plan->Take(layer.weights().ScratchSize(source))});
    }
    return layers;
  }

  // Returns an empty call if going line by line would not be faster.
  static GemmCall ByLines(const ExecutionContext& ctx,
                          const ConvGeometry& geometry,
                          const std::vector<BoundLayer>& layers,
                          ScratchPlan plan) {
    const bool expands = ctx.HasInput("ExpandFilter");
    const bool projects = ctx.HasInput("ProjectFilter");
    const BoundLayer& middle = layers[expands ? 1 : 0];
    const kernels::SeparableConvolution convolution(
        geometry.images, geometry.windows,
        layers.back().source.filter->dims()[0]);
    const kernels::SeparableConvolution::Form form = {
        middle.source.filter->dims()[0], expands, projects};
    if (!middle.source.convolution.is_depthwise() ||
        !kernels::DepthwiseLine::Suits(geometry.windows) ||
        !convolution.IsFaster(ctx.device_context<CPUDeviceContext>(), form) ||
        (!projects && ctx.HasInput("Residual"))) {
      return {};
    }
    const auto* cpu = &ctx.device_context<CPUDeviceContext>();
    const int64_t scratch_at = plan.Take(convolution.ScratchSize(*cpu, form));
    return [=, input = ctx.Input("Input"), workspace = plan.Workspace(ctx)](
               const kernels::Epilogue& epilogue, float* output) {
      kernels::SeparableConvolution::Layers ready = {
          {}, middle.Ready(workspace), {}};
      if (expands) ready.expand = layers.front().Ready(workspace);
      if (projects) ready.project = layers.back().Ready(workspace);
      (projects ? *ready.project : ready.depthwise).epilogue = epilogue;
      convolution.Run(*cpu, ready, input->data<float>(),
                      ScratchPlan::At(workspace, scratch_at), output);
    };
  }

  static GemmCall ByLayers(const ExecutionContext& ctx,
                           const ConvGeometry& geometry,
                           const std::vector<BoundLayer>& layers,
                           ScratchPlan plan) {
    std::vector<kernels::FastConvolution> convolutions;
    std::vector<int64_t> results_at;
    for (const BoundLayer& bound : layers) {
      const bool is_last = &bound == &layers.back();
      convolutions.push_back(
          {ctx.device_context<CPUDeviceContext>(),
           bound.source.convolution,
           geometry.images,
           bound.windows,
           {.has_residual = is_last && ctx.HasInput("Residual")}});
      const DDim result = {geometry.images, bound.windows[0].output,
                           bound.windows[1].output,
                           bound.source.filter->dims()[0]};
      results_at.push_back(plan.Take(is_last ? Dim(0) : result.numel()));
    }
    return [=, input = ctx.Input("Input"), workspace = plan.Workspace(ctx)](
               const kernels::Epilogue& epilogue, float* output) {
      const float* from = input->data<float>();
      for (size_t i = 0; i < layers.size(); ++i) {
        const bool is_last = i + 1 == layers.size();
        const auto ready = layers[i].Ready(workspace);
        float* to =
            is_last ? output : ScratchPlan::At(workspace, results_at[i]);
        convolutions[i].Run(from, ready.packed,
                            is_last ? epilogue : ready.epilogue, nullptr, to);
        from = to;
      }
    };
  }

  std::vector<Layer> layers_;
};

REGISTER_OPERATOR(separable_conv2d, SeparableConvOp, SeparableConvMaker);
REGISTER_OP_CPU_KERNEL(separable_conv2d, SeparableConvKernel);

}  // namespace
}  // namespace oarlock
