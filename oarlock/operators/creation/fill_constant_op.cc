#include <string>

#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

void DeclareConstant(OpProtoAndCheckerMaker* maker) {
  DeclareTypedOutput(maker, kAllTypes, "The filled tensor.");
  maker->AddAttr<Scalar>("value", "The value, which must fit in the dtype.")
      .SetDefault(0);
  maker->AddAttr<std::string>("str_value", "Unless empty, overrides `value`.")
      .SetDefault("");
  maker->AddAttr<bool>("force_cpu", "Whether to fill on the CPU at any place.")
      .SetDefault(false);
}

Scalar ValueAttribute(const OpContext& ctx) {
  const auto& text = ctx.Attr<std::string>("str_value");
  return text.empty() ? ctx.Attr<Scalar>("value") : Scalar::Parse(text);
}

class FillConstantOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    kOutputShape.Declare(this, "the shape");
    AddInput("ValueTensor", "One element; overrides `str_value` and `value`.")
        .AsDispensable()
        .OnHost();
    DeclareConstant(this);
    AddAttr<int>("place_type",
                 "0 is as force_cpu; any other means the executor's place.")
        .SetDefault(-1);
    AddComment("Makes a tensor of a given shape, filled with one value.");
  }
};

class FillConstantOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    if (ctx->HasInput("ValueTensor")) {
      CheckOneElement(*ctx, "ValueTensor");
    } else {
      CheckFitsDtype(*ctx, "the value", ValueAttribute(*ctx));
    }
    ctx->SetOutputDim("Out", ShapeOf(kOutputShape.Read(*ctx)));
  }

  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    if (ctx.Attr<bool>("force_cpu") || ctx.Attr<int>("place_type") == 0) {
      type.place_ = CPUPlace();
    }
    return type;
  }
};

template <typename Device, typename T>
class FillConstantKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    if (!ctx.HasInput("ValueTensor")) {
      return PrepareFill<Device>(ctx, ValueAttribute(ctx).To<T>());
    }
    const Tensor* value = ctx.Input("ValueTensor");
    Tensor* out = ctx.Output("Out");
    return [=, device = &ctx.device_context<Device>()] {
      kernels::Fill(*device, value->at(0).To<T>(), out->data<T>(),
                    out->numel());
    };
  }
};

REGISTER_OP_WITHOUT_GRADIENT(fill_constant, FillConstantOp,
                             FillConstantOpMaker);
REGISTER_OP_KERNELS(fill_constant, FillConstantKernel, kAllTypes);
REGISTER_OP_VERSION(fill_constant)
    .AddCheckpoint("The value can come from a tensor.",
                   OpVersionDesc().NewInput("ValueTensor", "The value."))
    .AddCheckpoint("The program can choose the place.",
                   OpVersionDesc().NewAttr("place_type", "The place.", -1));

}  // namespace
}  // namespace oarlock
