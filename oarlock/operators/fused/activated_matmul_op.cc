#include "oarlock/framework/kernel_hints.h"
#include "oarlock/operators/fused/epilogue.h"
#include "oarlock/operators/fused/gpu_epilogue.h"
#include "oarlock/operators/gpu/gpu_product.h"
#include "oarlock/operators/nn/conv_weights.h"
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
    AddOutput("Out", "The rows of the product.").OfType("T");
    AddAttr<bool>("trans_y", "Whether to transpose Y.").SetDefault(false);
    FusedActivation::Declare(*this);
    AddSample({{"X", {2, 3, 4}}, {"Y", {4, 5}}, {"Bias", {5}}});
    AddComment(CompilersOwn("A matrix product and what follows it."));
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

DDim ProductDims(DDim x, const DDim& matrix) {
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
    ctx->SetOutputDim("Out", WithResidual(*ctx, ProductDims(x, matrix)));
    if (x.size() > 1) ctx->ShareLoD("X", "Out");
  }
};

DDim MatrixOf(const ExecutionContext& ctx) {
  const Tensor* bias = ctx.Input("Bias");
  return MatrixOf(ctx, ctx.Input("Y")->dims(),
                  bias == nullptr ? DDim::UnknownRank() : bias->dims());
}

// The rows are the images of a 1x1 convolution, of one pixel each.
class ActivatedMatmulKernel : public internal::HintingKernel<float> {
 public:
  explicit ActivatedMatmulKernel(const ExecutionContext& ctx)
      : activation_(ctx) {
    if (ConvWeights<float>::AreConstant(ctx.Input("Y"), ctx.Input("Bias"))) {
      weights_.PackConstants(SourceOf(ctx));
    }
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto source = SourceOf(ctx);
    const Tensor* x = ctx.Input("X");
    const DDim dims = ProductDims(x->dims(), MatrixOf(ctx));
    const int64_t rows = dims.Slice(0, dims.size() - 1).numel();
    const kernels::Window one = {.input = 1, .output = 1};
    return PrepareEpilogue(
        ctx, dims, activation_, ctx.Output("Out"),
        [this, source, x, cpu = &ctx.device_context<CPUDeviceContext>(),
         workspace =
             ctx.Workspace(weights_.ScratchSize(source) * sizeof(float)),
         products = source.convolution.Plan(rows, {one, one})](
            const kernels::Epilogue& epilogue, float* output) {
          products.Run(*cpu, x->data<float>(),
                       weights_.Packed(source, ScratchPlan::At(workspace, 0)),
                       output, epilogue);
        });
  }

  bool HasPacked(std::string_view slot) const override {
    return weights_.is_packed() && (slot == "Y" || slot == "Bias");
  }
  bool MayOverwrite(std::string_view slot) const override {
    return slot == "Residual";
  }
  double CountOperations(const ExecutionContext& ctx) const override {
    return 2 * static_cast<double>(ctx.Input("X")->numel()) *
           static_cast<double>(MatrixOf(ctx)[1]);
  }

 private:
  static ConvWeights<float>::Source SourceOf(const ExecutionContext& ctx) {
    const DDim matrix = MatrixOf(ctx);
    return {{{matrix[1], matrix[0], 1, 1}, 1, false},
            ctx.Input("Y"),
            ctx.Attr<bool>("trans_y") ? Strides{matrix[0], 1}
                                      : Strides{1, matrix[1]},
            ctx.Input("Bias")};
  }

  FusedActivation activation_;
  ConvWeights<float> weights_;
};

class GpuActivatedMatmulKernel : public PreparedKernel<> {
 public:
  static std::string_view Objection(const ExecutionContext& ctx) {
    return GpuEpilogue::Objection(ctx);
  }

  explicit GpuActivatedMatmulKernel(const ExecutionContext& ctx)
      : activation_(ctx), allows_tf32_(AllowsTf32(ctx)) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim matrix = MatrixOf(ctx);
    const DDim dims = ProductDims(ctx.Input("X")->dims(), matrix);
    const kernels::Matmul matmul = {
        {1, dims.Slice(0, dims.size() - 1).numel(), matrix[0], false},
        {1, matrix[0], matrix[1], ctx.Attr<bool>("trans_y")},
        kernels::StridedSpace::Make({}, {}, std::array<Strides, 2>{}),
        1};
    GpuScratch scratch(ctx);
    GpuEpilogue epilogue(ctx, activation_, dims, *ctx.Output("Out"), &scratch);
    std::vector<Launch> launches = {PrepareGpuProduct(
        ctx, matmul,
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
