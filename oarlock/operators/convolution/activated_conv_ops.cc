#include "oarlock/operators/common/piecewise.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/convolution/conv_gpu_kernel.h"
#include "oarlock/operators/convolution/conv_kernels.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <bool kTransposed>
class ActivatedConvMaker : public ConvMaker {
 public:
  ActivatedConvMaker() : ConvMaker(kTransposed, 2) {}

  void Make() override {
    Declare(kTypes<float>);
    DeclareResidual(*this);
    if (!kTransposed) {
      AddInput("Gate",
               "For a dense 1x1 filter: one pixel for each image, by which "
               "Input is multiplied.")
          .OfType("T")
          .AsDispensable();
      AddAttr<bool>("sums_directly", "Whether Winograd's method is ruled out.")
          .SetDefault(false);
    }
    FusedActivation::Declare(*this);
    AddSamples(
        {{"activation", ToAttribute({.kind = kernels::Activation::Kind::kLeaky,
                                     .slope = 0.1F})}});
    AddComment(InternalOpComment("A convolution and what follows it."));
  }
};

template <bool kTransposed>
class ActivatedConvOp : public ConvOp {
 public:
  ActivatedConvOp() : ConvOp(kTransposed, 2) {}

  void InferShape(InferShapeContext* ctx) const override {
    if (ctx->HasInput("Gate")) {
      const bool channels_last = HasChannelsLast(*ctx, "data_format");
      ImageDims pixel =
          ImageDims::From(ctx->GetInputDim("Input"), channels_last);
      pixel.size = {1, 1};
      MatchInputDim(*ctx, "Gate", pixel.ToDims(channels_last));
      MatchInputDim(*ctx, "Filter", {Dim(), pixel.channels, 1, 1});
    }
    ctx->SetOutputDim("Output", WithResidual(*ctx, OutputDims(*ctx)));
    ctx->ShareLoD("Input", "Output");
  }
};

REGISTER_OPERATOR(activated_conv2d, ActivatedConvOp<false>,
                  ActivatedConvMaker<false>);
REGISTER_OP_CPU_KERNEL(activated_conv2d, FloatConvKernel);
REGISTER_GPU_KERNELS(activated_conv2d, GpuConvKernel, kTypes<float>);
REGISTER_OPERATOR(activated_conv2d_transpose, ActivatedConvOp<true>,
                  ActivatedConvMaker<true>);
REGISTER_OP_CPU_KERNEL(activated_conv2d_transpose, FloatConvKernel);
REGISTER_GPU_KERNELS(activated_conv2d_transpose, GpuConvKernel, kTypes<float>);

}  // namespace
}  // namespace oarlock
