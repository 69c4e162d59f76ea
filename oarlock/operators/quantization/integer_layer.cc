#include "oarlock/operators/quantization/integer_layer.h"

#include <memory>
#include <utility>

#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// Throws unless the slot has one element, or one for each channel.
void CheckPerChannel(const InferShapeContext& ctx, const char* slot,
                     Dim channels) {
  if (!ctx.HasInput(slot)) return;
  const DDim dims = ctx.GetInputDim(slot);
  OARLOCK_ENFORCE(
      dims.size() <= 1 &&
          (Compatible(dims.numel(), 1) || Compatible(dims.numel(), channels)),
      errors::InvalidArgument("%s must have one element, or one for each of %s "
                              "channels, but has shape %s",
                              slot, channels, dims));
}

template <typename T>
std::span<const T> ElementsOrNone(const Tensor* tensor) {
  if (tensor == nullptr) return {};
  return {tensor->data<T>(), static_cast<size_t>(tensor->numel())};
}

void ReadZeroPoints(const Tensor* tensor, std::vector<int32_t>* zeros) {
  zeros->assign(tensor == nullptr ? 1 : tensor->numel(), 0);
  for (size_t i = 0; tensor != nullptr && i < zeros->size(); ++i) {
    (*zeros)[i] = tensor->at(static_cast<int64_t>(i)).To<int32_t>();
  }
}

}  // namespace

void DeclareIntegerLayer(OpProtoAndCheckerMaker& maker, LayerSlots slots,
                         std::string_view input, std::string_view weights) {
  const auto optional = [&](const char* name, const char* comment, auto dtype) {
    maker.AddInput(name, comment).OfType(dtype).AsDispensable();
  };
  maker.AddTypeVar("I", kByteTypes);
  maker.AddTypeVar("W", kByteTypes);
  maker.AddTypeVar("T", kByteTypes | kTypes<int32_t, float>);
  maker.AddInput(slots.input, input).OfType("I");
  maker.AddInput(slots.weights, weights).OfType("W");
  optional("InputZeroPoint", "One element, which is subtracted from the input.",
           "I");
  optional(
      "WeightZeroPoint",
      "Subtracted from the weights: one element, or one per output channel.",
      "W");
  optional("IntegerBias", "Added to the sums, one per output channel.",
           DataType::kInt32);
  optional("Scale",
           "Multiplies the sums: one element, or one per output channel. An "
           "int32 result has none, nor anything after it.",
           DataType::kFloat32);
  optional("Bias", "Added next, one per output channel.", DataType::kFloat32);
  optional("Table",
           "For a result of bytes: 256 entries, in which they are looked up "
           "once rounded.",
           "T");
  optional("Residual",
           "To a float32 result it is added before the activation. To bytes it "
           "is added last, as quantized_add adds its Y.",
           "T");
  maker.AddOutput(slots.output, "The result.").OfType("T");
  maker.AddDtypeAttr("dtype", "T", "The dtype of the result.")
      .SetDefault(DataType::kInt32);
  FusedActivation::Declare(maker);
  maker
      .AddAttr<int>(
          "zero_point",
          "Added to a result of bytes, after rounding with ties to even.")
      .SetDefault(0);
  AddClampAttrs(maker);
  for (const char* prefix : {"x", "y", "out"}) {
    AddQuantizationAttrs(maker, prefix);
  }
  maker
      .AddAttr<std::vector<int>>(
          "out_range",
          "The least and the greatest byte after Residual is added.")
      .SetDefault({-128, 255})
      .AddCustomChecker([](const std::vector<int>& range) {
        OARLOCK_ENFORCE(
            range.size() == 2 && range[0] <= range[1],
            errors::InvalidArgument("must hold two numbers, in order"));
      });
}

void AddIntegerLayerSamples(OpProtoAndCheckerMaker& maker,
                            std::vector<SampleInput> factors) {
  maker.AddSample(factors, {{"dtype", DataType::kInt32}});
  factors.push_back({"Scale", {}, {0.125}});
  for (const DataType dtype : {DataType::kFloat32, DataType::kInt8}) {
    maker.AddSample(factors, {{"dtype", dtype}});
  }
}

DDim CheckIntegerLayer(const InferShapeContext& ctx, const DDim& dims,
                       Dim channels) {
  CheckOneElement(ctx, "InputZeroPoint");
  CheckPerChannel(ctx, "WeightZeroPoint", channels);
  CheckPerChannel(ctx, "Scale", channels);
  for (const char* slot : {"IntegerBias", "Bias"}) {
    if (ctx.HasInput(slot)) MatchInputDim(ctx, slot, {channels});
  }
  const auto dtype = static_cast<DataType>(ctx.Attr<int>("dtype"));
  const bool is_int32 = dtype == DataType::kInt32;
  OARLOCK_ENFORCE(
      is_int32 || ctx.HasInput("Scale"),
      errors::InvalidArgument("a result of %s needs a Scale", dtype));
  for (const char* slot : {"Scale", "Bias", "Residual", "Table"}) {
    const bool is_allowed = slot == std::string_view("Table")
                                ? kByteTypes.contains(dtype)
                                : !is_int32;
    OARLOCK_ENFORCE(
        is_allowed || !ctx.HasInput(slot),
        errors::InvalidArgument("a result of %s takes no %s", dtype, slot));
  }
  if (dtype == DataType::kFloat32) return WithResidual(ctx, dims);
  if (ctx.HasInput("Table")) MatchInputDim(ctx, "Table", {256});
  return ctx.HasInput("Residual") ? MatchInputDim(ctx, "Residual", dims) : dims;
}

IntegerLayerKernel::IntegerLayerKernel(const ExecutionContext& ctx,
                                       LayerSlots slots)
    : slots_(slots), activation_(ctx) {
  const DataType dtype = ctx.Output(slots.output)->dtype();
  const kernels::Epilogue epilogue = activation_.epilogue();
  OARLOCK_ENFORCE(
      dtype == DataType::kFloat32 ||
          (epilogue.function == nullptr &&
           epilogue.activation.kind == kernels::Activation::Kind::kIdentity),
      errors::InvalidArgument("a result of %s takes no activation", dtype));
  if (!kByteTypes.contains(dtype)) return;
  range_ = ClampedRangeOf(ctx, dtype);
  range_.zero = ZeroPointOf(ctx, "zero_point", dtype);
  const kernels::ByteFormat out = FormatOf(ctx, "out", dtype);
  const kernels::ByteRange full = FullRangeOf(dtype);
  const auto bound = [&](int index) {
    return std::clamp(ctx.Attr<std::vector<int>>("out_range")[index], full.low,
                      full.high);
  };
  add_residual_ = {false,
                   FormatOf(ctx, "x", dtype),
                   FormatOf(ctx, "y", dtype),
                   out.scale,
                   {out.zero, bound(0), bound(1)}};
}

void IntegerLayerKernel::PackIfConstant(const ExecutionContext& ctx,
                                        kernels::IntegerFilter filter) {
  const Tensor* weights = ctx.Input(slots_.weights);
  const Tensor* zero = ctx.Input("WeightZeroPoint");
  // Where the input has no rank yet, the shape rule has not checked their
  // number.
  if (zero != nullptr &&
      (!zero->IsInitialized() ||
       (zero->numel() != 1 && zero->numel() != filter.dims[0]))) {
    return;
  }
  std::vector<int32_t> zeros;
  ReadZeroPoints(zero, &zeros);
  filter.data = weights->raw_data();
  filter.dtype = weights->dtype();
  filter.zero_points = zeros;
  constant_weights_.emplace().Pack(filter);
}

// The state of one launch.
class IntegerLayerKernel::Call {
 public:
  Call(const IntegerLayerKernel& kernel, const ExecutionContext& ctx,
       Shapes shapes, int64_t pitch)
      : kernel_(kernel),
        shapes_(std::move(shapes)),
        cpu_(ctx.device_context<CPUDeviceContext>()),
        input_(ctx.Input(kernel.slots_.input)),
        weights_(ctx.Input(kernel.slots_.weights)),
        input_zero_(ctx.Input("InputZeroPoint")),
        weight_zero_(ctx.Input("WeightZeroPoint")),
        integer_bias_(ctx.Input("IntegerBias")),
        scale_(ctx.Input("Scale")),
        bias_(ctx.Input("Bias")),
        table_(ctx.Input("Table")),
        residual_(ctx.Input("Residual")),
        dtype_(ctx.Output(kernel.slots_.output)->dtype()),
        layer_(
            kernel.constant_weights_ ? &*kernel.constant_weights_ : PackZeros(),
            shapes_.input, pitch > 0 ? pitch : int64_t{shapes_.filter.dims[0]}),
        workspace_(ctx.Workspace(layer_.ScratchBytes(cpu_))) {}

  void Run(const kernels::Epilogue& floats, void* output) {
    kernels::IntegerEpilogue epilogue = {
        dtype_,
        ElementsOrNone<int32_t>(integer_bias_),
        ElementsOrNone<float>(scale_),
        ElementsOrNone<float>(bias_),
        floats,
        kernel_.range_,
        table_ == nullptr ? nullptr : Bytes(table_),
        &kernel_.add_residual_};
    const int zero = input_zero_ == nullptr ? 0 : input_zero_->at(0).To<int>();
    const auto& [images, channels, windows, is_signed] = shapes_.input;
    const int64_t input_size =
        images * channels * windows[0].input * windows[1].input;
    const int64_t output_size =
        shapes_.dims.numel() / std::ssize(shapes_.batch);
    int64_t at = 0;
    int64_t packed = -1;
    for (const auto [input, filter] : shapes_.batch) {
      if (!kernel_.constant_weights_ &&
          std::exchange(packed, filter) != filter) {
        Pack(filter);
      }
      if (floats.residual != nullptr) {
        epilogue.floats.residual = floats.residual + at;
      }
      if (residual_ != nullptr && dtype_ != DataType::kFloat32) {
        epilogue.residual = Bytes(residual_) + at;
      }
      layer_.Run(cpu_, Bytes(input_) + (input * input_size), zero, epilogue,
                 workspace_->raw_data(),
                 static_cast<std::byte*>(output) + (at * SizeOf(dtype_)));
      at += output_size;
    }
  }

 private:
  static const uint8_t* Bytes(const Tensor* tensor) {
    return static_cast<const uint8_t*>(tensor->raw_data());
  }

  // The layer's offsets follow from the filter's shape, whatever it holds.
  const kernels::IntegerWeights* PackZeros() {
    const uint8_t zero = 0;
    kernels::IntegerFilter filter = shapes_.filter;
    ReadZeroPoints(nullptr, &zeros_);
    filter.data = &zero;
    filter.strides = {};
    filter.zero_points = zeros_;
    own_weights_.PackQuickly(filter);
    return &own_weights_;
  }

  void Pack(int64_t index) {
    kernels::IntegerFilter filter = shapes_.filter;
    ReadZeroPoints(weight_zero_, &zeros_);
    filter.data = Bytes(weights_) + (index * filter.dims.numel());
    filter.dtype = weights_->dtype();
    filter.zero_points = zeros_;
    own_weights_.PackQuickly(filter);
  }

  const IntegerLayerKernel& kernel_;
  Shapes shapes_;
  const CPUDeviceContext& cpu_;
  const Tensor* input_;
  const Tensor* weights_;
  const Tensor* input_zero_;
  const Tensor* weight_zero_;
  const Tensor* integer_bias_;
  const Tensor* scale_;
  const Tensor* bias_;
  const Tensor* table_;
  const Tensor* residual_;
  DataType dtype_;
  // For weights that are no constants.
  std::vector<int32_t> zeros_;
  kernels::IntegerWeights own_weights_;
  kernels::IntegerConvolution layer_;
  Tensor* workspace_;
};

Launch IntegerLayerKernel::PrepareLayer(const ExecutionContext& ctx,
                                        Shapes shapes, int64_t pitch) const {
  if (pitch > 0 && (ctx.HasInput("Residual") || shapes.batch.size() > 1)) {
    return {};
  }
  Tensor* out = ctx.Output(slots_.output);
  const DDim dims = shapes.dims;
  shapes.input.is_signed =
      ctx.GetInputDataType(slots_.input) == DataType::kInt8;
  const auto call =
      std::make_shared<Call>(*this, ctx, std::move(shapes), pitch);
  if (out->dtype() != DataType::kFloat32) {
    return [call, out] { call->Run({}, out->raw_data()); };
  }
  return PrepareEpilogue(
      ctx, dims, activation_, out,
      [call](const kernels::Epilogue& epilogue, float* output) {
        call->Run(epilogue, output);
      });
}

}  // namespace oarlock
