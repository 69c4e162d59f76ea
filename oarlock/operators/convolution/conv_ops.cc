// Convolutions in 2-D and 3-D: plain, depthwise and transposed.

#include <vector>

#include "oarlock/kernels/cpu/conv/volume_convolution.h"
#include "oarlock/operators/convolution/conv.h"
#include "oarlock/operators/convolution/conv_gpu_kernel.h"
#include "oarlock/operators/convolution/conv_kernels.h"

namespace oarlock {
namespace {

template <bool kTransposed, int kAxes = 2>
struct Maker : ConvMaker {
  Maker() : ConvMaker(kTransposed, kAxes) {}
};

template <bool kTransposed, int kAxes = 2>
struct Conv : ConvOp {
  Conv() : ConvOp(kTransposed, kAxes) {}
};

template <bool kTransposed, typename T>
class VolumeConvKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Tensor* filter = ctx.Input("Filter");
    const Tensor* bias = ctx.Input("Bias");
    Tensor* output = ctx.Output("Output");
    const bool channels_last = HasChannelsLast(ctx, "data_format");
    const auto volume = ImageDims::From(input->dims(), channels_last, 3);
    const auto window = [&](int axis) {
      return ConvWindow(ctx, kTransposed, axis, volume.size[axis],
                        filter->dims()[2 + axis]);
    };
    const kernels::VolumeConvolution<T> convolution(
        filter->dims(), ctx.Attr<int>("groups"), kTransposed, channels_last,
        {window(0), window(1), window(2)});
    Tensor* scratch = ctx.Workspace(convolution.scratch_size() * sizeof(T));
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      convolution.Run(*cpu, volume.images, input->data<T>(), filter->data<T>(),
                      bias == nullptr ? nullptr : bias->data<T>(),
                      static_cast<T*>(scratch->raw_data()), output->data<T>());
    };
  }
};

REGISTER_OPERATOR(conv2d, Conv<false>, Maker<false>);
REGISTER_OP_CPU_KERNEL(conv2d, FloatConvKernel, DoubleConvKernel);
REGISTER_GPU_KERNELS(conv2d, GpuConvKernel, cuda::kGpuFloatTypes);
REGISTER_OP_VERSION(conv2d).AddCheckpoint(
    "Paddle added use_addto, a back-end switch.", OpVersionDesc());

// Paddle's names for convolutions with as many groups as input channels.
REGISTER_OPERATOR(depthwise_conv2d, Conv<false>, Maker<false>);
REGISTER_OP_CPU_KERNEL(depthwise_conv2d, FloatConvKernel, DoubleConvKernel);
REGISTER_GPU_KERNELS(depthwise_conv2d, GpuConvKernel, cuda::kGpuFloatTypes);
REGISTER_OP_VERSION(depthwise_conv2d)
    .AddCheckpoint("Paddle added use_addto, a back-end switch.",
                   OpVersionDesc());

OpVersionDesc OutputPaddingAdded() {
  return OpVersionDesc().NewAttr("output_padding", "Extra lines and columns.",
                                 std::vector<int>());
}

REGISTER_OPERATOR(depthwise_conv2d_transpose, Conv<true>, Maker<true>);
REGISTER_OP_CPU_KERNEL(depthwise_conv2d_transpose, FloatConvKernel,
                       DoubleConvKernel);
REGISTER_GPU_KERNELS(depthwise_conv2d_transpose, GpuConvKernel,
                     cuda::kGpuFloatTypes);
REGISTER_OP_VERSION(depthwise_conv2d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded());

REGISTER_OPERATOR(conv2d_transpose, Conv<true>, Maker<true>);
REGISTER_OP_CPU_KERNEL(conv2d_transpose, FloatConvKernel, DoubleConvKernel);
REGISTER_GPU_KERNELS(conv2d_transpose, GpuConvKernel, cuda::kGpuFloatTypes);
REGISTER_OP_VERSION(conv2d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded())
    .AddCheckpoint("Paddle added two back-end switches.", OpVersionDesc());

REGISTER_OPERATOR(conv3d, Conv<false, 3>, Maker<false, 3>);
REGISTER_OP_CPU_KERNEL(conv3d, VolumeConvKernel<false, float>,
                       VolumeConvKernel<false, double>);
REGISTER_OP_VERSION(conv3d).AddCheckpoint(
    "Paddle added use_addto, a back-end switch.", OpVersionDesc());

REGISTER_OPERATOR(conv3d_transpose, Conv<true, 3>, Maker<true, 3>);
REGISTER_OP_CPU_KERNEL(conv3d_transpose, VolumeConvKernel<true, float>,
                       VolumeConvKernel<true, double>);
REGISTER_OP_VERSION(conv3d_transpose)
    .AddCheckpoint("Added output_padding.", OutputPaddingAdded());

}  // namespace
}  // namespace oarlock
