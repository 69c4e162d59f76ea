#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/softmax.h"

namespace oarlock {
namespace {

template <bool kIsLog>
class SoftmaxMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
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

template <bool kIsLog, typename T>
class SoftmaxKernel : public PreparedKernel<T> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const DDim dims = AtLeastOneAxis(x->dims());
    const int axis = dims.Axis(ctx.Attr<int>("axis"));
    const int64_t size = dims[axis];
    const int64_t inner = x->dims().empty() ? 1 : x->strides()[axis];
    const int64_t outer = x->numel() / size / inner;
    return [=, cpu = &ctx.device_context<CPUDeviceContext>()] {
      const auto normalize =
          kIsLog ? kernels::LogSoftmax<T> : kernels::Softmax<T>;
      normalize(*cpu, outer, size, inner, x->data<T>(), out->data<T>());
    };
  }
};

REGISTER_OPERATOR(softmax, SoftmaxOp, SoftmaxMaker<false>);
REGISTER_OP_CPU_KERNEL(softmax, SoftmaxKernel<false, float>,
                       SoftmaxKernel<false, double>);

REGISTER_OPERATOR(log_softmax, SoftmaxOp, SoftmaxMaker<true>);
REGISTER_OP_CPU_KERNEL(log_softmax, SoftmaxKernel<true, float>,
                       SoftmaxKernel<true, double>);

}  // namespace
}  // namespace oarlock
