// 2-D convolutions whose taps are moved by learned offsets. The taps are
// sampled into rows, which a 1x1 convolution then multiplies.

#include <algorithm>
#include <cmath>
#include <vector>

#include "oarlock/kernels/cpu/conv/convolution.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <bool kHasMask>
class DeformableConvMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("Input", "A batch of images, channels first.").OfType("T");
    AddInput("Offset",
             "[batch, deformable_groups * taps * 2, height, width]: how far "
             "each tap moves down and across.")
        .OfType("T");
    if (kHasMask) {
      AddInput("Mask",
               "[batch, deformable_groups * taps, height, width]: a factor for "
               "each tap.")
          .OfType("T")
          .AsDispensable();
    }
    AddInput("Filter", "[out, in / groups, height, width]").OfType("T");
    AddOutput("Output", "A batch of images.").OfType("T");
    AddSlidingAttrs(*this);
    AddPerAxisAttr(*this, "dilations",
                   "The distance between the filter's taps.");
    AddAttr<int>("groups",
                 "Into how many independent parts the channels split.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<int>("deformable_groups",
                 "How many runs of channels have offsets of their own.")
        .SetDefault(1)
        .GreaterThan(0);
    AddSample({{"Input", {2, 3, 6, 7}},
               {"Offset", {2, 8, 5, 6}},
               {"Filter", {4, 3, 2, 2}}});
    AddComment("A 2-D convolution that samples bilinearly at moved taps.");
  }
};

kernels::Window DeformedWindow(const OpContext& ctx, int axis, int64_t input,
                               int64_t filter) {
  kernels::Window window = WindowOf(
      ctx, axis, input, filter, ctx.Attr<std::vector<int>>("dilations")[axis]);
  window.output = CountPositions(window);
  return window;
}

class DeformableConvOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim filter = MatchInputDim(*ctx, "Filter", DDim::Unknown(4));
    const int groups = ctx->Attr<int>("groups");
    const int runs = ctx->Attr<int>("deformable_groups");
    const DDim input = MatchInputDim(
        *ctx, "Input", {Dim(), DDim{filter[1], groups}.numel(), Dim(), Dim()});
    const auto splits = [](Dim size, int parts) {
      return !size.is_known() || size % parts == 0;
    };
    OARLOCK_ENFORCE(filter.numel() != 0 && splits(filter[0], groups) &&
                        splits(input[1], runs),
                    errors::InvalidArgument(
                        "Input %s and Filter %s do not split into their groups",
                        input, filter));
    DDim out = {input[0], DDim{runs, filter[2], filter[3]}.numel(), Dim(),
                Dim()};
    for (int axis = 2; axis < 4; ++axis) {
      if (input[axis].is_known() && filter[axis].is_known()) {
        out[axis] =
            DeformedWindow(*ctx, axis - 2, input[axis], filter[axis]).output;
      }
    }
    if (ctx->HasInput("Mask")) MatchInputDim(*ctx, "Mask", out);
    out[1] *= 2;
    out = MatchInputDim(*ctx, "Offset", out);
    out[1] = filter[0];
    ctx->SetOutputDim("Output", out);
  }
};

template <typename T>
struct Deformation {
  // Fills the row of one output pixel: [channels, taps].
  void SampleRow(int64_t image, int64_t pixel, T* row) const {
    const auto& [down, across] = windows;
    const int64_t taps = down.size * across.size;
    const int64_t pixels = down.output * across.output;
    const int64_t plane = down.input * across.input;
    const int64_t width = channels / runs;
    std::fill_n(row, channels * taps, T{0});
    for (int64_t i = 0; i < runs * taps; ++i) {
      const int64_t tap = i % taps;
      const int64_t field = (image * runs * taps) + i;
      const T* offset = offsets->data<T>() + (2 * field * pixels) + pixel;
      const auto place = [](const kernels::Window& window, int64_t output,
                            int64_t step) {
        return static_cast<T>((output * window.stride) - window.pad_before +
                              (step * window.dilation));
      };
      const T y =
          place(down, pixel / across.output, tap / across.size) + offset[0];
      const T x = place(across, pixel % across.output, tap % across.size) +
                  offset[pixels];
      const T factor =
          mask == nullptr ? 1 : mask->data<T>()[(field * pixels) + pixel];
      for (const T line : {std::floor(y), std::floor(y) + 1}) {
        for (const T column : {std::floor(x), std::floor(x) + 1}) {
          if (!(line >= 0 && line < static_cast<T>(down.input) && column >= 0 &&
                column < static_cast<T>(across.input))) {
            continue;
          }
          const T weight =
              factor * (1 - std::abs(y - line)) * (1 - std::abs(x - column));
          const T* in = input->data<T>() + (image * channels * plane) +
                        (static_cast<int64_t>(line) * across.input) +
                        static_cast<int64_t>(column);
          for (int64_t c = i / taps * width; c < ((i / taps) + 1) * width;
               ++c) {
            row[(c * taps) + tap] += weight * in[c * plane];
          }
        }
      }
    }
  }

  const Tensor* input;
  const Tensor* offsets;
  const Tensor* mask;
  kernels::Windows windows;
  int64_t channels;
  int64_t runs;
};

template <typename T>
class DeformableConvKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* input = ctx.Input("Input");
    const Tensor* filter = ctx.Input("Filter");
    Tensor* output = ctx.Output("Output");
    const DDim& in = input->dims();
    const DDim& taps = filter->dims();
    const Deformation<T> deformation = {
        input,
        ctx.Input("Offset"),
        ctx.HasInput("Mask") ? ctx.Input("Mask") : nullptr,
        {DeformedWindow(ctx, 0, in[2], taps[2]),
         DeformedWindow(ctx, 1, in[3], taps[3])},
        in[1],
        ctx.Attr<int>("deformable_groups")};
    const int64_t outputs = taps[0];
    const int64_t depth = filter->strides()[0];
    const int64_t length = depth * ctx.Attr<int>("groups");
    const int64_t pixels = output->strides()[1];
    const kernels::Convolution<T> pointwise({outputs, depth, 1, 1},
                                            ctx.Attr<int>("groups"), false);
    const kernels::Window one = {.input = 1, .output = 1};
    Tensor* workspace = ctx.Workspace(
        (pointwise.packed_size() + DDim{pixels, length + outputs}.numel()) *
        sizeof(T));
    return [=, cpu = &ctx.device_context<CPUDeviceContext>(),
            gemm = pointwise.Plan(pixels, {one, one})] {
      T* packed = static_cast<T*>(workspace->raw_data());
      T* rows = packed + pointwise.packed_size();
      T* result = rows + (pixels * length);
      pointwise.Pack(filter->data<T>(), {depth, 1}, nullptr, packed);
      for (int64_t image = 0; image < input->dims()[0]; ++image) {
        cpu->ParallelFor(pixels, 4 * length, [&](int64_t begin, int64_t end) {
          for (int64_t pixel = begin; pixel < end; ++pixel) {
            deformation.SampleRow(image, pixel, rows + (pixel * length));
          }
        });
        gemm.Run(*cpu, rows, packed, result);
        kernels::CopyMatrix(sizeof(T), outputs, pixels, result, {1, outputs},
                            output->data<T>() + (image * outputs * pixels),
                            pixels);
      }
    };
  }
};

REGISTER_OPERATOR(deformable_conv, DeformableConvOp, DeformableConvMaker<true>);
REGISTER_OP_KERNELS(deformable_conv, DeformableConvKernel, kWideFloatTypes);
REGISTER_OPERATOR(deformable_conv_v1, DeformableConvOp,
                  DeformableConvMaker<false>);
REGISTER_OP_KERNELS(deformable_conv_v1, DeformableConvKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
