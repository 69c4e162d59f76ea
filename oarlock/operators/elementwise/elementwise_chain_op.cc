#include <utility>
#include <vector>

#include "oarlock/framework/compile/bodies.h"
#include "oarlock/operators/elementwise.h"
#include "oarlock/operators/elementwise/element_function.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/gpu/gpu_map.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class ChainMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "The arguments of `function`.")
        .AsDuplicable()
        .AsDispensable();
    AddInput("Like", "Further shapes to broadcast to.")
        .AsDuplicable()
        .AsDispensable()
        .ShapeOnly();
    AddOutput("Out", "The result for each element.").OfType("T");
    AddAttr<int>("rank", "Of Out.").EqualGreaterThan(0);
    AddAttr<std::vector<int>>(
        "first_axes",
        "Where in Out each tensor of X, and then of Like, starts.")
        .EqualGreaterThan(0);
    AddDtypeAttr("dtype", "T", "The dtype of Out.")
        .SetDefault(DataType::kFloat32);
    internal::Bodies::DeclareFunction(this, "function", /*is_optional=*/false);
    AddComment(
        InternalOpComment("Elementwise operators, in one pass over memory."));
  }
};

class ChainOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    std::vector<DDim> operands = ctx->GetInputsDim("X");
    for (const DDim& dims : ctx->GetInputsDim("Like")) operands.push_back(dims);
    const auto& first_axes = ctx->Attr<std::vector<int>>("first_axes");
    OARLOCK_ENFORCE_EQ(first_axes.size(), operands.size(),
                       errors::InvalidArgument(
                           "first_axes must hold %d numbers", operands.size()));
    DDim out;
    while (out.size() < ctx->Attr<int>("rank")) out.push_back(1);
    for (size_t i = 0; i < operands.size(); ++i) {
      DDim& dims = operands[i];
      OARLOCK_ENFORCE_LE(
          first_axes[i], out.size() - dims.size(),
          errors::InvalidArgument("shape %s cannot start at axis %d of %d",
                                  dims, first_axes[i], out.size()));
      while (first_axes[i] + dims.size() < out.size()) dims.push_back(1);
      out = BroadcastDims(out, dims);
    }
    ctx->SetOutputDim("Out", out);
    if (ctx->HasInput("X") && !out.empty() &&
        ctx->GetInputDim("X").size() == out.size() &&
        Compatible(operands[0][0], out[0])) {
      ctx->ShareLoD("X", "Out");
    }
  }
};

std::vector<DataType> ArgumentTypes(const ExecutionContext& ctx) {
  std::vector<DataType> dtypes;
  for (const Tensor* x : ctx.MultiInput("X")) dtypes.push_back(x->dtype());
  return dtypes;
}

class ChainKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit ChainKernel(const ExecutionContext& ctx)
      : function_(ctx, "function", ArgumentTypes(ctx),
                  ctx.Output("Out")->dtype()) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareWith(ctx, ctx.Output("Out")->strides());
  }

  Launch PrepareStrided(const ExecutionContext& ctx,
                        int64_t pitch) const override {
    const Tensor& out = *ctx.Output("Out");
    const bool is_image =
        out.layout() == DataLayout::kNHWC && out.dims().size() == 4;
    const int innermost = is_image ? 1 : out.dims().size() - 1;
    Strides strides = out.strides();
    for (int axis = 0; axis < out.dims().size(); ++axis) {
      if (axis != innermost) {
        strides[axis] = strides[axis] / out.dims()[innermost] * pitch;
      }
    }
    return PrepareWith(ctx, strides);
  }

  bool MayOverwrite(std::string_view /*slot*/) const override { return true; }

  double CountOperations(const ExecutionContext& ctx) const override {
    return static_cast<double>(ctx.Output("Out")->numel() * function_.steps());
  }

 private:
  Launch PrepareWith(const ExecutionContext& ctx,
                     const Strides& out_strides) const {
    const Tensor* out = ctx.Output("Out");
    const auto& first_axes = ctx.Attr<std::vector<int>>("first_axes");
    std::vector<const Tensor*> tensors;
    std::vector<Strides> strides;
    for (const Tensor* x : ctx.MultiInput("X")) {
      strides.push_back(
          internal::LinedUp(*x, first_axes[tensors.size()]).strides);
      tensors.push_back(x);
    }
    for (const Tensor* constant : function_.constants()) {
      strides.emplace_back();
      tensors.push_back(constant);
    }
    strides.push_back(out_strides);
    tensors.push_back(out);

    std::vector<kernels::ChainOperand> operands;
    for (const kernels::StridedSpace& space : kernels::MapChain::SpacesOf(
             out->dims(), out->strides(), std::move(strides))) {
      const DataType dtype = tensors[operands.size()]->dtype();
      operands.push_back({space, static_cast<int>(SizeOf(dtype))});
    }
    return [this, tensors = std::move(tensors), operands = std::move(operands),
            cpu = &ctx.device_context<CPUDeviceContext>()]() mutable {
      for (size_t i = 0; i < tensors.size(); ++i) {
        operands[i].data = tensors[i]->raw_data();
      }
      function_.chain().Run(*cpu, operands);
    };
  }

  ElementFunction function_;
};

class GpuChainKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    return ElementFunction::UnsupportedOnGpu(ctx, "function");
  }

  explicit GpuChainKernel(const ExecutionContext& ctx)
      : function_(ctx, "function", ArgumentTypes(ctx),
                  ctx.Output("Out")->dtype()) {}

  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto& first_axes = ctx.Attr<std::vector<int>>("first_axes");
    GpuMap map;
    std::vector<std::string> arguments;
    for (const Tensor* x : ctx.MultiInput("X")) {
      arguments.push_back(
          map.Read(GpuView::Of(*x, first_axes[arguments.size()])));
    }
    const std::string result = function_.Emit(arguments, &map);
    const Tensor& out = *ctx.Output("Out");
    return map.Write(ctx, result, out.dims(), GpuView::Of(out));
  }

  bool MayOverwrite(std::string_view /*slot*/) const override { return true; }

 private:
  ElementFunction function_;
};

REGISTER_OPERATOR(elementwise_chain, ChainOp, ChainMaker);
REGISTER_OP_KERNELS(elementwise_chain, ChainKernel, kEveryType);
REGISTER_GPU_KERNELS(elementwise_chain, GpuChainKernel, kEveryType);

}  // namespace
}  // namespace oarlock
