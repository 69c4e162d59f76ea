// The operators that broadcast tensors to a larger shape.

#include <algorithm>
#include <utility>
#include <vector>

#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/manipulation/strided_view.h"

namespace oarlock {
namespace {

constexpr IntListArgument kExpandedShape = {"Shape", "expand_shapes_tensor",
                                            "shape"};

class ExpandOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "X, repeated along its axes of size 1.").OfType("T");
    kExpandedShape.Declare(this, "the shape, where -1 keeps a size of X");
    AddSample({{"X", {4, 1}}}, {{"shape", {2, -1, 3}}});
    AddComment("Broadcasts a tensor with a shape, as in NumPy.");
  }
};

class ExpandOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    std::optional<IntList> shape = kExpandedShape.Read(*ctx);
    if (!shape) {
      ctx->SetOutputDim("Out", DDim::UnknownRank());
      return;
    }
    for (int64_t i = std::max<int64_t>(std::ssize(*shape) - x.size(), 0);
         i < std::ssize(*shape); ++i) {
      if ((*shape)[i].value() == -1) (*shape)[i] = int64_t{1};
    }
    const DDim out = BroadcastDims(x, ShapeOf(shape));
    ctx->SetOutputDim("Out", out);
    if (x.is_known() && out.numel() == x.numel()) ForwardInts(*ctx, "X");
  }
};

class ExpandAsOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddInput("Y", "Its shape overrides `target_shape`.")
        .OfType(kEveryType)
        .AsDispensable()
        .ShapeOnly();
    AddOutput("Out", "X, repeated along its axes of size 1.").OfType("T");
    AddAttr<std::vector<int64_t>>("target_shape", "The shape.").SetDefault({});
    AddSample({{"X", {4, 1}}}, {{"target_shape", {2, 4, 3}}});
    AddComment("Broadcasts a tensor with the shape of another.");
  }
};

class ExpandAsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto& listed = ctx->Attr<std::vector<int64_t>>("target_shape");
    ctx->SetOutputDim(
        "Out",
        BroadcastDims(ctx->GetInputDim("X"),
                      ctx->HasInput("Y")
                          ? ctx->GetInputDim("Y")
                          : ShapeOf(IntList(listed.begin(), listed.end()))));
  }
};

class ListOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareSlots(std::string_view inputs) {
    AddTypeVar("T", kEveryType);
    AddInput("X", inputs).OfType("T").AsDuplicable();
    AddOutput("Out", "Each of them, in the common shape.")
        .OfType("T")
        .AsDuplicable();
  }
};

class BroadcastTensorsOpMaker : public ListOpMaker {
 public:
  void Make() override {
    DeclareSlots("Any tensors.");
    AddComment("Broadcasts tensors with each other.");
  }
};

class BroadcastTensorsOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out;
    for (const DDim& dims : ctx->GetInputsDim("X")) {
      out = BroadcastDims(out, dims);
    }
    ctx->SetOutputsDim("Out", std::vector(ctx->InputSize("X"), out));
  }
};

class MeshgridOpMaker : public ListOpMaker {
 public:
  void Make() override {
    DeclareSlots("The coordinates on each axis, 0-D or 1-D.");
    AddSample({{"X", {4}}, {"X", {5}}});
    AddComment("Gives the coordinates of every point of a grid.");
  }
};

class MeshgridOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out;
    for (const DDim& dims : ctx->GetInputsDim("X")) {
      OARLOCK_ENFORCE_LE(dims.size(), 1,
                         errors::InvalidArgument(
                             "input X must be 1-D, but has shape %s", dims));
      out.push_back(dims.numel());
    }
    ctx->SetOutputsDim("Out", std::vector(out.size(), out));
  }
};

class BroadcastToKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    std::vector<Launch> copies;
    for (const Tensor* x : ctx.MultiInput("X")) {
      const auto index = static_cast<int>(copies.size());
      Tensor* out = ctx.MultiOutput("Out")[index];
      const int first_axis = ctx.Type() == "meshgrid"
                                 ? index
                                 : out->dims().size() - x->dims().size();
      copies.push_back(PrepareCopy(
          ctx,
          {x, out->dims(),
           kernels::BroadcastStrides(x->dims(), x->strides(), first_axis)},
          out));
    }
    return InOrder(std::move(copies));
  }
};

REGISTER_OPERATOR(expand_v2, ExpandOp, ExpandOpMaker);
REGISTER_OP_KERNELS(expand_v2, AnyDevice<BroadcastToKernel>::Kernel,
                    kEveryType);
REGISTER_OPERATOR(expand_as_v2, ExpandAsOp, ExpandAsOpMaker);
REGISTER_OP_KERNELS(expand_as_v2, AnyDevice<BroadcastToKernel>::Kernel,
                    kEveryType);
REGISTER_OP_VERSION(expand_as_v2)
    .AddCheckpoint("Let a tensor give the shape.",
                   OpVersionDesc().NewInput("Y", "Overrides target_shape."));
REGISTER_OPERATOR(broadcast_tensors, BroadcastTensorsOp,
                  BroadcastTensorsOpMaker);
REGISTER_OP_KERNELS(broadcast_tensors, AnyDevice<BroadcastToKernel>::Kernel,
                    kEveryType);
REGISTER_OPERATOR(meshgrid, MeshgridOp, MeshgridOpMaker);
REGISTER_OP_KERNELS(meshgrid, AnyDevice<BroadcastToKernel>::Kernel, kEveryType);

void BroadcastToGradient(const GradContext& ctx) {
  for (size_t i = 0; i < ctx.InputSize("X"); ++i) {
    const Expr x = ctx.Input("X", i);
    const Expr grad = ctx.OutputGrad("Out", i);
    if (!ctx.NeedsGrad("X", i)) continue;
    const Expr placed =
        ctx.Type() == "meshgrid"
            ? StartingAt(x, static_cast<int>(i), grad.dims().size())
            : x;
    const Expr sum = SumLike(grad, placed);
    ctx.SetInputGrad("X", ctx.Type() == "meshgrid" ? ReshapeLike(sum, x) : sum,
                     i);
  }
}
REGISTER_OP_GRADIENT(expand_v2, BroadcastToGradient);
REGISTER_OP_GRADIENT(expand_as_v2, BroadcastToGradient);
REGISTER_OP_GRADIENT(broadcast_tensors, BroadcastToGradient);
REGISTER_OP_GRADIENT(meshgrid, BroadcastToGradient);

}  // namespace
}  // namespace oarlock
