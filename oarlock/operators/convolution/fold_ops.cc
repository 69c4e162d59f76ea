// From images to a column for each position of a window, and back.

#include <algorithm>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

template <bool kFolds>
class FoldMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    const char* images = "[batch, channels, size...]";
    const char* columns = "[batch, channels * taps, positions]";
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", kFolds ? columns : images).OfType("T");
    AddOutput("Y", kFolds ? images : columns).OfType("T");
    AddList("kernel_sizes", "The window's size.").GreaterThan(0);
    AddList("strides", "Its steps; all 1 if empty.").GreaterThan(0);
    AddList("paddings", "Before each axis, then after each; none if empty.")
        .EqualGreaterThan(0);
    AddList("dilations", "The distance between its taps; all 1 if empty.")
        .GreaterThan(0);
    if (kFolds) {
      AddList("output_sizes", "The images' size.").GreaterThan(0);
      AddShapeInput(this, "OutputSizes", "Overrides `output_sizes`.");
      AddShapeInput(this, "KernelSizes", "Overrides `kernel_sizes`.");
      AddSample({{"X", {2, 8, 6}}},
                {{"kernel_sizes", {2, 2}}, {"output_sizes", {3, 4}}});
      AddComment("Adds columns into images, each where its window is.");
    } else {
      AddSample({{"X", {2, 3, 4, 5}}}, {{"kernel_sizes", {2, 3}}});
      AddComment("Copies each position of a window into a column.");
    }
  }

 private:
  TypedAttrChecker<std::vector<int>> AddList(const char* name,
                                             const char* comment) {
    return AddAttr<std::vector<int>>(name, comment).SetDefault({});
  }
};

// Without any windows while a size is unknown.
std::vector<kernels::Window> WindowsOf(const OpContext& ctx, const DDim& image,
                                       const DDim& kernel) {
  const int axes = image.size();
  OARLOCK_ENFORCE(
      axes > 0 && kernel.size() == axes,
      errors::InvalidArgument("a window of %s does not suit images of %s",
                              kernel, image));
  const auto list = [&](const char* name, int count, int fallback) {
    const auto& given = ctx.Attr<std::vector<int>>(name);
    OARLOCK_ENFORCE(given.empty() || std::ssize(given) == count,
                    errors::InvalidArgument("%s must hold %d numbers, got %d",
                                            name, count, given.size()));
    return given.empty() ? std::vector<int>(count, fallback) : given;
  };
  const auto strides = list("strides", axes, 1);
  const auto dilations = list("dilations", axes, 1);
  const auto paddings = list("paddings", 2 * axes, 0);
  std::vector<kernels::Window> windows;
  for (int axis = 0; axis < axes && image.is_known() && kernel.is_known();
       ++axis) {
    OARLOCK_ENFORCE(
        image[axis] <= INT32_MAX && kernel[axis] > 0 &&
            kernel[axis] <= INT32_MAX,
        errors::InvalidArgument("a window of %s does not suit images of %s",
                                kernel, image));
    windows.push_back({image[axis], 0, kernel[axis], strides[axis],
                       dilations[axis], paddings[axis], paddings[axes + axis]});
    windows.back().output = CountPositions(windows.back());
  }
  return windows;
}

Dim PositionsOf(const std::vector<kernels::Window>& windows) {
  Dim count = windows.empty() ? Dim() : Dim(1);
  for (const kernels::Window& window : windows) count *= window.output;
  return count;
}

DDim SizeOfImages(const DDim& dims) {
  OARLOCK_ENFORCE_GE(
      dims.size(), 3,
      errors::InvalidArgument("shape %s is no batch of images", dims));
  return dims.Slice(2, dims.size());
}

DDim SizesIn(const OpContext& ctx, const char* attr) {
  return DDim(ctx.Attr<std::vector<int>>(attr));
}

class UnfoldOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim kernel = SizesIn(*ctx, "kernel_sizes");
    const Dim positions = PositionsOf(WindowsOf(*ctx, SizeOfImages(x), kernel));
    Dim rows = x[1];
    ctx->SetOutputDim("Y", {x[0], rows *= kernel.numel(), positions});
  }
};

class FoldOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto sizes = [&](const char* slot, const char* attr) {
      return ctx->HasInput(slot) ? ShapeOf(ctx->GetInputInts(slot))
                                 : SizesIn(*ctx, attr);
    };
    const DDim image = sizes("OutputSizes", "output_sizes");
    const DDim kernel = sizes("KernelSizes", "kernel_sizes");
    if (!image.has_rank() || !kernel.has_rank()) {
      ctx->SetOutputDim("Y", DDim::UnknownRank());
      return;
    }
    const DDim x = MatchInputDim(
        *ctx, "X", {Dim(), Dim(), PositionsOf(WindowsOf(*ctx, image, kernel))});
    const Dim taps = kernel.numel();
    OARLOCK_ENFORCE(
        taps != 0 && (!x[1].is_known() || !taps.is_known() || x[1] % taps == 0),
        errors::InvalidArgument("X %s does not hold windows of %s", x, kernel));
    Dim channels = x[1];
    ctx->SetOutputDim("Y",
                      ImageDims{x[0], channels /= taps, image}.ToDims(false));
  }
};

// The pixel under a tap of the window at a position, or -1 in the padding.
int64_t PixelUnder(const std::vector<kernels::Window>& windows, int64_t tap,
                   int64_t position) {
  int64_t pixel = 0;
  int64_t stride = 1;
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    const int64_t at = (position % window->output * window->stride) -
                       window->pad_before +
                       (tap % window->size * window->dilation);
    if (at < 0 || at >= window->input) return -1;
    pixel += at * stride;
    stride *= window->input;
    position /= window->output;
    tap /= window->size;
  }
  return pixel;
}

template <bool kFolds, typename T>
class FoldKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* y = ctx.Output("Y");
    DDim kernel = SizesIn(ctx, "kernel_sizes");
    if (ctx.HasInput("KernelSizes")) {
      const Tensor& given = *ctx.Input("KernelSizes");
      kernel = {};
      for (int64_t i = 0; i < given.numel(); ++i) {
        kernel.push_back(given.at(i).To<int64_t>());
      }
    }
    const DDim images = kFolds ? y->dims() : x->dims();
    const auto windows = WindowsOf(ctx, SizeOfImages(images), kernel);
    const int64_t planes = images[0] * images[1];
    const int64_t pixels = SizeOfImages(images).numel();
    const int64_t taps = kernel.numel();
    const int64_t positions = PositionsOf(windows);
    return [=] {
      const T* in = x->data<T>();
      T* out = y->data<T>();
      std::fill_n(out, y->numel(), T{0});
      for (int64_t i = 0; i < taps * positions; ++i) {
        const int64_t pixel = PixelUnder(windows, i / positions, i % positions);
        for (int64_t plane = 0; plane < planes && pixel >= 0; ++plane) {
          const int64_t in_image = (plane * pixels) + pixel;
          const int64_t in_columns = (plane * taps * positions) + i;
          if (kFolds) {
            out[in_image] += in[in_columns];
          } else {
            out[in_columns] = in[in_image];
          }
        }
      }
    };
  }
};

REGISTER_OPERATOR(unfold, UnfoldOp, FoldMaker<false>);
REGISTER_OP_CPU_KERNEL(unfold, FoldKernel<false, float>,
                       FoldKernel<false, double>);
REGISTER_OPERATOR(fold, FoldOp, FoldMaker<true>);
REGISTER_OP_CPU_KERNEL(fold, FoldKernel<true, float>, FoldKernel<true, double>);

REGISTER_OP_GRADIENT(unfold, [](const GradContext& ctx) {
  FollowElements(ctx, {"X"}, "Y");
});

void FoldGradient(const GradContext& ctx) {
  OARLOCK_ENFORCE(!ctx.HasInput("KernelSizes"),
                  errors::Unimplemented("there is none with KernelSizes"));
  AttributeMap attrs = ctx.Attrs();
  attrs.erase("output_sizes");
  ctx.SetInputGrad("X", Apply("unfold", ctx.OutputGrad("Y"), attrs));
}
REGISTER_OP_GRADIENT(fold, FoldGradient);

}  // namespace
}  // namespace oarlock
