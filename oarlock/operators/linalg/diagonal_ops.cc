// The operators that work on diagonals of matrices. Diagonal 0 is the main one,
// and those above it are positive.

#include <algorithm>
#include <cstring>

#include "oarlock/kernels/cpu/movement/fill.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/linalg/diagonal_view.h"

namespace oarlock {
namespace {

class TrilTriuOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Matrices, on the last two axes.").OfType("T");
    DeclareIntInput(this, "DiagonalTensor", "diagonal");
    AddOutput("Out", "The triangle, and zeros.").OfType("T");
    AddAttr<int>("diagonal",
                 "The last diagonal to keep; positive above the main one.")
        .SetDefault(0);
    AddAttr<bool>("lower", "Whether to keep what is below it, not above.")
        .SetDefault(false);
    AddComment("Keeps a triangle of each matrix.");
  }
};

class TrilTriuOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    OARLOCK_ENFORCE_GE(ctx->GetInputDim("X").size(), 2,
                       errors::InvalidArgument("X must have two axes or more"));
    CheckOneElement(*ctx, "DiagonalTensor");
    UnchangedShapeOp::InferShape(ctx);
  }
};

class TrilTriuKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const int64_t rows = x->dims()[x->dims().Axis(-2)];
    const int64_t columns = x->dims()[x->dims().Axis(-1)];
    const int64_t diagonal = std::clamp(
        IntArgument(ctx, "DiagonalTensor", "diagonal"), -rows, columns);
    return [=, is_lower = ctx.Attr<bool>("lower"),
            all_rows = x->numel() / columns, out = ctx.Output("Out")] {
      std::memset(out->raw_data(), 0, out->byte_size());
      const ElementCopier copier(*x, out);
      for (int64_t row = 0; row < all_rows; ++row) {
        const int64_t edge = std::clamp<int64_t>(
            (row % rows) + diagonal + (is_lower ? 1 : 0), 0, columns);
        const int64_t first = (row * columns) + (is_lower ? 0 : edge);
        copier.Copy(first, first, is_lower ? edge : columns - edge);
      }
    };
  }
};

REGISTER_OPERATOR(tril_triu, TrilTriuOp, TrilTriuOpMaker);
REGISTER_OP_KERNELS(tril_triu, TrilTriuKernel, kEveryType);

class DiagonalOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("Input", "Matrices.").OfType("T");
    AddOutput("Out", "The other axes, and then the diagonal.").OfType("T");
    AddAttr<int>("offset", "Which diagonal; positive above the main one.")
        .SetDefault(0);
    AddAttr<int>("axis1", "The axis of the rows.").SetDefault(0);
    AddAttr<int>("axis2", "The axis of the columns.").SetDefault(1);
    AddComment("Takes a diagonal of each matrix.");
  }
};

StridedView ChosenDiagonal(const OpContext& ctx, const Tensor* x) {
  return DiagonalOf(x, ctx.Attr<int>("offset"), ctx.Attr<int>("axis1"),
                    ctx.Attr<int>("axis2"));
}

class DiagonalOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim("Out",
                      ChosenDiagonal(*ctx, ctx->Inputs("Input").front()).dims);
  }
};

class DiagonalKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareCopy(ctx, ChosenDiagonal(ctx, ctx.Input("Input")),
                       ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(diagonal, DiagonalOp, DiagonalOpMaker);
REGISTER_OP_KERNELS(diagonal, DiagonalKernel, kEveryType);

class DiagOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "A vector or a matrix.").OfType("T");
    AddOutput("Out", "A square matrix or a vector.").OfType("T");
    AddAttr<int>("offset", "Which diagonal; positive above the main one.")
        .SetDefault(0);
    AddAttr<float>("padding_value", "Fills the rest of a matrix that is made.")
        .SetDefault(0);
    AddComment(
        "Puts a vector on a diagonal, or takes the diagonal of a matrix.");
  }
};

class DiagOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Tensor* x = ctx->Inputs("X").front();
    const int64_t offset = ctx->Attr<int>("offset");
    OARLOCK_ENFORCE_LE(
        x->dims().size(), 2,
        errors::InvalidArgument(
            "X must have two axes at most, but has shape %s", x->dims()));
    if (x->dims().size() == 2) {
      ctx->SetOutputDim("Out", DiagonalOf(x, offset, 0, 1).dims);
      return;
    }
    Dim size = x->dims().numel();
    size += std::abs(offset);
    ctx->SetOutputDim("Out", {size, size});
  }
};

class DiagKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    Tensor* out = ctx.Output("Out");
    const int offset = ctx.Attr<int>("offset");
    if (x->dims().size() == 2) {
      return PrepareCopy(ctx, DiagonalOf(x, offset, 0, 1), out);
    }
    return [=, view = DiagonalOf(out, offset, 0, 1),
            padding = Tensor::FromValues(x->dtype(), {},
                                         {ctx.Attr<float>("padding_value")}),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      kernels::FillElements(*cpu, padding.raw_data(), SizeOf(x->dtype()),
                            out->raw_data(), out->numel());
      const ElementCopier copier(*x, out);
      for (int64_t i = 0; i < view.dims[0]; ++i) {
        copier.Copy(i, view.offset + (i * view.strides[0]));
      }
    };
  }
};

REGISTER_OPERATOR(diag_v2, DiagOp, DiagOpMaker);
REGISTER_OP_KERNELS(diag_v2, DiagKernel, kEveryType);

REGISTER_OP_GRADIENT(tril_triu, SymmetricGradient);
REGISTER_OP_GRADIENT(diagonal, [](const GradContext& ctx) {
  FollowElements(ctx, {"Input"}, "Out");
});
REGISTER_OP_GRADIENT(diag_v2, [](const GradContext& ctx) {
  FollowElements(ctx, {"X"}, "Out", {{"padding_value", 0}});
});

}  // namespace
}  // namespace oarlock
