// The operators that go between a list of tensors and an axis.

#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/movement/concatenate.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

class StackOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Tensors of one shape.").OfType("T").AsDuplicable();
    AddOutput("Y", "The tensors, one after another.").OfType("T");
    AddAttr<int>("axis", "The new axis, as an axis of Y.").SetDefault(0);
    AddComment("Stacks tensors along a new axis.");
  }
};

class StackOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim each = ctx->GetInputDim("X");
    for (const DDim& dims : ctx->GetInputsDim("X")) {
      OARLOCK_ENFORCE(
          Compatible(each, dims),
          errors::InvalidArgument("shapes %s and %s differ", each, dims));
      for (int axis = 0; axis < each.size(); ++axis) {
        each[axis] = Merge(each[axis], dims[axis]);
      }
    }
    const int axis =
        DDim::Unknown(each.size() + 1).Axis(ctx->Attr<int>("axis"));
    ctx->SetOutputDim("Y", Spliced(each, axis, axis, {ctx->InputSize("X")}));
    if (ctx->IsRuntime() || each.Slice(0, axis).numel() != 1) return;
    if (auto ints = ctx->GetInputInts("X")) {
      ctx->SetOutputInts("Y", *std::move(ints));
    }
  }
};

class StackKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Y");
    const auto lanes =
        kernels::Lanes::Along(out->dims(), ctx.Attr<int>("axis"));
    return [=, inputs = ctx.MultiInput("X"),
            blocks = std::vector<kernels::ColumnBlock>(lanes.size),
            cpu = &ctx.device_context<CPUDeviceContext>()]() mutable {
      for (int64_t i = 0; i < lanes.size; ++i) {
        blocks[i] = {inputs[i]->raw_data(), i * lanes.inner, lanes.inner};
      }
      kernels::Concatenate(*cpu, SizeOf(out->dtype()), lanes.outer, blocks,
                           out->raw_data());
    };
  }
};

REGISTER_OPERATOR(stack, StackOp, StackOpMaker);
REGISTER_OP_KERNELS(stack, StackKernel, kEveryType);

template <bool kHasCount>
class UnstackOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput(kHasCount ? "Y" : "Out", "The slices, without the axis.")
        .OfType("T")
        .AsDuplicable();
    AddAttr<int>("axis", "The axis to take apart.").SetDefault(0);
    if (kHasCount) {
      AddAttr<int>("num", "Its size, or 0 for whatever that is.")
          .SetDefault(0)
          .EqualGreaterThan(0);
    }
    AddComment("Gives each slice along an axis as a tensor of its own.");
  }
};

const char* SlicesSlot(const OpContext& ctx) {
  return ctx.HasAttr("num") ? "Y" : "Out";
}

class UnstackOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    constexpr int64_t kMostSlices = 1 << 20;
    const DDim x = ctx->GetInputDim("X");
    const int axis = x.Axis(ctx->Attr<int>("axis"));
    const int num = ctx->HasAttr("num") ? ctx->Attr<int>("num") : 0;
    const Dim count = Merge(
        x[axis], num > 0 ? Dim(num) : Dim(ctx->OutputSize(SlicesSlot(*ctx))));
    OARLOCK_ENFORCE(
        count <= kMostSlices && (num == 0 || count == num),
        errors::InvalidArgument("axis %d of %s cannot be taken apart into %d",
                                axis, x, num > 0 ? Dim(num) : count));
    ctx->SetOutputsDim(SlicesSlot(*ctx),
                       std::vector(count, Spliced(x, axis, axis + 1, {})));
  }
};

class UnstackKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const int axis = x->dims().Axis(ctx.Attr<int>("axis"));
    StridedView view = {x, x->dims(), x->strides()};
    view.dims[axis] = 1;
    std::vector<Launch> copies;
    for (Tensor* out : ctx.MultiOutput(SlicesSlot(ctx))) {
      copies.push_back(PrepareCopy(ctx, view, out));
      view.offset += view.strides[axis];
    }
    return InOrder(std::move(copies));
  }
};

REGISTER_OPERATOR(unstack, UnstackOp, UnstackOpMaker<true>);
REGISTER_OP_KERNELS(unstack, AnyDevice<UnstackKernel>::Kernel, kEveryType);
REGISTER_OPERATOR(unbind, UnstackOp, UnstackOpMaker<false>);
REGISTER_OP_KERNELS(unbind, AnyDevice<UnstackKernel>::Kernel, kEveryType);

void StackGradient(const GradContext& ctx) {
  const size_t count = ctx.InputSize("X");
  const auto slices =
      ApplyForResults("unstack", {{"X", ctx.OutputGrad("Y")}}, ctx.Attrs(),
                      std::vector<std::string_view>(count, "Y"));
  for (size_t i = 0; i < count; ++i) ctx.SetInputGrad("X", slices[i], i);
}

void UnstackGradient(const GradContext& ctx) {
  ExprInputs slices;
  for (size_t i = 0; i < ctx.OutputSize(SlicesSlot(ctx)); ++i) {
    slices.emplace_back("X", ctx.OutputGrad(SlicesSlot(ctx), i));
  }
  ctx.SetInputGrad("X",
                   Apply("stack", slices, {{"axis", ctx.GetAttr("axis")}}));
}

REGISTER_OP_GRADIENT(stack, StackGradient);
REGISTER_OP_GRADIENT(unstack, UnstackGradient);
REGISTER_OP_GRADIENT(unbind, UnstackGradient);

}  // namespace
}  // namespace oarlock
