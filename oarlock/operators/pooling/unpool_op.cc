#include <algorithm>
#include <string>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

template <int kAxes>
class UnpoolMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "A batch of pooled images, channels first.").OfType("T");
    AddInput("Indices", "Where each element goes.").OfType(kIndexTypes);
    AddInput("OutputSize", "Overrides `output_size`.")
        .OfType(kIndexTypes)
        .AsDispensable()
        .DecidesShape();
    AddOutput("Out", "A batch of images.").OfType("T");
    AddPerAxisAttr(*this, "ksize", "The pooling window's size.", kAxes);
    AddSlidingAttrs(*this, kAxes);
    AddAttr<std::vector<int>>(
        "output_size",
        "Ends in the images' size. If it is empty or zeros, they have the "
        "least size that pools to that of X.")
        .SetDefault({});
    AddAttr<std::string>("data_format", "Channels come first.")
        .SetDefault("NCHW")
        .InEnum({"NCHW", "NCDHW"});
    AddAttr<std::string>("indexing",
                         "What Indices count in: one channel of one output "
                         "image, or a whole output of the least size.")
        .SetDefault("plane")
        .InEnum({"plane", "tensor"});
    const DDim dims = kAxes == 2 ? DDim{1, 1, 1, 2} : DDim{1, 1, 1, 1, 2};
    const std::vector<int> window(kAxes, 2);
    AddSample({{"X", dims}, {"Indices", dims, {1, 2}}},
              {{"ksize", window}, {"strides", window}});
    AddComment("Puts maxima back in their places, with zeros elsewhere.");
  }
};

DDim LeastDims(const OpContext& ctx, DDim dims) {
  const auto& ksize = ctx.Attr<std::vector<int>>("ksize");
  OARLOCK_ENFORCE_EQ(
      dims.size(), ksize.size() + 2,
      errors::InvalidArgument("X must have %d dims, but has shape %s",
                              ksize.size() + 2, dims));
  for (int axis = 0; axis + 2 < dims.size(); ++axis) {
    Dim& size = dims[axis + 2];
    if (!size.is_known()) {
      size = Dim();
      continue;
    }
    const kernels::Window window = WindowOf(ctx, axis, size, ksize[axis]);
    const int64_t least = ((size - 1) * window.stride) + window.size -
                          window.pad_before - window.pad_after;
    size = std::max<int64_t>(least, 0);
  }
  return dims;
}

class UnpoolOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out =
        LeastDims(*ctx, MatchInputDim(*ctx, "Indices", ctx->GetInputDim("X")));
    const int axes = out.size() - 2;
    const auto& attr = ctx->Attr<std::vector<int>>("output_size");
    std::vector<SymbolicInt> sizes;
    for (const int64_t size : attr) sizes.emplace_back(size);
    if (ctx->HasInput("OutputSize")) {
      sizes = ctx->GetInputInts("OutputSize")
                  .value_or(std::vector<SymbolicInt>(axes));
    }
    if (!std::ranges::all_of(
            sizes, [](const SymbolicInt& size) { return size.value() == 0; })) {
      const DDim given = ShapeOf(sizes);
      OARLOCK_ENFORCE(
          given.size() == axes || given.size() == axes + 2,
          errors::InvalidArgument("%s is no size for %d axes", given, axes));
      for (int i = 1; i <= axes; ++i) {
        out[out.size() - i] = given[given.size() - i];
      }
    }
    ctx->SetOutputDim("Out", out);
  }
};

// Where element `index` of a tensor of shape `from` is in one of shape `to`.
int64_t SameCoordinates(int64_t index, const DDim& from, const DDim& to) {
  const Strides strides = RowMajorStrides(to);
  int64_t offset = 0;
  for (int axis = from.size() - 1; axis >= 0; index /= from[axis--]) {
    const int64_t coordinate = index % from[axis];
    OARLOCK_ENFORCE(
        coordinate < to[axis],
        errors::OutOfRange("an index is outside the output, %s", to));
    offset += coordinate * strides[axis];
  }
  return offset;
}

template <typename T>
class UnpoolKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Tensor& indices = *ctx.Input("Indices");
    Tensor& out = *ctx.Output("Out");
    std::fill_n(out.data<T>(), out.numel(), T{0});
    const bool is_by_plane = ctx.Attr<std::string>("indexing") == "plane";
    const DDim least = LeastDims(ctx, x.dims());
    const int64_t plane = x.strides()[1];
    const int64_t limit =
        is_by_plane ? out.strides()[1] : int64_t{least.numel()};
    for (int64_t i = 0, count = x.numel(); i < count; ++i) {
      const auto index = indices.at(i).To<int64_t>();
      OARLOCK_ENFORCE(
          index >= 0 && index < limit,
          errors::OutOfRange("index %d is not in [0, %d)", index, limit));
      const int64_t at = is_by_plane
                             ? (i / plane * limit) + index
                             : SameCoordinates(index, least, out.dims());
      out.data<T>()[at] = x.data<T>()[i];
    }
  }
};

REGISTER_OPERATOR(unpool, UnpoolOp, UnpoolMaker<2>);
REGISTER_OP_KERNELS(unpool, UnpoolKernel, kWideFloatTypes);
REGISTER_OPERATOR(unpool3d, UnpoolOp, UnpoolMaker<3>);
REGISTER_OP_KERNELS(unpool3d, UnpoolKernel, kWideFloatTypes);

REGISTER_OP_GRADIENT(unpool, MovingGradient);
REGISTER_OP_GRADIENT(unpool3d, MovingGradient);

}  // namespace
}  // namespace oarlock
