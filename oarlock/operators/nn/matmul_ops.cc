// Matrix products, under Paddle's three names.

#include <array>

#include "oarlock/framework/op_registry.h"
#include "oarlock/kernels/cpu/matmul.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// An operand, seen as a batch of matrices.
struct Matrices {
  kernels::MatrixStack ToStack() const {
    return {batch.numel(), rows, columns, is_transposed};
  }

  DDim batch;
  Dim rows;
  Dim columns;
  bool is_transposed;
  // What the result's dims have in place of `rows`, for X, or `columns`, for Y.
  DDim kept;
};

enum class Side : uint8_t { kX, kY };

// As in NumPy: a vector is a row on the left and a column on the right.
Matrices LastTwoAxes(const DDim& dims, Side side, bool transpose) {
  const int rank = dims.size();
  OARLOCK_ENFORCE_GT(rank, 0,
                     errors::InvalidArgument("a 0-D tensor is no matrix"));
  if (rank == 1) {
    return side == Side::kX ? Matrices{{}, 1, dims[0], false, {}}
                            : Matrices{{}, dims[0], 1, false, {}};
  }
  const Dim rows = dims[rank - (transpose ? 1 : 2)];
  const Dim columns = dims[rank - (transpose ? 2 : 1)];
  return {dims.Slice(0, rank - 2),
          rows,
          columns,
          transpose,
          {side == Side::kX ? rows : columns}};
}

class ProductMaker : public OpProtoAndCheckerMaker {
 protected:
  void AddOperands() {
    AddTypeVar("T", kWideFloatTypes);
    AddInput("X", "The left factor.").OfType("T");
    AddInput("Y", "The right factor.").OfType("T");
    AddOutput("Out", "The product.").OfType("T");
  }

  void AddTransposes(const char* x, const char* y) {
    AddAttr<bool>(x, "Whether to swap the last two axes of X.")
        .SetDefault(false);
    AddAttr<bool>(y, "Whether to swap the last two axes of Y.")
        .SetDefault(false);
  }
};

// Each of these makers also says how its operator sees an operand.

struct MatmulV2 : ProductMaker {
  void Make() override {
    AddOperands();
    AddTransposes("trans_x", "trans_y");
    AddComment(
        "The matrix product, with NumPy's rules for vectors and batches.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    return LastTwoAxes(
        dims, side, ctx.Attr<bool>(side == Side::kX ? "trans_x" : "trans_y"));
  }
};

struct Matmul : ProductMaker {
  void Make() override {
    AddOperands();
    AddTransposes("transpose_X", "transpose_Y");
    AddAttr<float>("alpha", "A factor for the result.").SetDefault(1);
    AddComment("The older form of matmul_v2, with a factor.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    return LastTwoAxes(
        dims, side,
        ctx.Attr<bool>(side == Side::kX ? "transpose_X" : "transpose_Y"));
  }
};

struct Mul : ProductMaker {
  void Make() override {
    AddOperands();
    AddAttr<int>("x_num_col_dims", "How many leading dims of X make its rows.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<int>("y_num_col_dims", "How many leading dims of Y make its rows.")
        .SetDefault(1)
        .GreaterThan(0);
    AddComment("The matrix product of X and Y, each flattened to two dims.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    const char* attr = side == Side::kX ? "x_num_col_dims" : "y_num_col_dims";
    const int split = ctx.Attr<int>(attr);
    OARLOCK_ENFORCE_LT(
        split, dims.size(),
        errors::InvalidArgument("%s = %d leaves shape %s no columns", attr,
                                split, dims));
    const DDim rows = dims.Slice(0, split);
    const DDim columns = dims.Slice(split, dims.size());
    return {{},
            rows.numel(),
            columns.numel(),
            false,
            side == Side::kX ? rows : columns};
  }
};

template <typename Form>
class ProductOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Matrices x = Form::View(*ctx, ctx->GetInputDim("X"), Side::kX);
    const Matrices y = Form::View(*ctx, ctx->GetInputDim("Y"), Side::kY);
    OARLOCK_ENFORCE(
        Compatible(x.columns, y.rows),
        errors::InvalidArgument("X %s has %s columns, but Y %s has %s rows",
                                ctx->GetInputDim("X"), x.columns,
                                ctx->GetInputDim("Y"), y.rows));
    DDim out = BroadcastDims(x.batch, y.batch);
    for (const Dim dim : x.kept) out.push_back(dim);
    for (const Dim dim : y.kept) out.push_back(dim);
    ctx->SetOutputDim("Out", out);
    if (y.batch.empty() && !x.is_transposed && !x.kept.empty()) {
      ctx->ShareLoD("X", "Out");
    }
  }
};

// For each result of the batch, which matrix of X and of Y it takes.
kernels::StridedSpace BatchSpace(const DDim& x, const DDim& y) {
  const DDim batch = BroadcastDims(x, y);
  const auto lined_up = [&](const DDim& dims) {
    return kernels::BroadcastStrides(dims, RowMajorStrides(dims),
                                     batch.size() - dims.size());
  };
  return kernels::StridedSpace::Make(batch, RowMajorStrides(batch),
                                     std::array{lined_up(x), lined_up(y)});
}

template <typename Form>
kernels::Matmul MatmulOf(const ExecutionContext& ctx) {
  const Matrices x = Form::View(ctx, ctx.Input("X")->dims(), Side::kX);
  const Matrices y = Form::View(ctx, ctx.Input("Y")->dims(), Side::kY);
  return {x.ToStack(), y.ToStack(), BatchSpace(x.batch, y.batch),
          ctx.HasAttr("alpha") ? ctx.Attr<float>("alpha") : 1};
}

template <typename Form>
class FloatProductKernel : public PreparedKernel<float> {
 public:
  explicit FloatProductKernel(const ExecutionContext& ctx) {
    const Tensor* y = ctx.Input("Y");
    if (!y->IsInitialized()) return;
    const kernels::MatrixStack stack =
        Form::View(ctx, y->dims(), Side::kY).ToStack();
    kernels::Pack(
        stack, y->data<float>(),
        packed_.mutable_data<float>({kernels::PackedSize(stack)}, CPUPlace()));
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Tensor* y = ctx.Input("Y");
    Tensor* out = ctx.Output("Out");
    const kernels::Matmul matmul = MatmulOf<Form>(ctx);
    // The workspace holds Y packed, unless it is a constant, then X
    // untransposed.
    const int64_t y_size =
        packed_.IsInitialized() ? 0 : kernels::PackedSize(matmul.b);
    const int64_t x_size = matmul.a.is_transposed ? x->numel() : 0;
    Tensor* workspace = ctx.Workspace((y_size + x_size) * sizeof(float));
    return [=, this, cpu = &ctx.device_context<CPUDeviceContext>(),
            products = kernels::PlanProducts(matmul)] {
      auto* scratch = static_cast<float*>(workspace->raw_data());
      if (y_size > 0) kernels::Pack(matmul.b, y->data<float>(), scratch);
      if (x_size > 0) {
        kernels::Untranspose(*cpu, matmul.a, x->data<float>(),
                             scratch + y_size);
      }
      products.Run(*cpu, x_size > 0 ? scratch + y_size : x->data<float>(),
                   y_size > 0 ? scratch : packed_.data<float>(),
                   out->data<float>());
    };
  }

 private:
  Tensor packed_;
};

template <typename Form>
class DoubleProductKernel : public PreparedKernel<double> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [cpu = &ctx.device_context<CPUDeviceContext>(),
            matmul = MatmulOf<Form>(ctx), x = ctx.Input("X"),
            y = ctx.Input("Y"), out = ctx.Output("Out")] {
      kernels::MultiplyDoubles(*cpu, matmul, x->data<double>(),
                               y->data<double>(), out->data<double>());
    };
  }
};

REGISTER_OPERATOR(matmul_v2, ProductOp<MatmulV2>, MatmulV2);
REGISTER_OP_CPU_KERNEL(matmul_v2, FloatProductKernel<MatmulV2>,
                       DoubleProductKernel<MatmulV2>);

REGISTER_OPERATOR(matmul, ProductOp<Matmul>, Matmul);
REGISTER_OP_CPU_KERNEL(matmul, FloatProductKernel<Matmul>,
                       DoubleProductKernel<Matmul>);
REGISTER_OP_VERSION(matmul).AddCheckpoint(
    "Paddle added fused_reshape_Y, a back-end switch.", OpVersionDesc());

REGISTER_OPERATOR(mul, ProductOp<Mul>, Mul);
REGISTER_OP_CPU_KERNEL(mul, FloatProductKernel<Mul>, DoubleProductKernel<Mul>);

}  // namespace
}  // namespace oarlock
