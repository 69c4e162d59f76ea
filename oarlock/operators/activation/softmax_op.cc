#include "oarlock/kernels/cpu/reduce/softmax.h"
#include "oarlock/kernels/cuda/rows.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/gpu/gpu_kernel.h"

namespace oarlock {
namespace {

template <bool kIsLog>
class SoftmaxMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kFloatTypes);
    AddInput("X", "The logits.").OfType("T");
    AddOutput("Out", kIsLog ? "The log-probabilities." : "The probabilities.")
        .OfType("T");
    AddAttr<int>("axis", "Along which the probabilities sum to 1.")
        .SetDefault(-1);
    AddComment(kIsLog ? "X - log(sum(exp(X))), computed without overflow."
                      : "exp(X) / sum(exp(X)), computed without overflow.");
  }
};

// A 0-D tensor counts as a list of one.
DDim AtLeastOneAxis(const DDim& dims) { return dims.empty() ? DDim{1} : dims; }

class SoftmaxOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    AtLeastOneAxis(ctx->GetInputDim("X")).Axis(ctx->Attr<int>("axis"));
    UnchangedShapeOp::InferShape(ctx);
  }
};

kernels::Lanes LanesOf(const ExecutionContext& ctx) {
  const Tensor& x = *ctx.Input("X");
  const DDim dims = AtLeastOneAxis(x.dims());
  const int axis = dims.Axis(ctx.Attr<int>("axis"));
  const int64_t inner = x.dims().empty() ? 1 : x.strides()[axis];
  return {x.numel() / dims[axis] / inner, dims[axis], inner};
}

template <bool kIsLog, typename T>
class SoftmaxKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    return [=, lanes = LanesOf(ctx),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const auto normalize =
          kIsLog ? kernels::LogSoftmax<T> : kernels::Softmax<T>;
      normalize(*cpu, lanes.outer, lanes.size, lanes.inner, x->data<T>(),
                out->data<T>());
    };
  }
};

template <bool kIsLog>
class GpuSoftmaxKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    return cuda::VisitFloat(x->dtype(), [&]<typename T>() -> Launch {
      return [x, out = ctx.Output("Out"), lanes = LanesOf(ctx),
              gpu = &GpuOf(ctx)] {
        cuda::ForEachRow(*gpu, lanes.count(), lanes.size,
                         cuda::SoftmaxRow<T>{lanes, kIsLog, x->data<T>(),
                                             out->template data<T>()});
      };
    });
  }
};

REGISTER_OPERATOR(softmax, SoftmaxOp, SoftmaxMaker<false>);
REGISTER_OP_CPU_KERNEL(softmax, SoftmaxKernel<false, float>,
                       SoftmaxKernel<false, double>);
REGISTER_GPU_KERNELS(softmax, GpuSoftmaxKernel<false>, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(log_softmax, SoftmaxOp, SoftmaxMaker<true>);
REGISTER_OP_CPU_KERNEL(log_softmax, SoftmaxKernel<true, float>,
                       SoftmaxKernel<true, double>);
REGISTER_GPU_KERNELS(log_softmax, GpuSoftmaxKernel<true>, cuda::kGpuFloatTypes);

REGISTER_ELEMENTWISE_GRADIENT(
    softmax, (grad - SumAlong(grad * out, ctx.Attr<int>("axis"))) * out);
REGISTER_ELEMENTWISE_GRADIENT(log_softmax,
                              grad - (Apply("exp", out) *
                                      SumAlong(grad, ctx.Attr<int>("axis"))));

}  // namespace
}  // namespace oarlock
