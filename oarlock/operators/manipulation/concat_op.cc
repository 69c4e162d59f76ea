#include <span>
#include <utility>

#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/kernels/cpu/movement/concatenate.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

class ConcatOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Tensors whose shapes differ only on the axis.")
        .OfType("T")
        .AsDuplicable();
    AddOutput("Out", "The tensors, one after another.").OfType("T");
    DeclareAxis(this, "The axis to concatenate along.");
    AddComment(
        "Concatenates tensors along an axis. Along axis 0 it concatenates "
        "their LoDs too, if "
        "all have as many levels; along any other, Out has the first one's.");
  }
};

class ConcatOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const std::vector<DDim> inputs = ctx->GetInputsDim("X");
    DDim out = inputs.front();
    const std::optional<int> concat_axis = ReadAxis(*ctx, out);
    if (!concat_axis) {
      ctx->SetOutputDim("Out", DDim::Unknown(out.size()));
      return;
    }
    for (const DDim& input : std::span(inputs).subspan(1)) {
      const auto mismatch = [&] {
        return errors::InvalidArgument(
            "shapes %s and %s cannot be joined along axis %d", inputs.front(),
            input, *concat_axis);
      };
      OARLOCK_ENFORCE_EQ(input.size(), out.size(), mismatch());
      for (int axis = 0; axis < out.size(); ++axis) {
        if (axis == *concat_axis) continue;
        OARLOCK_ENFORCE(Compatible(out[axis], input[axis]), mismatch());
        out[axis] = Merge(out[axis], input[axis]);
      }
      out[*concat_axis] += input[*concat_axis];
    }
    ctx->SetOutputDim("Out", out);
    // Along axis 0, the kernel concatenates the LoDs; only their depth is
    // shared.
    if (*concat_axis != 0 || !ctx->IsRuntime()) ctx->ShareLoD("X", "Out");
    if (*concat_axis == 0) ForwardInts(*ctx, "X");
  }
};

LoD ConcatLoD(std::span<const Tensor* const> inputs) {
  LoD result(inputs.front()->lod().size(), {0});
  for (const Tensor* input : inputs) {
    if (input->lod().size() != result.size()) return {};
    for (size_t level = 0; level < result.size(); ++level) {
      const size_t base = result[level].back();
      for (const size_t offset : std::span(input->lod()[level]).subspan(1)) {
        result[level].push_back(base + offset);
      }
    }
  }
  return result;
}

class ConcatKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  explicit ConcatKernel(const ExecutionContext& ctx) {
    const DDim& dims = ctx.Output("Out")->dims();
    if (dims.has_rank() && !ctx.HasInput("AxisTensor")) {
      fixed_axis_ = dims.Axis(ctx.Attr<int>("axis"));
    }
  }

  int GrowingAxis() const override { return fixed_axis_; }

  int ConcatAxis(const ExecutionContext& ctx) const override {
    return ReadAxis(ctx, ctx.Output("Out")->dims());
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const auto inputs = ctx.MultiInput("X");
    Tensor* out = ctx.Output("Out");
    const int axis = ReadAxis(ctx, out->dims());
    if (axis == 0) out->set_lod(ConcatLoD(inputs));

    // In either layout, the axis and all stored inside it make up a row.
    const int64_t stride = out->strides()[axis];
    const auto pitch_of = [&](const Tensor& tensor) {
      return internal::TensorAccess::room(tensor) * stride;
    };
    std::vector<kernels::ColumnBlock> blocks;
    int64_t columns = 0;
    for (const Tensor* input : inputs) {
      blocks.push_back(
          {nullptr, columns, input->dims()[axis] * stride, pitch_of(*input)});
      columns += blocks.back().columns;
    }
    return [=, blocks = std::move(blocks), rows = out->numel() / columns,
            pitch = pitch_of(*out),
            cpu = &ctx.device_context<CPUDeviceContext>()]() mutable {
      for (size_t i = 0; i < blocks.size(); ++i) {
        blocks[i].data = inputs[i]->raw_data();
      }
      kernels::Concatenate(*cpu, SizeOf(out->dtype()), rows, blocks,
                           out->raw_data(), pitch);
    };
  }

 private:
  int fixed_axis_ = -1;
};

class GpuConcatKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    Tensor* out = ctx.Output("Out");
    const int axis = ReadAxis(ctx, out->dims());
    if (axis == 0) out->set_lod(ConcatLoD(ctx.MultiInput("X")));
    GpuView part = GpuView::Of(*out);
    std::vector<Launch> copies;
    for (const Tensor* x : ctx.MultiInput("X")) {
      copies.push_back(PrepareGpuCopy(ctx, x->dims(), GpuView::Of(*x), part));
      part.offset += x->dims()[axis] * part.strides[axis];
    }
    return InOrder(std::move(copies));
  }
};

REGISTER_OPERATOR(concat, ConcatOp, ConcatOpMaker);
REGISTER_OP_KERNELS(concat, ConcatKernel, kEveryType);
REGISTER_GPU_KERNELS(concat, GpuConcatKernel, kEveryType);

void ConcatGradient(const GradContext& ctx) {
  const Expr given = ctx.Input("AxisTensor");
  const int axis = ctx.Attr<int>("axis");
  const Expr position =
      given ? AsVector(given) : Expr(Tensor::FromVector<int>({1}, {axis}));
  ExprInputs inputs = {{"X", ctx.OutputGrad("Out")}, {"AxisTensor", given}};
  const size_t count = ctx.InputSize("X");
  for (size_t i = 0; i < count; ++i) {
    const Expr shape = Apply("shape64", {{"Input", ctx.Input("X", i)}});
    inputs.emplace_back("SectionsTensorList",
                        Apply("gather", {{"X", shape}, {"Index", position}}));
  }
  const auto parts =
      ApplyForResults("split", inputs, {{"axis", axis}},
                      std::vector<std::string_view>(count, "Out"));
  for (size_t i = 0; i < count; ++i) ctx.SetInputGrad("X", parts[i], i);
}
REGISTER_OP_GRADIENT(concat, ConcatGradient);

}  // namespace
}  // namespace oarlock
