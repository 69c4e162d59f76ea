#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/quantization/integer_layer.h"
#include "oarlock/operators/quantization/quantization.h"

namespace oarlock {
namespace {

constexpr LayerSlots kConvSlots = {"Input", "Filter", "Output"};

class QuantizedConvMaker : public ConvMaker {
 public:
  QuantizedConvMaker() : ConvMaker(/*is_transposed=*/false, 2) {}

  void Make() override {
    DeclareIntegerLayer(*this, kConvSlots, "A batch of images.",
                        "[out, in / groups, height, width]");
    DeclareAttrs();
    AddIntegerLayerSamples(*this,
                           {{"Input", {2, 4, 7, 6}}, {"Filter", {5, 4, 3, 3}}});
    AddComment(
        "A 2-D convolution of 8-bit integers, less their zero points. Its "
        "int32 sums are exact on every processor.");
  }
};

class QuantizedConvOp : public ConvOp {
 public:
  QuantizedConvOp() : ConvOp(/*is_transposed=*/false, 2) {}

  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = OutputDims(*ctx);
    ctx->SetOutputDim(
        "Output", CheckIntegerLayer(*ctx, dims, ctx->GetInputDim("Filter")[0]));
    ctx->ShareLoD("Input", "Output");
  }
};

class QuantizedConvKernel : public IntegerLayerKernel {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit QuantizedConvKernel(const ExecutionContext& ctx)
      : IntegerLayerKernel(ctx, kConvSlots) {
    const Tensor& filter = *ctx.Input("Filter");
    if (!filter.IsInitialized()) return;
    CheckWeights(filter.dims(), DDim::UnknownRank(), ctx.Attr<int>("groups"),
                 /*is_transposed=*/false);
    PackIfConstant(ctx, FilterOf(ctx));
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareStrided(ctx, 0);
  }

  Launch PrepareStrided(const ExecutionContext& ctx,
                        int64_t pitch) const override {
    const ConvGeometry geometry(ctx, /*is_transposed=*/false);
    const kernels::IntegerFilter filter = FilterOf(ctx);
    return PrepareLayer(
        ctx,
        {filter,
         {geometry.images, filter.dims[1] * filter.groups, geometry.windows},
         geometry.OutputDims(filter.dims[0])},
        pitch);
  }

  double CountOperations(const ExecutionContext& ctx) const override {
    return CountConvOperations(ctx);
  }

 private:
  static kernels::IntegerFilter FilterOf(const ExecutionContext& ctx) {
    const Tensor& filter = *ctx.Input("Filter");
    const auto are_ones = [&](const char* name) {
      return ctx.Attr<std::vector<int>>(name) == std::vector{1, 1};
    };
    return {.dims = filter.dims(),
            .strides = filter.strides(),
            .groups = ctx.Attr<int>("groups"),
            .has_dense_lines = ctx.Attr<std::vector<int>>("dilations")[1] == 1,
            .has_unit_steps = are_ones("strides") && are_ones("dilations")};
  }
};

REGISTER_OP_WITHOUT_GRADIENT(quantized_conv2d, QuantizedConvOp,
                             QuantizedConvMaker);
REGISTER_OP_KERNELS(quantized_conv2d, QuantizedConvKernel, kByteTypes);

}  // namespace
}  // namespace oarlock
