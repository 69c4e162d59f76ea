// The operators that overwrite a diagonal.

#include <algorithm>

#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/linalg/diagonal_view.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class FillDiagonalMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "A matrix, or more axes that are all of one size.")
        .OfType("T");
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<Scalar>("value", "What the diagonal gets.").SetDefault(0);
    AddAttr<int>("offset", "Moves each element of it along the last axis.")
        .SetDefault(0);
    AddAttr<bool>("wrap",
                  "Whether it goes on past the first square matrix: after one "
                  "row's gap in a tall one, or through the further axes.")
        .SetDefault(false);
    AddComment("Sets the elements whose indices are all equal.");
  }
};

class FillDiagonalOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = ctx->GetInputDim("X");
    OARLOCK_ENFORCE_GE(dims.size(), 2,
                       errors::InvalidArgument("X must have two axes or more"));
    OARLOCK_ENFORCE(
        dims.size() == 2 || !dims.is_known() ||
            std::ranges::all_of(dims, [&](Dim dim) { return dim == dims[0]; }),
        errors::InvalidArgument(
            "more than two axes must be of one size, but X has shape %s",
            dims));
    UnchangedShapeOp::InferShape(ctx);
  }
};

class FillDiagonalKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const int64_t columns = x->dims()[1];
    const Strides strides = RowMajorStrides(x->dims());
    int64_t step = 0;
    for (int axis = 0; axis < x->dims().size(); ++axis) step += strides[axis];
    const bool ends_early =
        !ctx.Attr<bool>("wrap") && x->numel() / columns > columns;
    return [=, end = ends_early ? columns * columns : x->numel(),
            offset = ctx.Attr<int>("offset"), out = ctx.Output("Out"),
            value = Tensor::FromValues(x->dtype(), {},
                                       {ctx.Attr<Scalar>("value")})] {
      ElementCopier(*x, out).Copy(0, 0, x->numel());
      const ElementCopier filler(value, out);
      for (int64_t i = 0; i < end; i += step) {
        const int64_t column = (i % columns) + offset;
        if (column >= 0 && column < columns) filler.Copy(0, i + offset);
      }
    };
  }
};

REGISTER_OPERATOR(fill_diagonal, FillDiagonalOp, FillDiagonalMaker);
REGISTER_OP_KERNELS(fill_diagonal, FillDiagonalKernel, kEveryType);

class FillDiagonalTensorMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Matrices.").OfType("T");
    AddInput("Y",
             "The other axes, and then the diagonal. That of one matrix may be "
             "a row.")
        .OfType("T");
    AddOutput("Out", "Like X.").OfType("T");
    AddAttr<int>("offset", "Which diagonal; positive above the main one.")
        .SetDefault(0);
    AddAttr<int>("dim1", "The axis of the rows.").SetDefault(0);
    AddAttr<int>("dim2", "The axis of the columns.").SetDefault(1);
    AddSample({{"X", {4, 5, 2}}, {"Y", {2, 4}}});
    AddComment("Replaces a diagonal of each matrix.");
  }
};

StridedView FilledDiagonal(const OpContext& ctx, const Tensor* x) {
  return DiagonalOf(x, ctx.Attr<int>("offset"), ctx.Attr<int>("dim1"),
                    ctx.Attr<int>("dim2"));
}

class FillDiagonalTensorOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = FilledDiagonal(*ctx, ctx->Inputs("X").front()).dims;
    const bool is_row = dims.size() == 1 && ctx->GetInputDim("Y").size() == 2;
    MatchInputDim(*ctx, "Y", is_row ? DDim{1, dims[0]} : dims);
    UnchangedShapeOp::InferShape(ctx);
  }
};

class FillDiagonalTensorKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    return [x, y = ctx.Input("Y"), out = ctx.Output("Out"),
            view = FilledDiagonal(ctx, x)] {
      ElementCopier(*x, out).Copy(0, 0, x->numel());
      const ElementCopier filler(*y, out);
      for (int64_t i = 0; i < y->numel(); ++i) {
        int64_t at = view.offset;
        int64_t rest = i;
        for (int axis = view.dims.size() - 1; axis >= 0; --axis) {
          at += (rest % view.dims[axis]) * view.strides[axis];
          rest /= view.dims[axis];
        }
        filler.Copy(i, at);
      }
    };
  }
};

REGISTER_OPERATOR(fill_diagonal_tensor, FillDiagonalTensorOp,
                  FillDiagonalTensorMaker);
REGISTER_OP_KERNELS(fill_diagonal_tensor, FillDiagonalTensorKernel, kEveryType);

REGISTER_OP_GRADIENT(fill_diagonal, [](const GradContext& ctx) {
  ctx.SetInputGrad(
      "X", ApplyAgain(ctx, {{"X", ctx.OutputGrad("Out")}}, {{"value", 0}}));
});
REGISTER_OP_GRADIENT(fill_diagonal_tensor, [](const GradContext& ctx) {
  FollowElements(ctx, {"X", "Y"}, "Out");
});

}  // namespace
}  // namespace oarlock
