#include <string>
#include <vector>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/pooling.h"
#include "oarlock/operators/nn/image.h"

namespace oarlock {
namespace {

class PoolMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "A batch of images.").OfType("T");
    AddOutput("Out", "A batch of images.").OfType("T");
    AddAttr<std::string>("pooling_type", "What is taken of each window.")
        .InEnum({"max", "avg"});
    // Exporters leave anything here, -1 too, when the pooling is global.
    AddAttr<std::vector<int>>("ksize",
                              "The window's height and width, or if "
                              "`adaptive`, the output's.")
        .SetDefault({1, 1});
    AddWindowAttrs(*this);
    AddAttr<bool>("global_pooling", "Whether one window covers each image.")
        .SetDefault(false);
    AddAttr<bool>("adaptive", "Whether windows divide the image evenly.")
        .SetDefault(false);
    AddAttr<bool>("exclusive",
                  "Whether means leave the padding out. If not, as much counts "
                  "after the image as there is before it.")
        .SetDefault(true);
    AddAttr<bool>("ceil_mode", "Whether a last window may hang over the end.")
        .SetDefault(false);
    AddSample({{"X", {2, 3, 7, 6}}},
              {{"ksize", {3, 2}}, {"strides", {2, 2}}, {"paddings", {1, 0}}});
    AddComment(
        "The greatest value or the mean of each window of each channel. "
        "NaN wins a maximum.");
  }
};

bool IsAdaptive(const OpContext& ctx) {
  return ctx.Attr<bool>("global_pooling") || ctx.Attr<bool>("adaptive");
}

int64_t Ksize(const OpContext& ctx, int axis) {
  if (ctx.Attr<bool>("global_pooling")) return 1;
  const auto& ksize = ctx.Attr<std::vector<int>>("ksize");
  OARLOCK_ENFORCE(
      ksize.size() == 2 && ksize[axis] > 0,
      errors::InvalidArgument("ksize must hold 2 positive numbers, got %s",
                              ctx.GetAttr("ksize")));
  return ksize[axis];
}

kernels::Window PoolWindow(const OpContext& ctx, int axis, int64_t input) {
  kernels::Window window = WindowOf(ctx, axis, input, Ksize(ctx, axis));
  OARLOCK_ENFORCE_GT(input, 0, errors::InvalidArgument("the images are empty"));
  if (IsAdaptive(ctx)) {
    window.output = window.size;
    return window;
  }
  const bool ceil = ctx.Attr<bool>("ceil_mode");
  // Paddle's division rounds toward zero, so it gives one window to an image
  // that is less than a stride too small, and published models rely on that.
  const int64_t padded = input + window.pad_before + window.pad_after;
  const int64_t shortfall =
      window.size - padded - (ceil ? window.stride - 1 : 0);
  window.output = shortfall > 0 && shortfall < window.stride
                      ? 1
                      : CountPositions(window, ceil);
  return window;
}

class PoolOp : public ChannelsLastOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_format");
    ImageDims image = ImageDims::From(ctx->GetInputDim("X"), channels_last);
    for (int axis = 0; axis < 2; ++axis) {
      Dim& size = image.size[axis];
      if (size.is_known()) {
        size = PoolWindow(*ctx, axis, size).output;
      } else {
        size = IsAdaptive(*ctx) ? Dim(Ksize(*ctx, axis)) : Dim();
      }
    }
    ctx->SetOutputDim("Out", image.ToDims(channels_last));
    ctx->ShareLoD("X", "Out");
  }
};

template <typename T>
class PoolKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const auto image =
        ImageDims::From(x->dims(), HasChannelsLast(ctx, "data_format"));
    const kernels::Pooling pooling = {
        .images = image.images,
        .channels = image.channels,
        .windows = {PoolWindow(ctx, 0, image.size[0]),
                    PoolWindow(ctx, 1, image.size[1])},
        .is_max = ctx.Attr<std::string>("pooling_type") == "max",
        .is_adaptive = IsAdaptive(ctx),
        .counts_padding = !ctx.Attr<bool>("exclusive")};
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      kernels::Pool(*cpu, pooling, x->data<T>(), out->data<T>());
    };
  }
};

REGISTER_OPERATOR(pool2d, PoolOp, PoolMaker);
REGISTER_OP_KERNELS(pool2d, PoolKernel, kWideFloatTypes);

}  // namespace
}  // namespace oarlock
