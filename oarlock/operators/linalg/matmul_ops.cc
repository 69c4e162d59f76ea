// Matmul (GEMM), under Paddle's several names.

#include <array>
#include <string>
#include <type_traits>

#include "oarlock/kernels/cpu/gemm/matmul.h"
#include "oarlock/kernels/cpu/simd/vector_math.h"
#include "oarlock/operators/gpu/gpu_matmul.h"
#include "oarlock/operators/linalg/packed_matmul.h"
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
  // The dims that this operand gives the result: X's rows, or Y's columns.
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

// All dims before attribute `attr` make the rows, and the rest the columns.
Matrices Flattened(const OpContext& ctx, const char* attr, const DDim& dims,
                   Side side) {
  const int split = ctx.Attr<int>(attr);
  OARLOCK_ENFORCE_LT(
      split, dims.size(),
      errors::InvalidArgument("%s = %d leaves shape %s no columns", attr, split,
                              dims));
  const DDim rows = dims.Slice(0, split);
  const DDim columns = dims.Slice(split, dims.size());
  return {{},
          rows.numel(),
          columns.numel(),
          false,
          side == Side::kX ? rows : columns};
}

Matrices OfRank(int rank, const DDim& dims, Side side) {
  OARLOCK_ENFORCE_EQ(
      dims.size(), rank,
      errors::InvalidArgument("a factor must have %d dims, but has shape %s",
                              rank, dims));
  return LastTwoAxes(dims, side, false);
}

class MatmulMaker : public OpProtoAndCheckerMaker {
 public:
  // The operands' slots. A subclass may redefine them.
  static constexpr const char* kX = "X";
  static constexpr const char* kY = "Y";

 protected:
  void AddOperands(DataTypeSet dtypes = kFloatTypes, const char* x = kX,
                   const char* y = kY) {
    AddTypeVar("T", dtypes);
    AddInput(x, "The left factor.").OfType("T");
    AddInput(y, "The right factor.").OfType("T");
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

struct MatmulV2 : MatmulMaker {
  void Make() override {
    AddOperands(kFloatTypes | kIndexTypes | kTypes<uint64_t>);
    AddTransposes("trans_x", "trans_y");
    AddComment(
        "Matrix multiplication (matmul), with NumPy's rules for vectors and "
        "batches.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    return LastTwoAxes(
        dims, side, ctx.Attr<bool>(side == Side::kX ? "trans_x" : "trans_y"));
  }
};

struct Matmul : MatmulMaker {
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

struct Mul : MatmulMaker {
  void Make() override {
    AddOperands();
    AddAttr<int>("x_num_col_dims", "How many leading dims of X make its rows.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<int>("y_num_col_dims", "How many leading dims of Y make its rows.")
        .SetDefault(1)
        .GreaterThan(0);
    AddComment("The matmul of X and Y, each flattened to two dims.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    return Flattened(ctx,
                     side == Side::kX ? "x_num_col_dims" : "y_num_col_dims",
                     dims, side);
  }
};

struct Bmm : MatmulMaker {
  void Make() override {
    AddOperands();
    AddSample({{"X", {2, 3, 4}}, {"Y", {2, 4, 5}}});
    AddComment("The batched matmul of two stacks of matrices.");
  }
  static Matrices View(const OpContext& /*ctx*/, const DDim& dims, Side side) {
    return OfRank(3, dims, side);
  }
};

struct Mv : MatmulMaker {
  static constexpr const char* kY = "Vec";

  void Make() override {
    AddOperands(kFloatTypes, kX, kY);
    AddSample({{"X", {3, 4}}, {"Vec", {4}}});
    AddComment("The product of a matrix and a vector.");
  }
  static Matrices View(const OpContext& /*ctx*/, const DDim& dims, Side side) {
    return OfRank(side == Side::kX ? 2 : 1, dims, side);
  }
};

struct Addmm : MatmulMaker {
  static constexpr const char* kAddend = "Input";

  void Make() override {
    AddOperands();
    AddInput(kAddend, "Broadcasts to Out.").OfType("T");
    AddAttr<float>("Alpha", "A factor for the matmul.").SetDefault(1);
    AddAttr<float>("Beta", "A factor for Input.").SetDefault(1);
    AddSample({{"X", {3, 4}}, {"Y", {4, 5}}, {"Input", {3, 5}}});
    AddComment("Alpha * X * Y + Beta * Input, for matrices.");
  }
  static Matrices View(const OpContext& /*ctx*/, const DDim& dims, Side side) {
    return OfRank(2, dims, side);
  }
};

struct Fc : MatmulMaker {
  static constexpr const char* kX = "Input";
  static constexpr const char* kY = "W";
  static constexpr const char* kAddend = "Bias";

  void Make() override {
    AddOperands(kFloatTypes, kX, kY);
    AddInput(kAddend, "One value per column.").OfType("T").AsDispensable();
    AddAttr<int>("in_num_col_dims",
                 "How many leading dims of Input make its rows.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<std::string>("activation_type", "Applied last.")
        .SetDefault("")
        .InEnum({"", "relu"});
    AddAttr<bool>("padding_weights", "Must be false.")
        .SetDefault(false)
        .InEnum({false});
    AddSample({{"Input", {3, 4}}, {"W", {4, 5}}, {"Bias", {5}}});
    AddComment("A fully connected layer: Input * W + Bias.");
  }
  static Matrices View(const OpContext& ctx, const DDim& dims, Side side) {
    return side == Side::kX ? Flattened(ctx, "in_num_col_dims", dims, side)
                            : OfRank(2, dims, side);
  }
};

template <typename Form>
class MatmulOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const Matrices x = Form::View(*ctx, ctx->GetInputDim(Form::kX), Side::kX);
    const Matrices y = Form::View(*ctx, ctx->GetInputDim(Form::kY), Side::kY);
    OARLOCK_ENFORCE(
        Compatible(x.columns, y.rows),
        errors::InvalidArgument("X %s has %s columns, but Y %s has %s rows",
                                ctx->GetInputDim(Form::kX), x.columns,
                                ctx->GetInputDim(Form::kY), y.rows));
    DDim out = BroadcastDims(x.batch, y.batch);
    for (const Dim dim : x.kept) out.push_back(dim);
    for (const Dim dim : y.kept) out.push_back(dim);
    if constexpr (requires { Form::kAddend; }) {
      if (ctx->HasInput(Form::kAddend)) {
        const DDim addend = ctx->GetInputDim(Form::kAddend);
        OARLOCK_ENFORCE(
            Compatible(BroadcastDims(addend, out), out),
            errors::InvalidArgument("%s %s does not broadcast to %s",
                                    Form::kAddend, addend, out));
      }
    }
    ctx->SetOutputDim("Out", out);
    if (y.batch.empty() && !x.is_transposed && !x.kept.empty()) {
      ctx->ShareLoD(Form::kX, "Out");
    }
  }
};

float FactorOf(const OpContext& ctx, const char* attr) {
  return ctx.HasAttr(attr) ? ctx.Attr<float>(attr) : 1;
}

bool Rectifies(const OpContext& ctx) {
  return ctx.HasAttr("activation_type") &&
         ctx.Attr<std::string>("activation_type") == "relu";
}

template <typename Form>
kernels::Matmul MatmulOf(const ExecutionContext& ctx) {
  const Matrices x = Form::View(ctx, ctx.Input(Form::kX)->dims(), Side::kX);
  const Matrices y = Form::View(ctx, ctx.Input(Form::kY)->dims(), Side::kY);
  return {x.ToStack(), y.ToStack(), BatchSpace(x.batch, y.batch),
          FactorOf(ctx, ctx.HasAttr("Alpha") ? "Alpha" : "alpha")};
}

template <typename Form>
class FloatMatmulKernel : public PackedMatmulKernel {
 public:
  explicit FloatMatmulKernel(const ExecutionContext& ctx)
      : PackedMatmulKernel({Form::kX, Form::kY}) {
    PackConstants(ctx);
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    kernels::Epilogue scale;
    if (const float alpha = Shapes(ctx).alpha; alpha != 1) {
      scale.activation = {.kind = kernels::Activation::Kind::kRamp,
                          .slope = alpha};
    }
    return [scale, gemm = PrepareGemm(ctx), out = ctx.Output("Out")] {
      gemm(scale, out->data<float>());
    };
  }

 private:
  kernels::MatrixStack RightFactor(const ExecutionContext& ctx) const final {
    return Form::View(ctx, ctx.Input(Form::kY)->dims(), Side::kY).ToStack();
  }
  kernels::Matmul Shapes(const ExecutionContext& ctx) const final {
    return MatmulOf<Form>(ctx);
  }
};

template <typename Form, typename T = double>
class PlainMatmulKernel : public PreparedKernel<T> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    return [cpu = &ctx.device_context<CPUDeviceContext>(),
            matmul = MatmulOf<Form>(ctx), x = ctx.Input(Form::kX),
            y = ctx.Input(Form::kY), out = ctx.Output("Out")] {
      if constexpr (std::is_integral_v<T>) {
        kernels::MultiplyIntegers(*cpu, matmul, x->template data<T>(),
                                  y->template data<T>(), out->data<T>());
      } else {
        kernels::MultiplyDoubles(*cpu, matmul, x->template data<T>(),
                                 y->template data<T>(), out->data<T>());
      }
    };
  }
};

template <typename T>
void AddMultiple(T factor, const T* terms, int64_t step, int64_t count,
                 T* sums) {
  if constexpr (std::is_same_v<T, float>) {
    if (factor == 1 && step == 1) {
      return kernels::VectorAdd(sums, terms, sums, count);
    }
  }
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * terms[i * step];
}

// Runs the matmul of `Base`, and then applies the form's addend and activation.
template <typename Form, typename Base>
class AffineKernel : public Base {
 public:
  using Base::Base;

  Launch Prepare(const ExecutionContext& ctx) const override {
    using T = Base::ELEMENT_TYPE;
    const Tensor* addend = ctx.Input(Form::kAddend);
    Tensor* out = ctx.Output("Out");
    const kernels::StridedSpace space =
        BatchSpace(out->dims(), addend == nullptr ? DDim() : addend->dims());
    const T beta = FactorOf(ctx, "Beta");
    const bool rectifies = Rectifies(ctx);
    const int64_t run = space.sizes[space.rank - 1];
    const int64_t step = space.strides[1][space.rank - 1];
    return [=, multiply = Base::Prepare(ctx)] {
      multiply();
      for (int64_t first = 0; first < space.count; first += run) {
        T* sums = out->data<T>() + first;
        if (addend != nullptr) {
          const T* terms = addend->data<T>() + space.Offsets(first)[1];
          AddMultiple(beta, terms, step, run, sums);
        }
        for (int64_t i = 0; rectifies && i < run; ++i) {
          sums[i] = sums[i] < 0 ? 0 : sums[i];
        }
      }
    };
  }
};

template <typename Form>
class GpuMatmulKernel : public PreparedKernel<> {
 public:
  explicit GpuMatmulKernel(const ExecutionContext& ctx)
      : allows_tf32_(AllowsTf32(ctx)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& out = *ctx.Output("Out");
    const DataType dtype = out.dtype();
    GpuMatmul matmul = {.a = ctx.Input(Form::kX),
                        .b = ctx.Input(Form::kY),
                        .out = GpuView::Of(out),
                        .allows_tf32 = allows_tf32_};
    std::vector<Launch> launches;
    if constexpr (requires { Form::kAddend; }) {
      if (const Tensor* addend = ctx.Input(Form::kAddend)) {
        GpuMap map;
        const std::string term = map.Read(
            GpuView::Of(*addend, out.dims().size() - addend->dims().size()));
        const std::string beta = map.Constant(FactorOf(ctx, "Beta"), dtype);
        launches.push_back(
            map.Write(ctx, beta + " * " + term, out.dims(), matmul.out));
        matmul.addend = matmul.out;
      }
    }
    launches.push_back(PrepareGpuMatmul(ctx, MatmulOf<Form>(ctx), matmul));
    if (Rectifies(ctx)) {
      GpuMap map;
      const std::string rectified =
          map.Step("x < 0 ? 0 : x", {map.Read(matmul.out)}, dtype);
      launches.push_back(map.Write(ctx, rectified, out.dims(), matmul.out));
    }
    return InOrder(std::move(launches));
  }

 private:
  bool allows_tf32_;
};

REGISTER_OPERATOR(matmul_v2, MatmulOp<MatmulV2>, MatmulV2);
REGISTER_OP_CPU_KERNEL(matmul_v2, FloatMatmulKernel<MatmulV2>,
                       PlainMatmulKernel<MatmulV2>,
                       PlainMatmulKernel<MatmulV2, int32_t>,
                       PlainMatmulKernel<MatmulV2, int64_t>);
REGISTER_GPU_KERNELS(matmul_v2, GpuMatmulKernel<MatmulV2>,
                     cuda::kGpuFloatTypes | kIndexTypes);

REGISTER_OPERATOR(matmul, MatmulOp<Matmul>, Matmul);
REGISTER_OP_CPU_KERNEL(matmul, FloatMatmulKernel<Matmul>,
                       PlainMatmulKernel<Matmul>);
REGISTER_GPU_KERNELS(matmul, GpuMatmulKernel<Matmul>, cuda::kGpuFloatTypes);
REGISTER_OP_VERSION(matmul).AddCheckpoint(
    "Paddle added fused_reshape_Y, a back-end switch.", OpVersionDesc());

REGISTER_OPERATOR(mul, MatmulOp<Mul>, Mul);
REGISTER_OP_CPU_KERNEL(mul, FloatMatmulKernel<Mul>, PlainMatmulKernel<Mul>);
REGISTER_GPU_KERNELS(mul, GpuMatmulKernel<Mul>, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(bmm, MatmulOp<Bmm>, Bmm);
REGISTER_OP_CPU_KERNEL(bmm, FloatMatmulKernel<Bmm>, PlainMatmulKernel<Bmm>);
REGISTER_GPU_KERNELS(bmm, GpuMatmulKernel<Bmm>, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(mv, MatmulOp<Mv>, Mv);
REGISTER_OP_CPU_KERNEL(mv, FloatMatmulKernel<Mv>, PlainMatmulKernel<Mv>);
REGISTER_GPU_KERNELS(mv, GpuMatmulKernel<Mv>, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(addmm, MatmulOp<Addmm>, Addmm);
REGISTER_OP_CPU_KERNEL(addmm, AffineKernel<Addmm, FloatMatmulKernel<Addmm>>,
                       AffineKernel<Addmm, PlainMatmulKernel<Addmm>>);
REGISTER_GPU_KERNELS(addmm, GpuMatmulKernel<Addmm>, cuda::kGpuFloatTypes);

REGISTER_OPERATOR(fc, MatmulOp<Fc>, Fc);
REGISTER_OP_CPU_KERNEL(fc, AffineKernel<Fc, FloatMatmulKernel<Fc>>,
                       AffineKernel<Fc, PlainMatmulKernel<Fc>>);
REGISTER_GPU_KERNELS(fc, GpuMatmulKernel<Fc>, cuda::kGpuFloatTypes);

}  // namespace
}  // namespace oarlock
