#include <string>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/creation/creation.h"

namespace oarlock {
namespace {

void DeclareConstant(OpProtoAndCheckerMaker* maker) {
  DeclareTypedOutput(maker, kEveryType, "The filled tensor.");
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
    AddSample({}, {{"shape", {4, 5}}});
    AddSample({{"ValueTensor", {1}}}, {{"shape", {4, 5}}});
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

class BatchSizeLikeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Input", "Gives the batch size.").ShapeOnly();
    AddAttr<std::vector<int64_t>>("shape", "The shape, but for that size.");
    AddAttr<int>("input_dim_idx", "The batch axis of Input.").SetDefault(0);
    AddAttr<int>("output_dim_idx", "The batch axis of Out.").SetDefault(0);
    DeclareConstant(this);
    AddComment(
        "Makes a tensor filled with one value, with one size taken from Input. "
        "If Input has a LoD, the size of its axis 0 counts as the number of "
        "sequences in the last level.");
  }
};

class BatchSizeLikeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckFitsDtype(*ctx, "the value", ValueAttribute(*ctx));
    const auto& shape = ctx->Attr<std::vector<int64_t>>("shape");
    IntList sizes(shape.begin(), shape.end());
    sizes[DDim(shape).Axis(ctx->Attr<int>("output_dim_idx"))] = BatchSize(*ctx);
    ctx->SetOutputDim("Out", ShapeOf(sizes));
  }

  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    if (ctx.Attr<bool>("force_cpu")) type.place_ = CPUPlace();
    return type;
  }

 private:
  static Dim BatchSize(const InferShapeContext& ctx) {
    const DDim input = ctx.GetInputDim("Input");
    const int axis = input.Axis(ctx.Attr<int>("input_dim_idx"));
    const LoD& lod = ctx.GetInputLoD("Input");
    if (axis != 0 || lod.empty()) return input[axis];
    return ctx.IsRuntime() ? Dim(lod.back().size() - 1) : Dim();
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

void FillConstantGradient(const GradContext& ctx) {
  SetSummedGrad(ctx, "ValueTensor", [&] { return ctx.OutputGrad("Out"); });
}

REGISTER_OPERATOR(fill_constant, FillConstantOp, FillConstantOpMaker);
REGISTER_OP_GRADIENT(fill_constant, FillConstantGradient);
REGISTER_OP_KERNELS(fill_constant, FillConstantKernel, kEveryType);
REGISTER_OP_VERSION(fill_constant)
    .AddCheckpoint("The value can come from a tensor.",
                   OpVersionDesc().NewInput("ValueTensor", "The value."))
    .AddCheckpoint("The program can choose the place.",
                   OpVersionDesc().NewAttr("place_type", "The place.", -1));

REGISTER_OP_WITHOUT_GRADIENT(fill_constant_batch_size_like, BatchSizeLikeOp,
                             BatchSizeLikeOpMaker);
REGISTER_OP_KERNELS(fill_constant_batch_size_like, FillConstantKernel,
                    kEveryType);

class ConstantOfShapeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddInput("Shape", "1-D: the size of each axis.")
        .OfType(kTypes<int64_t>)
        .DecidesShape();
    DeclareTypedOutput(this, kEveryType, "The filled tensor.");
    AddAttr<Scalar>("value", "The value, which must fit in the dtype.")
        .SetDefault(0);
    AddComment(
        "Makes a tensor filled with one value, whose shape is the contents of "
        "another.");
  }
};

class ConstantOfShapeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    CheckFitsDtype(*ctx, "the value", ctx->Attr<Scalar>("value"));
    MatchInputDim(*ctx, "Shape", {Dim()});
    ctx->SetOutputDim("Out", ShapeOf(ctx->GetInputInts("Shape")));
  }
};

template <typename Device, typename T>
class ConstantOfShapeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareFill<Device>(ctx, ctx.Attr<Scalar>("value").To<T>());
  }
};

REGISTER_OP_WITHOUT_GRADIENT(constant_of_shape, ConstantOfShapeOp,
                             ConstantOfShapeOpMaker);
REGISTER_OP_KERNELS(constant_of_shape, ConstantOfShapeKernel, kEveryType);

class FillZerosLikeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Gives the shape, the dtype and the LoD.")
        .OfType("T")
        .ShapeOnly();
    AddOutput("Out", "The zeros.").OfType("T");
    AddComment("Makes a tensor like X, filled with zeros.");
  }
};

template <typename Device, typename T>
class FillZerosLikeKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareFill<Device>(ctx, Cast<T>(0));
  }
};

REGISTER_OP_WITHOUT_GRADIENT(fill_zeros_like, UnchangedShapeOp,
                             FillZerosLikeOpMaker);
REGISTER_OP_KERNELS(fill_zeros_like, FillZerosLikeKernel, kEveryType);

}  // namespace
}  // namespace oarlock
