// Moving the elements of images between channels, pixels and frames.

#include <algorithm>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

// Each maker has the attribute that holds its factor, resizes an image by it,
// and gives the output's elements as axes of the input.
class ShuffleMaker : public OpProtoAndCheckerMaker {
 protected:
  void Declare(const char* factor, const char* meaning, const char* comment) {
    AddTypeVar("T", kEveryNumberType);
    AddInput("X", "A batch of images.").OfType("T");
    AddOutput("Out", "A batch of images.").OfType("T");
    AddAttr<int>(factor, meaning).SetDefault(1).GreaterThan(0);
    AddDataFormatAttr(*this, "data_format");
    AddSample({{"X", {2, 4, 6, 4}}}, {{factor, 2}});
    AddComment(comment);
  }
};

void Divide(Dim* size, int64_t factor) {
  OARLOCK_ENFORCE(!size->is_known() || *size % factor == 0,
                  errors::InvalidArgument("a size of %s does not divide by %d",
                                          *size, factor));
  *size /= factor;
}

// The steps in X, in elements.
struct Steps {
  int64_t channel;
  int64_t line;
  int64_t column;
};

struct ViewAxis {
  int64_t size;
  int64_t stride;
};

// The axes of X that make up the output's channels, and its pixels.
struct ViewAxes {
  std::vector<ViewAxis> channels;
  std::vector<ViewAxis> pixels;
};

struct PixelShuffle : ShuffleMaker {
  static constexpr const char* kFactor = "upscale_factor";
  void Make() override {
    Declare(kFactor, "The side of a block.",
            "Rearranges groups of channels into square blocks of pixels.");
  }
  static void Resize(ImageDims* image, int64_t r) {
    Divide(&image->channels, r * r);
    image->size[0] *= r;
    image->size[1] *= r;
  }
  static ViewAxes View(const ImageDims& x, Steps steps, int64_t r) {
    return {{{x.channels / r / r, steps.channel * r * r}},
            {{x.size[0], steps.line},
             {r, steps.channel * r},
             {x.size[1], steps.column},
             {r, steps.channel}}};
  }
};

struct PixelUnshuffle : ShuffleMaker {
  static constexpr const char* kFactor = "downscale_factor";
  void Make() override {
    Declare(kFactor, "The side of a block.",
            "Gathers square blocks of pixels into runs of channels.");
  }
  static void Resize(ImageDims* image, int64_t r) {
    image->channels *= r * r;
    Divide(&image->size[0], r);
    Divide(&image->size[1], r);
  }
  static ViewAxes View(const ImageDims& x, Steps steps, int64_t r) {
    return {
        {{x.channels, steps.channel}, {r, steps.line}, {r, steps.column}},
        {{x.size[0] / r, steps.line * r}, {x.size[1] / r, steps.column * r}}};
  }
};

template <bool kIsOld>
struct ChannelShuffle : ShuffleMaker {
  static constexpr const char* kFactor = kIsOld ? "group" : "groups";
  void Make() override {
    Declare(kFactor, "Into how many runs the channels split.",
            "Interleaves runs of channels.");
  }
  static void Resize(ImageDims* image, int64_t groups) {
    Dim run = image->channels;
    Divide(&run, groups);
  }
  static ViewAxes View(const ImageDims& x, Steps steps, int64_t groups) {
    const int64_t run = x.channels / groups;
    return {{{run, steps.channel}, {groups, steps.channel * run}},
            {{x.size[0], steps.line}, {x.size[1], steps.column}}};
  }
};

template <typename Form>
class ShuffleOp : public OperatorWithKernel {
 public:
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    if (HasChannelsLast(ctx, "data_format")) {
      type.data_layout_ = DataLayout::kNCHW;
    }
    return type;
  }
  void InferShape(InferShapeContext* ctx) const override {
    const bool channels_last = HasChannelsLast(*ctx, "data_format");
    ImageDims image = ImageDims::From(ctx->GetInputDim("X"), channels_last);
    Form::Resize(&image, ctx->Attr<int>(Form::kFactor));
    ctx->SetOutputDim("Out", image.ToDims(channels_last));
  }
};

template <typename Form>
class ShuffleKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const bool channels_last = HasChannelsLast(ctx, "data_format");
    const Strides s = x->strides();
    const ViewAxes axes = Form::View(
        ImageDims::From(x->dims(), channels_last),
        channels_last ? Steps{s[3], s[1], s[2]} : Steps{s[1], s[2], s[3]},
        ctx.Attr<int>(Form::kFactor));
    StridedView view = {x, {x->dims()[0]}, {s[0]}};
    const bool channels_inside =
        channels_last || x->layout() == DataLayout::kNHWC;
    for (const bool is_channels : {!channels_inside, channels_inside}) {
      for (const ViewAxis axis : is_channels ? axes.channels : axes.pixels) {
        view.strides[view.dims.size()] = axis.stride;
        view.dims.push_back(axis.size);
      }
    }
    return PrepareCopy(ctx, view, ctx.Output("Out"));
  }
};

class TemporalShiftMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The frames of one clip after another.").OfType("T");
    AddOutput("Out", "The frames, mixed.").OfType("T");
    AddAttr<int>("seg_num", "How many frames a clip has.").GreaterThan(0);
    AddAttr<float>("shift_ratio", "The share of channels that moves each way.")
        .SetDefault(0.25F)
        .AddCustomChecker([](float share) {
          OARLOCK_ENFORCE(
              share >= 0 && share <= 0.5F,
              errors::InvalidArgument("must be from 0 to 0.5, got %s", share));
        });
    AddDataFormatAttr(*this, "data_format");
    AddSample({{"X", {4, 8, 2, 5}}}, {{"seg_num", 2}});
    AddComment(
        "Takes the first channels from the frame before, and the next from the "
        "frame after. Zeros enter at a clip's ends.");
  }
};

class TemporalShiftOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    Dim frames = ImageDims::From(ctx->GetInputDim("X"), false).images;
    Divide(&frames, ctx->Attr<int>("seg_num"));
    UnchangedShapeOp::InferShape(ctx);
  }
};

template <typename T>
class TemporalShiftKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const int axis = HasChannelsLast(ctx, "data_format") ? 3 : 1;
    const int64_t channels = x.dims()[axis];
    const int64_t run = x.strides()[axis];
    const int64_t frame = x.strides()[0];
    const int64_t length = ctx.Attr<int>("seg_num");
    const float moved =
        static_cast<float>(channels) * ctx.Attr<float>("shift_ratio");
    const int64_t ends[] = {0, Cast<int64_t>(moved),
                            std::min(Cast<int64_t>(2 * moved), channels),
                            channels};
    constexpr int64_t kShifts[] = {-1, 1, 0};
    T* out = ctx.Output("Out")->data<T>();
    for (int64_t first = 0, count = x.numel(); first < count;
         first += channels * run) {
      for (int part = 0; part < 3; ++part) {
        const int64_t at = first + (ends[part] * run);
        const int64_t size = (ends[part + 1] - ends[part]) * run;
        const int64_t time = (first / frame % length) + kShifts[part];
        if (time < 0 || time >= length) {
          std::fill_n(out + at, size, T{0});
        } else {
          std::copy_n(x.data<T>() + at + (kShifts[part] * frame), size,
                      out + at);
        }
      }
    }
  }
};

REGISTER_OPERATOR(pixel_shuffle, ShuffleOp<PixelShuffle>, PixelShuffle);
REGISTER_OP_KERNELS(pixel_shuffle, ShuffleKernel<PixelShuffle>,
                    kEveryNumberType);
REGISTER_OP_VERSION(pixel_shuffle)
    .AddCheckpoint("Added data_format.",
                   OpVersionDesc().NewAttr("data_format",
                                           "Where the channels are.", "NCHW"));
REGISTER_OPERATOR(pixel_unshuffle, ShuffleOp<PixelUnshuffle>, PixelUnshuffle);
REGISTER_OP_KERNELS(pixel_unshuffle, ShuffleKernel<PixelUnshuffle>,
                    kEveryNumberType);
REGISTER_OPERATOR(shuffle_channel, ShuffleOp<ChannelShuffle<true>>,
                  ChannelShuffle<true>);
REGISTER_OP_KERNELS(shuffle_channel, ShuffleKernel<ChannelShuffle<true>>,
                    kEveryNumberType);
REGISTER_OPERATOR(channel_shuffle, ShuffleOp<ChannelShuffle<false>>,
                  ChannelShuffle<false>);
REGISTER_OP_KERNELS(channel_shuffle, ShuffleKernel<ChannelShuffle<false>>,
                    kEveryNumberType);

REGISTER_OPERATOR(temporal_shift, TemporalShiftOp, TemporalShiftMaker);
REGISTER_OP_KERNELS(temporal_shift, TemporalShiftKernel, kWideFloatTypes);

REGISTER_OP_GRADIENT(pixel_shuffle, MovingGradient);
REGISTER_OP_GRADIENT(pixel_unshuffle, MovingGradient);
REGISTER_OP_GRADIENT(shuffle_channel, MovingGradient);
REGISTER_OP_GRADIENT(channel_shuffle, MovingGradient);
REGISTER_OP_GRADIENT(temporal_shift, MovingGradient);

}  // namespace
}  // namespace oarlock
