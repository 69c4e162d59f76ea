#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/elementwise/gpu_epilogue.h"
#include "oarlock/operators/gpu/gpu_matmul.h"
#include "oarlock/operators/linalg/packed_matmul.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class ActivatedMatmulMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "Rows, along any number of axes.").OfType("T");
    AddInput("Y", "A matrix.").OfType("T");
    AddInput("Bias", "One value per column.").OfType("T").AsDispensable();
    DeclareResidual(*this);
    AddOutput("Out", "The result, with a row for each of X.").OfType("T");
    AddAttr<bool>("trans_y", "Whether to transpose Y.").SetDefault(false);
    FusedActivation::Declare(*this);
    AddSample({{"X", {2, 3, 4}}, {"Y", {4, 5}}, {"Bias", {5}}});
    AddComment(InternalOpComment(
        "A matmul with a fused bias, residual and activation."));
  }
};

// The number of rows and of columns of Y, once it is transposed.
DDim MatrixOf(const OpContext& ctx, const DDim& y, const DDim& bias) {
  OARLOCK_ENFORCE_EQ(y.size(), 2,
                     errors::InvalidArgument("Y of shape %s is no matrix", y));
  const DDim matrix = ctx.Attr<bool>("trans_y") ? DDim{y[1], y[0]} : y;
  OARLOCK_ENFORCE(
      Compatible(bias, {matrix[1]}),
      errors::InvalidArgument("Bias must have shape [%s], but has %s",
                              matrix[1], bias));
  return matrix;
}

DDim MatmulDims(DDim x, const DDim& matrix) {
  OARLOCK_ENFORCE(!x.empty(),
                  errors::InvalidArgument("a 0-D tensor is no matrix"));
  Dim& columns = x[x.size() - 1];
  OARLOCK_ENFORCE(
      Compatible(columns, matrix[0]),
      errors::InvalidArgument("X %s has %s columns, but Y has %s rows", x,
                              columns, matrix[0]));
  columns = matrix[1];
  return x;
}

class ActivatedMatmulOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim matrix = MatrixOf(
        *ctx, ctx->GetInputDim("Y"),
        ctx->HasInput("Bias") ? ctx->GetInputDim("Bias") : DDim::UnknownRank());
    ctx->SetOutputDim("Out", WithResidual(*ctx, MatmulDims(x, matrix)));
    if (x.size() > 1) ctx->ShareLoD("X", "Out");
  }
};

DDim MatrixOf(const ExecutionContext& ctx) {
  const Tensor* bias = ctx.Input("Bias");
  return MatrixOf(ctx, ctx.Input("Y")->dims(),
                  bias == nullptr ? DDim::UnknownRank() : bias->dims());
}

kernels::MatrixStack StackOfY(const ExecutionContext& ctx) {
  const DDim matrix = MatrixOf(ctx);
  return {1, matrix[0], matrix[1], ctx.Attr<bool>("trans_y")};
}

// All rows of X make one matrix.
kernels::Matmul TallMatmul(const ExecutionContext& ctx) {
  const DDim& x = ctx.Input("X")->dims();
  const kernels::MatrixStack y = StackOfY(ctx);
  return {{1, x.Slice(0, x.size() - 1).numel(), y.rows, false},
          y,
          kernels::StridedSpace::Make({}, {}, std::array<Strides, 2>{}),
          1};
}

class ActivatedMatmulKernel : public PackedMatmulKernel {
 public:
  explicit ActivatedMatmulKernel(const ExecutionContext& ctx)
      : PackedMatmulKernel({"X", "Y", "Bias"}), activation_(ctx) {
    PackConstants(ctx);
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareEpilogue(ctx,
                           MatmulDims(ctx.Input("X")->dims(), MatrixOf(ctx)),
                           activation_, ctx.Output("Out"), PrepareGemm(ctx));
  }

  bool MayOverwrite(std::string_view slot) const override {
    return slot == "Residual";
  }

 private:
  kernels::MatrixStack RightFactor(const ExecutionContext& ctx) const final {
    return StackOfY(ctx);
  }
  kernels::Matmul Shapes(const ExecutionContext& ctx) const final {
    return TallMatmul(ctx);
  }

  FusedActivation activation_;
};

class GpuActivatedMatmulKernel : public PreparedKernel<> {
 public:
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return GpuEpilogue::Unsupported(ctx);
  }

  explicit GpuActivatedMatmulKernel(const ExecutionContext& ctx)
      : activation_(ctx), allows_tf32_(AllowsTf32(ctx)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim dims = MatmulDims(ctx.Input("X")->dims(), MatrixOf(ctx));
    GpuScratch scratch(ctx);
    GpuEpilogue epilogue(ctx, activation_, dims, *ctx.Output("Out"), &scratch);
    std::vector<Launch> launches = {PrepareGpuMatmul(
        ctx, TallMatmul(ctx),
        {ctx.Input("X"), ctx.Input("Y"), ctx.Input("Bias"),
         epilogue.TakeResidual(), epilogue.sums(), allows_tf32_})};
    epilogue.Finish(&launches);
    return InOrder(std::move(launches));
  }

 private:
  FusedActivation activation_;
  bool allows_tf32_;
};

REGISTER_OPERATOR(activated_matmul, ActivatedMatmulOp, ActivatedMatmulMaker);
REGISTER_OP_CPU_KERNEL(activated_matmul, ActivatedMatmulKernel);
REGISTER_GPU_KERNELS(activated_matmul, GpuActivatedMatmulKernel, kTypes<float>);

}  // namespace
}  // namespace oarlock
