// The gradients of the matmul operators.

#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

// An operand as a batch of matrices.
struct MatrixOperand {
  const char* slot;
  Expr matrices;
  bool is_transposed = false;
};

Expr Multiplied(const Expr& x, bool transpose_x, const Expr& y,
                bool transpose_y) {
  return Apply("matmul_v2", x, y,
               {{"trans_x", transpose_x}, {"trans_y", transpose_y}});
}

// Sets both operands' gradients from `grad`, the gradient of their matmul.
void SetFactorGradients(const GradContext& ctx, const MatrixOperand& x,
                        const MatrixOperand& y, const Expr& grad) {
  const auto finish = [&](const MatrixOperand& own, const MatrixOperand& other,
                          Expr product) {
    const Expr given = ctx.Input(own.slot);
    if (other.matrices.dims().size() > 2) {
      product = SumLike(product, own.matrices);
    }
    const bool is_as_given = given.dims().size() == product.dims().size() &&
                             given.dims() == own.matrices.dims();
    return is_as_given ? product : ReshapeLike(product, given);
  };
  ctx.SetInputGrad(x.slot, [&] {
    return finish(x, y,
                  x.is_transposed
                      ? Multiplied(y.matrices, y.is_transposed, grad, true)
                      : Multiplied(grad, false, y.matrices, !y.is_transposed));
  });
  ctx.SetInputGrad(y.slot, [&] {
    // Against one matrix, a batch is one tall matrix, and needs no sum.
    const bool is_tall = y.matrices.dims().size() == 2 && !x.is_transposed;
    const auto rows = [&](const Expr& batch) {
      return is_tall ? AsMatrix(batch, batch.dims().size() - 1) : batch;
    };
    const Expr left = rows(x.matrices);
    return finish(y, {x.slot, left},
                  y.is_transposed
                      ? Multiplied(rows(grad), true, left, x.is_transposed)
                      : Multiplied(left, !x.is_transposed, rows(grad), false));
  });
}

// By NumPy's rules: a vector is a row on the left and a column on the right.
void SetMatmulGradients(const GradContext& ctx, const char* right, Expr grad,
                        bool transpose_x = false, bool transpose_y = false) {
  MatrixOperand x = {"X", ctx.Input("X"), transpose_x};
  MatrixOperand y = {right, ctx.Input(right), transpose_y};
  if (y.matrices.dims().size() == 1) {
    y = {right, Unsqueeze(y.matrices, {1})};
    grad = Unsqueeze(grad, {-1});
  }
  if (x.matrices.dims().size() == 1) {
    x = {"X", Unsqueeze(x.matrices, {0})};
    grad = Unsqueeze(grad, {-2});
  }
  SetFactorGradients(ctx, x, y, grad);
}

void MatmulV2Gradient(const GradContext& ctx) {
  SetMatmulGradients(ctx, "Y", ctx.OutputGrad("Out"), ctx.Attr<bool>("trans_x"),
                     ctx.Attr<bool>("trans_y"));
}

void MatmulGradient(const GradContext& ctx) {
  SetMatmulGradients(ctx, "Y", ctx.OutputGrad("Out") * ctx.Attr<float>("alpha"),
                     ctx.Attr<bool>("transpose_X"),
                     ctx.Attr<bool>("transpose_Y"));
}

void PlainMatmulGradient(const GradContext& ctx) {
  SetMatmulGradients(ctx, ctx.HasInput("Vec") ? "Vec" : "Y",
                     ctx.OutputGrad("Out"));
}

void AddmmGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  SetMatmulGradients(ctx, "Y", grad * ctx.Attr<float>("Alpha"));
  ctx.SetInputGrad("Input", [&] {
    return SumLike(grad, ctx.Input("Input")) * ctx.Attr<float>("Beta");
  });
}

void MulGradient(const GradContext& ctx) {
  const int rows = ctx.Attr<int>("x_num_col_dims");
  SetFactorGradients(
      ctx, {"X", AsMatrix(ctx.Input("X"), rows)},
      {"Y", AsMatrix(ctx.Input("Y"), ctx.Attr<int>("y_num_col_dims"))},
      AsMatrix(ctx.OutputGrad("Out"), rows));
}

void FcGradient(const GradContext& ctx) {
  Expr grad = ctx.OutputGrad("Out");
  if (ctx.Attr<std::string>("activation_type") == "relu") {
    grad = WherePositive(ctx.Output("Out"), grad);
  }
  const int rows = ctx.Attr<int>("in_num_col_dims");
  SetFactorGradients(ctx, {"Input", AsMatrix(ctx.Input("Input"), rows)},
                     {"W", ctx.Input("W")}, AsMatrix(grad, rows));
  ctx.SetInputGrad("Bias", [&] { return SumLike(grad, ctx.Input("Bias")); });
}

REGISTER_OP_GRADIENT(matmul_v2, MatmulV2Gradient);
REGISTER_OP_GRADIENT(matmul, MatmulGradient);
REGISTER_OP_GRADIENT(bmm, PlainMatmulGradient);
REGISTER_OP_GRADIENT(mv, PlainMatmulGradient);
REGISTER_OP_GRADIENT(addmm, AddmmGradient);
REGISTER_OP_GRADIENT(mul, MulGradient);
REGISTER_OP_GRADIENT(fc, FcGradient);

}  // namespace
}  // namespace oarlock
