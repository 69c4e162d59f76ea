// Max, average and Lp pooling in 2-D and 3-D, and max pooling with indices.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/pool/pooling.h"
#include "oarlock/kernels/cpu/pool/volume_pooling.h"
#include "oarlock/kernels/cpu/quantized/integer_pooling.h"
#include "oarlock/kernels/cuda/images.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/gpu/gpu_reduction.h"
#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

enum class Form : uint8_t { kPlain, kNorm, kIndexed, kGradient, kQuantized };

template <Form kForm, int kAxes>
class PoolMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    const DataTypeSet floats =
        kForm == Form::kPlain && kAxes == 2 ? kFloatTypes : kWideFloatTypes;
    AddTypeVar("T", kForm == Form::kQuantized ? kByteTypes : floats);
    AddInput("X", "A batch of images.").OfType("T");
    AddOutput("Out", "A batch of images.").OfType("T");
    if (kForm == Form::kGradient) {
      AddInput("Grad", "The gradient of what pooling X gives.").OfType("T");
      AddAttr<std::string>("pooling_type", "What is taken of each window.")
          .InEnum({"max", "avg"});
      AddAttr<bool>("transposed",
                    "Whether Grad has the shape of X instead, and is pooled by "
                    "the maxima of X.")
          .SetDefault(false);
      AddComment(
          "The gradient of a pooling's X. Of equal maxima, the first gets it. "
          "Paddle's differs.");
    } else if (kForm == Form::kPlain) {
      AddAttr<std::string>("pooling_type", "What is taken of each window.")
          .InEnum({"max", "avg"});
      AddComment(
          "The greatest value or the mean of each window of each channel. NaN "
          "wins a maximum.");
    } else if (kForm == Form::kQuantized) {
      AddAttr<std::string>("pooling_type", "What is taken of each window.")
          .InEnum({"max", "avg"});
      for (const char* prefix : {"x", "out"}) {
        AddQuantizationAttrs(*this, prefix);
      }
      AddClampAttrs(*this);
      AddComment(
          "pool2d of quantised bytes. A maximum is one of the bytes as it is, "
          "and a mean is quantised anew.");
    } else if (kForm == Form::kNorm) {
      AddAttr<float>("norm_type", "The exponent p.")
          .SetDefault(2)
          .AddCustomChecker([](float p) {
            OARLOCK_ENFORCE(
                std::isfinite(p) && p != 0,
                errors::InvalidArgument("must be finite and not 0, got %s", p));
          });
      AddComment("sum(X ^ p) ^ (1 / p) over each window of each channel.");
    } else {
      AddOutput("Mask", "Where in X each maximum is.")
          .OfType(kTypes<int32_t>)
          .AsDispensable();
      AddAttr<std::string>(
          "indexing",
          "What Mask counts in: one channel of one image, all of X, or all of "
          "X with each image column-major. Paddle has only the first.")
          .SetDefault("plane")
          .InEnum({"plane", "tensor", "tensor_by_columns"});
      AddComment(
          "The greatest value of each window of each channel, and its place.");
    }
    AddWindows();
    if (kForm == Form::kGradient) {
      AddSample({{"X", DDim{2, 3, 4, 6, 2}.Slice(0, kAxes + 2)},
                 {"Grad", DDim{2, 3, 3, 5, 1}.Slice(0, kAxes + 2)}},
                {{"ksize", std::vector<int>(kAxes, 2)}});
    } else if (kAxes == 2) {
      AddSample({{"X", {2, 3, 7, 6}}},
                {{"ksize", {3, 2}}, {"strides", {2, 2}}, {"paddings", {1, 0}}});
    } else {
      AddSample({{"X", {2, 3, 4, 5, 3}}}, {{"ksize", {2, 3, 2}}});
    }
  }

 private:
  void AddWindows() {
    // Exporters leave anything here, -1 too, when the pooling is global.
    AddAttr<std::vector<int>>(
        "ksize", "The window's size, or if `adaptive`, the output's.")
        .SetDefault(std::vector<int>(kAxes, 1));
    AddInput("KsizeTensor",
             "Overrides `ksize`: one tensor, or one for each axis.")
        .AsDuplicable()
        .OfType(kIndexTypes)
        .AsDispensable()
        .DecidesShape();
    (kForm == Form::kIndexed ? AddSlidingAttrs : AddWindowAttrs)(*this, kAxes);
    AddAttr<bool>("global_pooling", "Whether one window covers each image.")
        .SetDefault(false);
    AddAttr<bool>("adaptive", "Whether windows divide the image evenly.")
        .SetDefault(false);
    if (kForm != Form::kNorm && kForm != Form::kIndexed) {
      AddAttr<bool>(
          "exclusive",
          "Whether means leave the padding out. If not, as much counts "
          "after the image as there is before it.")
          .SetDefault(true);
    }
    AddAttr<bool>("ceil_mode", "Whether a last window may hang over the end.")
        .SetDefault(false);
    AddPerAxisAttr(*this, "dilations",
                   "The distance between a window's taps. Paddle lacks it.",
                   kAxes);
    AddAttr<bool>("exact_padding",
                  "As in ONNX, and unlike Paddle: the padding after the image "
                  "counts as it is, and `ceil_mode` starts no window there.")
        .SetDefault(false);
  }
};

int AxesOf(const OpContext& ctx) {
  return static_cast<int>(ctx.Attr<std::vector<int>>("strides").size());
}

bool IsAdaptive(const OpContext& ctx) {
  return ctx.Attr<bool>("global_pooling") || ctx.Attr<bool>("adaptive");
}

// Before a run, only the constants among `given` have values.
DDim Ksize(const OpContext& ctx, std::span<const Tensor* const> given) {
  const int axes = AxesOf(ctx);
  if (ctx.Attr<bool>("global_pooling")) return DDim(std::vector(axes, 1));
  std::vector<int> ksize;
  if (given.empty()) ksize = ctx.Attr<std::vector<int>>("ksize");
  for (const Tensor* sizes : given) {
    if (!sizes->IsInitialized()) return DDim::Unknown(axes);
    for (int i = 0; i < std::min<int64_t>(sizes->numel(), axes + 1); ++i) {
      ksize.push_back(sizes->at(i).To<int>());
    }
  }
  OARLOCK_ENFORCE(
      std::ssize(ksize) == axes && std::ranges::min(ksize) > 0,
      errors::InvalidArgument("ksize must hold %d positive numbers, got %s",
                              axes, Attribute(ksize)));
  return DDim(ksize);
}

kernels::Window PoolWindow(const OpContext& ctx, int axis, int64_t input,
                           int64_t size) {
  kernels::Window window = WindowOf(
      ctx, axis, input, size, ctx.Attr<std::vector<int>>("dilations")[axis]);
  OARLOCK_ENFORCE_GT(input, 0, errors::InvalidArgument("the images are empty"));
  if (IsAdaptive(ctx)) {
    window.output = window.size;
    return window;
  }
  const bool ceil = ctx.Attr<bool>("ceil_mode");
  // Paddle's division rounds toward zero, so it gives one window to an image
  // that is less than a stride too small, and published models rely on that.
  // ONNX Runtime does the same.
  const int64_t padded = input + window.pad_before + window.pad_after;
  const int64_t shortfall =
      window.extent() - padded - (ceil ? window.stride - 1 : 0);
  window.output = shortfall > 0 && shortfall < window.stride
                      ? 1
                      : CountPositions(window, ceil);
  const int64_t last = (window.output - 1) * window.stride;
  if (ceil && ctx.Attr<bool>("exact_padding") &&
      last >= input + window.pad_before) {
    --window.output;
  }
  return window;
}

class PoolOp : public ChannelsLastOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_format");
    ImageDims image =
        ImageDims::From(ctx->GetInputDim("X"), channels_last, AxesOf(*ctx));
    const DDim ksize = Ksize(*ctx, ctx->Inputs("KsizeTensor"));
    for (int axis = 0; axis < image.size.size(); ++axis) {
      Dim& size = image.size[axis];
      if (size.is_known() && ksize[axis].is_known()) {
        size = PoolWindow(*ctx, axis, size, ksize[axis]).output;
      } else {
        size = IsAdaptive(*ctx) ? ksize[axis] : Dim();
      }
    }
    const DDim pooled = image.ToDims(channels_last);
    if (ctx->HasInput("Grad")) {
      const bool is_transposed = ctx->Attr<bool>("transposed");
      MatchInputDim(*ctx, "Grad",
                    is_transposed ? ctx->GetInputDim("X") : pooled);
      return ctx->SetOutputDim("Out",
                               is_transposed ? pooled : ctx->GetInputDim("X"));
    }
    ctx->SetOutputDim("Out", pooled);
    if (ctx->HasOutput("Mask")) ctx->SetOutputDim("Mask", pooled);
    ctx->ShareLoD("X", "Out");
  }
};

using kernels::VolumePooling;

VolumePooling::Steps IndexSteps(const OpContext& ctx, const DDim& x) {
  const auto& indexing = ctx.Attr<std::string>("indexing");
  Strides strides = RowMajorStrides(x);
  OARLOCK_ENFORCE_LE(
      indexing == "plane" ? strides[1] : int64_t{x.numel()}, INT32_MAX,
      errors::OutOfRange("X %s is too large for int32 indices", x));
  if (indexing == "plane") strides[0] = strides[1] = 0;
  if (indexing == "tensor_by_columns") {
    for (int axis = 2; axis < x.size(); ++axis) {
      strides[axis] = x.Slice(2, axis).numel();
    }
  }
  return StepsOf(strides, x.size() - 2, /*channels_last=*/false);
}

VolumePooling PoolingOf(const ExecutionContext& ctx, const Tensor& pooled) {
  const Tensor& x = *ctx.Input("X");
  const int axes = AxesOf(ctx);
  const bool channels_last = HasChannelsLast(ctx, "data_format");
  const auto image = ImageDims::From(x.dims(), channels_last, axes);
  VolumePooling pooling = {
      .volumes = image.images,
      .channels = image.channels,
      .windows = {kernels::Window{.input = 1, .output = 1}},
      .input_steps = StepsOf(x.strides(), axes, channels_last),
      .output_steps = StepsOf(pooled.strides(), axes, channels_last),
      .kind = VolumePooling::Kind::kMax,
      .is_adaptive = IsAdaptive(ctx),
      .counts_padding =
          ctx.HasAttr("exclusive") && !ctx.Attr<bool>("exclusive"),
      .has_exact_padding = ctx.Attr<bool>("exact_padding")};
  const DDim ksize = Ksize(ctx, ctx.MultiInput("KsizeTensor"));
  for (int axis = 0; axis < axes; ++axis) {
    pooling.windows[3 - axes + axis] =
        PoolWindow(ctx, axis, image.size[axis], ksize[axis]);
  }
  if (ctx.HasAttr("indexing")) {
    pooling.index_steps = IndexSteps(ctx, x.dims());
  } else if (ctx.HasAttr("norm_type")) {
    pooling.kind = VolumePooling::Kind::kNorm;
    pooling.exponent = ctx.Attr<float>("norm_type");
  } else if (ctx.Attr<std::string>("pooling_type") == "avg") {
    pooling.kind = VolumePooling::Kind::kMean;
  }
  return pooling;
}

// Returns the pooling in the vectorised kernels' form, if they support it.
std::optional<kernels::Pooling> AsPlainPooling(const OpContext& ctx,
                                               const VolumePooling& general) {
  const kernels::Windows windows = {general.windows[1], general.windows[2]};
  if (AxesOf(ctx) == 3 || general.kind == VolumePooling::Kind::kNorm ||
      windows[0].dilation != 1 || windows[1].dilation != 1) {
    return std::nullopt;
  }
  return kernels::Pooling{.images = general.volumes,
                          .channels = general.channels,
                          .windows = windows,
                          .is_max = general.kind == VolumePooling::Kind::kMax,
                          .is_adaptive = general.is_adaptive,
                          .counts_padding = general.counts_padding,
                          .has_exact_padding = general.has_exact_padding};
}

template <typename T>
class PoolKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    Tensor* mask = ctx.HasOutput("Mask") ? ctx.Output("Mask") : nullptr;
    const auto* cpu = &ctx.device_context<CPUDeviceContext>();
    const VolumePooling general = PoolingOf(ctx, *out);
    const std::optional<kernels::Pooling> plain = AsPlainPooling(ctx, general);
    if (!plain || mask != nullptr) {
      return [=] {
        kernels::PoolVolumes(*cpu, general, x->data<T>(), out->data<T>(),
                             mask == nullptr ? nullptr : mask->data<int32_t>());
      };
    }
    const kernels::Pooling pooling = *plain;
    const kernels::Windows& windows = pooling.windows;
    if (std::is_same_v<T, float> && kernels::IsGlobalMean(pooling)) {
      const kernels::Images images = {pooling.images,
                                      windows[0].input * windows[1].input,
                                      pooling.channels};
      return [=, scratch = ctx.Workspace(kernels::GlobalMeanScratch(images) *
                                         sizeof(float))] {
        kernels::GlobalMean(*cpu, images, x->data<float>(),
                            static_cast<float*>(scratch->raw_data()),
                            out->data<float>());
      };
    }
    return [=] { kernels::Pool(*cpu, pooling, x->data<T>(), out->data<T>()); };
  }
};

class QuantizedPoolKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const kernels::ByteFormat to = FormatOf(ctx, "out", x->dtype());
    kernels::ByteRange range = ClampedRangeOf(ctx, x->dtype());
    range.zero = to.zero;
    return [=, from = FormatOf(ctx, "x", x->dtype()),
            pooling = PoolingOf(ctx, *out),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      kernels::PoolBytes(*cpu, pooling, from, to.scale, range, x->raw_data(),
                         out->raw_data());
    };
  }
};

class GpuPoolKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const VolumePooling pooling = PoolingOf(ctx, *out);
    if (pooling.is_adaptive &&
        out->numel() == pooling.volumes * pooling.channels) {
      using Kind = cuda::Reduction::Kind;
      const int height = HasChannelsLast(ctx, "data_format") ? 1 : 2;
      return PrepareGpuReduction(
          ctx,
          pooling.kind == VolumePooling::Kind::kMax ? Kind::kMax : Kind::kMean,
          AxisSet().set(height).set(height + 1));
    }
    const auto prepare = [&]<typename T, int kWidth>() -> Launch {
      return [=, gpu = &GpuOf(ctx)] {
        cuda::ForEachIndex(
            *gpu, out->numel() / kWidth,
            cuda::PoolPixel<T, kWidth>{pooling, x->data<T>(), out->data<T>()});
      };
    };
    return cuda::VisitPacks(x->dtype(), pooling.channels, prepare);
  }
};

REGISTER_OPERATOR(pool2d, PoolOp, PoolMaker<Form::kPlain, 2>);
REGISTER_OP_KERNELS(pool2d, PoolKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(pool2d, GpuPoolKernel, cuda::kGpuFloatTypes);
REGISTER_OP_WITHOUT_GRADIENT(quantized_pool2d, PoolOp,
                             PoolMaker<Form::kQuantized, 2>);
REGISTER_OP_KERNELS(quantized_pool2d, QuantizedPoolKernel, kByteTypes);
REGISTER_OPERATOR(pool3d, PoolOp, PoolMaker<Form::kPlain, 3>);
REGISTER_OP_KERNELS(pool3d, PoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(lp_pool2d, PoolOp, PoolMaker<Form::kNorm, 2>);
REGISTER_OP_KERNELS(lp_pool2d, PoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(lp_pool3d, PoolOp, PoolMaker<Form::kNorm, 3>);
REGISTER_OP_KERNELS(lp_pool3d, PoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(max_pool2d_with_index, PoolOp, PoolMaker<Form::kIndexed, 2>);
REGISTER_OP_KERNELS(max_pool2d_with_index, PoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(max_pool3d_with_index, PoolOp, PoolMaker<Form::kIndexed, 3>);
REGISTER_OP_KERNELS(max_pool3d_with_index, PoolKernel, kWideFloatTypes);

template <typename T>
class PoolGradKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Tensor* grad = ctx.Input("Grad");
    Tensor* out = ctx.Output("Out");
    const auto* cpu = &ctx.device_context<CPUDeviceContext>();
    const bool is_transposed = ctx.Attr<bool>("transposed");
    const VolumePooling general = PoolingOf(ctx, is_transposed ? *out : *grad);
    const auto plain = AsPlainPooling(ctx, general);
    if (std::is_same_v<T, float> && plain && plain->is_max && !is_transposed) {
      return [=] {
        kernels::MaxPoolGrad(*cpu, *plain, x->data<float>(),
                             grad->data<float>(), out->data<float>());
      };
    }
    return [=] {
      kernels::ApplyPoolingMap(*cpu, general, x->data<T>(),
                               /*is_backward=*/!is_transposed, grad->data<T>(),
                               out->data<T>());
    };
  }
};

REGISTER_OPERATOR(pool2d_grad, PoolOp, PoolMaker<Form::kGradient, 2>);
REGISTER_OP_KERNELS(pool2d_grad, PoolGradKernel, kWideFloatTypes);
REGISTER_OPERATOR(pool3d_grad, PoolOp, PoolMaker<Form::kGradient, 3>);
REGISTER_OP_KERNELS(pool3d_grad, PoolGradKernel, kWideFloatTypes);

void PoolGradient(const GradContext& ctx) {
  ExprInputs inputs = ctx.Inputs();
  inputs.emplace_back("Grad", ctx.OutputGrad("Out"));
  AttributeMap attrs = ctx.Attrs();
  if (attrs.erase("indexing") > 0) attrs["pooling_type"] = "max";
  ctx.SetInputGrad("X", Apply(AxesOf(ctx) == 2 ? "pool2d_grad" : "pool3d_grad",
                              inputs, attrs));
}

void PoolGradGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad("X", Expr());
  ctx.SetInputGrad("Grad", [&] {
    return ApplyAgain(ctx, {{"Grad", grad}},
                      {{"transposed", !ctx.Attr<bool>("transposed")}});
  });
}

REGISTER_OP_GRADIENT(pool2d, PoolGradient);
REGISTER_OP_GRADIENT(pool3d, PoolGradient);
REGISTER_OP_GRADIENT(max_pool2d_with_index, PoolGradient);
REGISTER_OP_GRADIENT(max_pool3d_with_index, PoolGradient);
REGISTER_OP_GRADIENT(pool2d_grad, PoolGradGradient);
REGISTER_OP_GRADIENT(pool3d_grad, PoolGradGradient);

}  // namespace
}  // namespace oarlock
