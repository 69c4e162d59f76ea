// Weights that are quantised in blocks, each with a scale of its own.

#include <optional>

#include "oarlock/kernels/cpu/gemm/compressed_matrix.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/quantization/quantization.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kBlockTypes = kByteTypes | kFourBitTypes;

Dim BlocksIn(Dim size, int64_t block_size) {
  return size.is_known() ? Dim(kernels::CeilDiv(size, block_size)) : Dim();
}

class BlockDequantizeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("Q", kBlockTypes);
    AddInput("X", "The integers.").OfType("Q");
    AddInput("Scale", "Like X, but with one index along `axis` for each block.")
        .OfType(DataType::kFloat32);
    AddInput("ZeroPoint", "Like Scale.").OfType("Q").AsDispensable();
    AddOutput("Out", "The numbers.").OfType(DataType::kFloat32);
    AddAttr<int>("axis", "The axis that is cut into blocks.").SetDefault(-1);
    AddAttr<int>("block_size", "The last block may be shorter.").GreaterThan(0);
    AddSample({{"X", {3, 7}}, {"Scale", {3, 2}}}, {{"block_size", 4}});
    AddComment("(X - ZeroPoint) * Scale, block by block.");
  }
};

class BlockDequantizeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim blocks = ctx->GetInputDim("X");
    Dim& size = blocks[blocks.Axis(ctx->Attr<int>("axis"))];
    size = BlocksIn(size, ctx->Attr<int>("block_size"));
    MatchInputDim(*ctx, "Scale", blocks);
    if (ctx->HasInput("ZeroPoint")) MatchInputDim(*ctx, "ZeroPoint", blocks);
    ctx->ShareDim("X", "Out");
  }
};

template <typename Q>
class BlockDequantizeKernel : public OpKernel<Q> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const DDim& dims = ctx.Input("X")->dims();
    const int axis = dims.Axis(ctx.Attr<int>("axis"));
    const int64_t block_size = ctx.Attr<int>("block_size");
    const int64_t size = dims[axis];
    const int64_t blocks = BlocksIn(size, block_size);
    const int64_t inner = dims.Slice(axis + 1, dims.size()).numel();
    const Q* x = ctx.Input("X")->data<Q>();
    const float* scales = ctx.Input("Scale")->data<float>();
    const Q* zeros = DataOrNull<Q>(ctx.Input("ZeroPoint"));
    float* out = ctx.Output("Out")->data<float>();
    const auto dequantize = [&](int64_t block, int64_t end) {
      for (; block < end; ++block) {
        const int64_t first = block % blocks * block_size;
        const int64_t start = ((block / blocks * size) + first) * inner;
        for (int64_t k = 0; k < std::min(block_size, size - first); ++k) {
          for (int64_t i = 0; i < inner; ++i) {
            const int64_t at = start + (k * inner) + i;
            const int64_t own = (block * inner) + i;
            const float zero = zeros == nullptr ? 0 : Cast<float>(zeros[own]);
            out[at] = (Cast<float>(x[at]) - zero) * scales[own];
          }
        }
      }
    };
    ctx.device_context<CPUDeviceContext>().ParallelFor(
        dims.Slice(0, axis).numel() * blocks,
        std::min(block_size, size) * inner, dequantize);
  }
};

REGISTER_OP_WITHOUT_GRADIENT(block_dequantize, BlockDequantizeOp,
                             BlockDequantizeMaker);
REGISTER_OP_KERNELS(block_dequantize, BlockDequantizeKernel, kBlockTypes);

class BlockMatmulMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("X", "Rows, along any number of axes.").OfType("T");
    AddInput("Y",
             "The codes, the first in a byte's low bits: [columns, blocks, "
             "block_size * bits / 8].")
        .OfType(DataType::kUInt8);
    AddInput("Scale", "[columns, blocks]").OfType("T");
    AddInput("ZeroPoint", "Like Scale. Without it, half the codes' range.")
        .OfType("T")
        .AsDispensable();
    AddInput("Bias", "One value per column.").OfType("T").AsDispensable();
    DeclareResidual(*this);
    AddOutput("Out", "The rows of the result.").OfType("T");
    AddAttr<int>("depth",
                 "The length of a column. The last block may be shorter.")
        .GreaterThan(0);
    AddAttr<int>("bits", "Of one code.").SetDefault(4).InEnum({2, 4, 8});
    AddAttr<int>("block_size", "How many codes of a column share a scale.")
        .AddCustomChecker([](int size) {
          OARLOCK_ENFORCE(
              size > 0 && size % 16 == 0,
              errors::InvalidArgument(
                  "must be a positive multiple of 16, got %d", size));
        });
    AddAttr<bool>(
        "rounds_input",
        "Whether X may be rounded to int8, with a scale for every 32 elements.")
        .SetDefault(false);
    FusedActivation::Declare(*this);
    AddSample({{"X", {2, 3, 20}}, {"Y", {5, 2, 8}}, {"Scale", {5, 2}}},
              {{"depth", 20}, {"block_size", 16}});
    AddComment(
        "A matmul whose weights (Y - ZeroPoint) * Scale stay quantised in "
        "memory.");
  }
};

DDim BlockMatmulDims(const OpContext& ctx, DDim x, Dim columns) {
  const int depth = ctx.Attr<int>("depth");
  OARLOCK_ENFORCE(!x.empty() && Compatible(x[x.size() - 1], depth),
                  errors::InvalidArgument(
                      "the rows of X %s must have length %d", x, depth));
  x[x.size() - 1] = columns;
  return x;
}

// What Y and Scale must be like, for the columns of `y`.
std::array<DDim, 2> BlockShapes(const OpContext& ctx, const DDim& y) {
  const int64_t block_size = ctx.Attr<int>("block_size");
  const Dim columns = y.empty() ? Dim() : y[0];
  const Dim blocks = BlocksIn(ctx.Attr<int>("depth"), block_size);
  return {DDim{columns, blocks, block_size * ctx.Attr<int>("bits") / 8},
          DDim{columns, blocks}};
}

class BlockMatmulOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto [codes, scales] = BlockShapes(*ctx, ctx->GetInputDim("Y"));
    MatchInputDim(*ctx, "Y", codes);
    MatchInputDim(*ctx, "Scale", scales);
    if (ctx->HasInput("ZeroPoint")) MatchInputDim(*ctx, "ZeroPoint", scales);
    if (ctx->HasInput("Bias")) MatchInputDim(*ctx, "Bias", {codes[0]});
    const DDim x = ctx->GetInputDim("X");
    ctx->SetOutputDim("Out",
                      WithResidual(*ctx, BlockMatmulDims(*ctx, x, codes[0])));
    if (x.size() > 1) ctx->ShareLoD("X", "Out");
  }
};

class BlockMatmulKernel : public PreparedKernel<float> {
 public:
  explicit BlockMatmulKernel(const ExecutionContext& ctx) : activation_(ctx) {
    const auto [codes, scales] = BlockShapes(ctx, ctx.Input("Y")->dims());
    // Where X has no rank yet, the shape rule has not checked them.
    const auto is_ready = [&](const char* slot, const DDim& dims) {
      const Tensor* input = ctx.Input(slot);
      return input == nullptr ||
             (input->IsInitialized() && input->dims() == dims);
    };
    if (is_ready("Y", codes) && is_ready("Scale", scales) &&
        is_ready("ZeroPoint", scales)) {
      constant_.emplace(WeightsOf(ctx));
    }
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const auto* cpu = &ctx.device_context<CPUDeviceContext>();
    const int64_t depth = ctx.Attr<int>("depth");
    Tensor* workspace = ctx.Workspace(
        kernels::CompressedMatrix::ScratchSize(
            *cpu, depth,
            ctx.Attr<bool>("rounds_input") ? x->numel() / depth : 0) *
        sizeof(float));
    return PrepareEpilogue(
        ctx, BlockMatmulDims(ctx, x->dims(), ctx.Input("Y")->dims()[0]),
        activation_, ctx.Output("Out"),
        [=, this, bias = ctx.Input("Bias")](const kernels::Epilogue& epilogue,
                                            float* output) {
          std::optional<kernels::CompressedMatrix> own;
          const kernels::CompressedMatrix& weights =
              constant_ ? *constant_ : own.emplace(WeightsOf(ctx));
          weights.Multiply(*cpu, x->data<float>(), x->numel() / depth,
                           DataOrNull<float>(bias), epilogue,
                           ScratchPlan::At(workspace, 0), output);
        });
  }

  bool HasPacked(std::string_view slot) const override {
    return constant_ && (slot == "Y" || slot == "Scale" || slot == "ZeroPoint");
  }
  bool MayOverwrite(std::string_view slot) const override {
    return slot == "Residual";
  }
  double CountOperations(const ExecutionContext& ctx) const override {
    return 2 * static_cast<double>(ctx.Output("Out")->numel()) *
           ctx.Attr<int>("depth");
  }

 private:
  static kernels::BlockWeights WeightsOf(const ExecutionContext& ctx) {
    const Tensor& y = *ctx.Input("Y");
    return {ctx.Attr<int>("depth"),
            y.dims()[0],
            ctx.Attr<int>("bits"),
            ctx.Attr<int>("block_size"),
            y.data<uint8_t>(),
            ctx.Input("Scale")->data<float>(),
            DataOrNull<float>(ctx.Input("ZeroPoint")),
            ctx.Attr<bool>("rounds_input")};
  }

  FusedActivation activation_;
  std::optional<kernels::CompressedMatrix> constant_;
};

REGISTER_OPERATOR(block_matmul, BlockMatmulOp, BlockMatmulMaker);
REGISTER_OP_CPU_KERNEL(block_matmul, BlockMatmulKernel);

}  // namespace
}  // namespace oarlock
