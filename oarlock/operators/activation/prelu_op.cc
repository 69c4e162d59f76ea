#include <string>

#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/image.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

class PreluMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kFloatTypes);
    AddInput("X", "The operand.").OfType("T");
    // On the host, it is row-major whatever the layout of X.
    AddInput("Alpha",
             "The slopes, in any shape that holds as many as `mode` takes.")
        .OfType("T")
        .OnHost();
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<std::string>("mode",
                         "One slope for all, one per channel, or one per "
                         "element of a batch's item.")
        .SetDefault("all")
        .InEnum({"all", "channel", "element"});
    AddDataFormatAttr(*this, "data_format");
    AddComment("X, times a learned slope where it is negative.");
  }
};

// The shape in which Alpha broadcasts against `x`.
DDim SlopeDims(const OpContext& ctx, const DDim& x) {
  const auto& mode = ctx.Attr<std::string>("mode");
  OARLOCK_ENFORCE(mode != "channel" || x.size() >= 2,
                  errors::InvalidArgument("X of shape %s has no channels", x));
  const int channel = HasChannelsLast(ctx, "data_format") ? x.size() - 1 : 1;
  DDim dims = x;
  for (int axis = 0; axis < x.size(); ++axis) {
    const bool varies =
        mode == "channel" ? axis == channel : mode == "element" && axis > 0;
    if (!varies) dims[axis] = 1;
  }
  return dims;
}

class PreluOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Dim slopes = SlopeDims(*ctx, ctx->GetInputDim("X")).numel();
    OARLOCK_ENFORCE(
        Compatible(slopes, ctx->GetInputDim("Alpha").numel()),
        errors::InvalidArgument("Alpha must hold %s slopes, but has shape %s",
                                slopes, ctx->GetInputDim("Alpha")));
    UnchangedShapeOp::InferShape(ctx);
  }
};

struct Prelu {
  template <typename T>
  T operator()(T x, T slope) const {
    return x < 0 ? slope * x : x;
  }
  static void Loop(const float* x, const float* slope, float* out,
                   int64_t count) {
    kernels::VectorPrelu(x, slope, out, count);
  }
};

template <typename T>
class PreluKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const DDim slopes = SlopeDims(ctx, x->dims());
    const std::array operands = {
        internal::LinedUp(*x, 0),
        internal::MapOperand{
            ctx.Input("Alpha"),
            kernels::BroadcastStrides(slopes, RowMajorStrides(slopes), 0)}};
    return internal::MapOf<Prelu, T>::Prepare(
        ctx.device_context<CPUDeviceContext>(), prelu_, operands,
        ctx.Output("Out"));
  }

 private:
  Prelu prelu_;
};

class GpuPreluKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit GpuPreluKernel(const ExecutionContext& ctx) {
    const Tensor& alpha = *ctx.Input("Alpha");
    if (alpha.IsInitialized()) constant_ = alpha.CopyTo(ctx.GetPlace());
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const DDim dims = SlopeDims(ctx, x.dims());
    GpuView slopes = {
        &constant_, x.dtype(),
        kernels::BroadcastStrides(dims, RowMajorStrides(dims), 0)};
    std::vector<Launch> launches;
    if (!constant_.IsInitialized()) {
      slopes = GpuScratch(ctx).Take(x.dtype(), dims.numel(), slopes.strides);
      launches.emplace_back([slopes, alpha = ctx.Input("Alpha"),
                             gpu = &GpuOf(ctx)] {
        gpu->CopyFromHost(alpha->raw_data(), slopes.data(), alpha->byte_size());
      });
    }
    GpuMap map;
    const std::string result =
        map.Step("x < 0 ? y * x : x",
                 {map.Read(GpuView::Of(x)), map.Read(slopes)}, x.dtype());
    launches.push_back(
        map.Write(ctx, result, x.dims(), GpuView::Of(*ctx.Output("Out"))));
    return InOrder(std::move(launches));
  }

 private:
  Tensor constant_;
};

REGISTER_OPERATOR(prelu, PreluOp, PreluMaker);
REGISTER_OP_KERNELS(prelu, PreluKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(prelu, GpuPreluKernel, cuda::kGpuFloatTypes);

// Alpha, in the shape in which it broadcasts against X.
Expr SlopesOf(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr alpha = ctx.Input("Alpha");
  const int rank = x.dims().size();
  const auto& mode = ctx.Attr<std::string>("mode");
  if (mode == "channel") {
    return StartingAt(AsVector(alpha),
                      HasChannelsLast(ctx, "data_format") ? rank - 1 : 1, rank);
  }
  return ReshapeLike(
      alpha, mode == "all" || rank == 0 ? NumberLike(x, 0) : SumAlong(x, 0));
}

void PreluGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const Expr grad = ctx.OutputGrad("Out");
  const Expr slopes = SlopesOf(ctx);
  ctx.SetInputGrad("X", [&] { return IfPositive(x, grad, grad * slopes); });
  ctx.SetInputGrad("Alpha", [&] {
    return ReshapeLike(SumLike(WherePositive(-x, grad * x), slopes),
                       ctx.Input("Alpha"));
  });
}
REGISTER_OP_GRADIENT(prelu, PreluGradient);

}  // namespace
}  // namespace oarlock
