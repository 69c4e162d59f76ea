#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

class RreluMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "Any numbers.").OfType("T");
    AddOutput("Out", "X times its slope.").OfType("T");
    AddOutput("Noise", "The slope of each.")
        .OfType("T")
        .AsDispensable()
        .AsIntermediate()
        .NoGradient();
    AddAttr<float>("lower", "The least slope in training.").SetDefault(1.F / 8);
    AddAttr<float>("upper", "The greatest.").SetDefault(1.F / 3);
    AddAttr<bool>("is_test", "Must be true.")
        .SetDefault(true)
        .AddCustomChecker([](bool is_test) {
          OARLOCK_ENFORCE(
              is_test, errors::Unimplemented("random slopes are not supported; "
                                             "export the model after eval()"));
        });
    AddComment("A leaky ReLU whose slope is halfway from `lower` to `upper`.");
  }
};

class RreluOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    for (const char* slot : {"Out", "Noise"}) {
      ctx->SetOutputDim(slot, ctx->GetInputDim("X"));
    }
    ctx->ShareLoD("X", "Out");
  }
};

template <typename T>
class RreluKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const T leak = (ctx.Attr<float>("lower") + ctx.Attr<float>("upper")) / 2;
    const T* in = x.data<T>();
    T* out = ctx.Output("Out")->data<T>();
    Tensor* noise = ctx.Output("Noise");
    for (int64_t i = 0; i < x.numel(); ++i) {
      const T slope = in[i] < 0 ? leak : 1;
      out[i] = in[i] * slope;
      if (noise != nullptr) noise->data<T>()[i] = slope;
    }
  }
};

void RreluGradient(const GradContext& ctx) {
  ctx.SetInputGrad("X", ctx.OutputGrad("Out") * ctx.Output("Noise"));
}

REGISTER_OPERATOR(rrelu, RreluOp, RreluMaker);
REGISTER_OP_KERNELS(rrelu, RreluKernel, kWideFloatTypes);
REGISTER_OP_GRADIENT(rrelu, RreluGradient);

}  // namespace
}  // namespace oarlock
