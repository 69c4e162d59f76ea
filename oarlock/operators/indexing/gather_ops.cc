// The operators that read elements at given positions. A negative position
// counts from the end.

#include <string_view>
#include <utility>

#include "oarlock/kernels/cpu/movement/strided_rows.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_gather.h"
#include "oarlock/operators/indexing/positions.h"

namespace oarlock {
namespace {

class GatheringOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareSlots(std::string_view input, std::string_view output,
                    std::string_view index_comment) {
    AddTypeVar("T", kEveryType);
    AddInput(input, "The tensor to read.").OfType("T");
    AddInput("Index", index_comment).OfType(kIndexTypes);
    AddOutput(output, "What is at those positions.").OfType("T");
  }
};

class GatherOpMaker : public GatheringOpMaker {
 public:
  void Make() override {
    DeclareSlots("X", "Out", "Positions on the axis. [n, 1] counts as [n].");
    DeclareIntInput(this, "Axis", "axis");
    AddAttr<int>("axis", "The axis to pick along.").SetDefault(0);
    AddAttr<bool>("keep_index_shape",
                  "Whether Index has any shape, which takes the axis's place.")
        .SetDefault(false);
    AddSample({{"X", {4, 5}}, {"Index", {3}}});
    AddComment(
        "Picks slices along an axis. A negative index counts from the end.");
  }
};

class IndexSelectOpMaker : public GatheringOpMaker {
 public:
  void Make() override {
    DeclareSlots("X", "Out", "Positions on the axis. [n, 1] counts as [n].");
    AddAttr<int>("dim", "The axis to pick along.").SetDefault(0);
    AddSample({{"X", {4, 5}}, {"Index", {3}}});
    AddComment(
        "Picks slices along an axis. A negative index counts from the end.");
  }
};

const char* AxisAttr(const OpContext& ctx) {
  return ctx.HasAttr("dim") ? "dim" : "axis";
}

// Tracks known values, since programs gather from a shape to build another.
void GatherInts(const InferShapeContext& ctx) {
  const std::optional<IntList> ints = ctx.GetInputInts("X");
  if (!ints) return;
  const std::optional<IntList> indices = ctx.GetInputInts("Index");
  if (!AllKnown(indices)) return;
  const int64_t size = std::ssize(*ints);
  IntList picked;
  for (const SymbolicInt& item : *indices) {
    const int64_t index = *item.value();
    if (index < -size || index >= size) return;
    picked.push_back((*ints)[index < 0 ? index + size : index]);
  }
  ctx.SetOutputInts("Out", picked);
}

class GatherOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    DDim index = ctx->GetInputDim("Index");
    if (index.size() > 1 && !(ctx->HasAttr("keep_index_shape") &&
                              ctx->Attr<bool>("keep_index_shape"))) {
      index = {MatchInputDim(*ctx, "Index", {Dim(), 1})[0]};
    }
    OARLOCK_ENFORCE(!x.empty(), errors::InvalidArgument("X must have an axis"));
    const auto given = IntArgument(*ctx, "Axis", AxisAttr(*ctx)).value();
    if (!given) {
      ctx->SetOutputDim("Out", DDim::Unknown(x.size() - 1 + index.size()));
      return;
    }
    const int axis = x.Axis(*given);
    ctx->SetOutputDim("Out", Spliced(x, axis, axis + 1, index));
    if (!ctx->IsRuntime() && x.size() == 1) GatherInts(*ctx);
  }
};

class GatherKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Tensor* index = ctx.Input("Index");
    const auto lanes = kernels::Lanes::Along(
        x->dims(), IntArgument(ctx, "Axis", AxisAttr(ctx)));
    if (!ctx.GetPlace().is_cpu()) {
      return PrepareGpuGather(
          ctx, x, index, {.lanes = lanes, .counts_from_end = true},
          [=](int64_t bad) { return OffTheAxis(bad, lanes.size); });
    }
    return [=, count = index->numel(), out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const IndexReader indices(*index);
      const ElementCopier copier(*x, out);
      cpu->ParallelFor(
          lanes.outer * count, lanes.inner, [&](int64_t begin, int64_t end) {
            int64_t base = begin / count * lanes.size;
            for (int64_t row = begin, i = begin % count; row < end; ++row) {
              copier.Copy(
                  (base + indices.Position(i, lanes.size)) * lanes.inner,
                  row * lanes.inner, lanes.inner);
              if (++i == count) {
                i = 0;
                base += lanes.size;
              }
            }
          });
    };
  }
};

REGISTER_OPERATOR(gather, GatherOp, GatherOpMaker);
REGISTER_OP_KERNELS(gather, AnyDevice<GatherKernel>::Kernel, kEveryType);
REGISTER_OP_VERSION(gather).AddCheckpoint(
    "Let a tensor give the axis.",
    OpVersionDesc().NewInput("Axis", "Overrides axis."));
REGISTER_OPERATOR(index_select, GatherOp, IndexSelectOpMaker);
REGISTER_OP_KERNELS(index_select, AnyDevice<GatherKernel>::Kernel, kEveryType);

class GatherNdOpMaker : public GatheringOpMaker {
 public:
  void Make() override {
    DeclareSlots("X", "Out",
                 "Along its last axis, positions on the first axes of X.");
    AddAttr<int>("batch_dims", "How many first axes X and Index share instead.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddSample({{"X", {4, 5, 6}}, {"Index", {3, 2}}});
    AddComment("Picks slices by their coordinates.");
  }
};

class GatherNdOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    ctx->SetOutputDim(
        "Out", AddressedDims(ctx->GetInputDim("X"), ctx->GetInputDim("Index"),
                             ctx->Attr<int>("batch_dims")));
  }
};

class GatherNdKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Tensor* index = ctx.Input("Index");
    const Coordinates slices(x->dims(), index->dims(),
                             ctx.Attr<int>("batch_dims"));
    return [=, out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const IndexReader indices(*index);
      const ElementCopier copier(*x, out);
      cpu->ParallelFor(slices.count(), slices.width(),
                       [&](int64_t begin, int64_t end) {
                         for (int64_t i = begin; i < end; ++i) {
                           copier.Copy(slices.Offset(indices, i),
                                       i * slices.width(), slices.width());
                         }
                       });
    };
  }
};

REGISTER_OPERATOR(gather_nd, GatherNdOp, GatherNdOpMaker);
REGISTER_OP_KERNELS(gather_nd, GatherNdKernel, kEveryType);

class TakeAlongAxisOpMaker : public GatheringOpMaker {
 public:
  void Make() override {
    DeclareSlots("Input", "Result",
                 "Positions on the axis. On no other is it larger than Input.");
    AddAttr<int>("Axis", "The axis to pick along.");
    AddSample({{"Input", {4, 5}}, {"Index", {4, 3}}}, {{"Axis", 1}});
    AddComment(
        "Picks one element for each of Index, whose shape the result has.");
  }
};

class IndexSampleOpMaker : public GatheringOpMaker {
 public:
  void Make() override {
    DeclareSlots("X", "Out", "For each row, positions in it.");
    AddSample({{"X", {4, 5}}, {"Index", {4, 3}}});
    AddComment("Picks elements from each row of a matrix.");
  }
};

struct AlongAxis {
  explicit AlongAxis(const OpContext& ctx)
      : input(ctx.HasAttr("Axis") ? "Input" : "X"),
        output(ctx.HasAttr("Axis") ? "Result" : "Out"),
        axis(ctx.HasAttr("Axis") ? ctx.Attr<int>("Axis") : 1) {}

  const char* input;
  const char* output;
  int axis;
};

class TakeAlongAxisOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const AlongAxis along(*ctx);
    CheckFitsBesideAxis(ctx->GetInputDim(along.input),
                        ctx->GetInputDim("Index"), along.axis);
    ctx->ShareDim("Index", along.output);
  }
};

class TakeAlongAxisKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const AlongAxis along(ctx);
    const Tensor* x = ctx.Input(along.input);
    const Tensor* index = ctx.Input("Index");
    const int axis = x->dims().Axis(along.axis);
    Strides strides = x->strides();
    const int64_t stride = std::exchange(strides[axis], 0);
    return [=, size = int64_t{x->dims()[axis]},
            space = kernels::StridedSpace::Make(index->dims(), index->strides(),
                                                {&strides, 1}),
            out = ctx.Output(along.output),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const IndexReader indices(*index);
      const ElementCopier copier(*x, out);
      const int64_t step = kernels::RunStride(space, 0);
      cpu->ParallelFor(space.count, 1, [&](int64_t begin, int64_t end) {
        kernels::ForEachRun(
            space, begin, end,
            [&](int64_t first, int64_t count, const auto& at) {
              for (int64_t i = 0; i < count; ++i) {
                copier.Copy(at[0] + (i * step) +
                                (indices.Position(first + i, size) * stride),
                            first + i);
              }
            });
      });
    };
  }
};

REGISTER_OPERATOR(take_along_axis, TakeAlongAxisOp, TakeAlongAxisOpMaker);
REGISTER_OP_KERNELS(take_along_axis, TakeAlongAxisKernel, kEveryType);
REGISTER_OPERATOR(index_sample, TakeAlongAxisOp, IndexSampleOpMaker);
REGISTER_OP_KERNELS(index_sample, TakeAlongAxisKernel, kEveryType);

// It scatters directly, since FollowElements() is too slow for an embedding
// table.
void GatherGradient(const GradContext& ctx) {
  if (ctx.HasInput("Axis")) return MovingGradient(ctx);
  const Expr x = ctx.Input("X");
  const Expr index = AsVector(ctx.Input("Index"));
  const int axis = x.dims().Axis(ctx.Attr<int>(AxisAttr(ctx)));
  const int index_axes = ctx.Output("Out").dims().size() - x.dims().size() + 1;
  Expr grad = ctx.OutputGrad("Out");
  if (index_axes == 0) {
    grad = Unsqueeze(grad, {axis});
  } else if (index_axes > 1) {
    grad = Apply("flatten_contiguous_range", grad,
                 {{"start_axis", axis}, {"stop_axis", axis + index_axes - 1}});
  }
  ctx.SetInputGrad(
      "X", Apply("index_add",
                 {{"X", FullLike(x, 0)}, {"Index", index}, {"AddValue", grad}},
                 {{"axis", axis}}));
}

void TakeAlongAxisGradient(const GradContext& ctx) {
  const AlongAxis along(ctx);
  ctx.SetInputGrad(along.input,
                   Apply("put_along_axis",
                         {{"Input", FullLike(ctx.Input(along.input), 0)},
                          {"Index", ctx.Input("Index")},
                          {"Value", ctx.OutputGrad(along.output)}},
                         {{"Axis", along.axis}, {"Reduce", "add"}}));
}

REGISTER_OP_GRADIENT(gather, GatherGradient);
REGISTER_OP_GRADIENT(index_select, GatherGradient);
REGISTER_OP_GRADIENT(gather_nd, MovingGradient);
REGISTER_OP_GRADIENT(take_along_axis, TakeAlongAxisGradient);
REGISTER_OP_GRADIENT(index_sample, TakeAlongAxisGradient);

}  // namespace
}  // namespace oarlock
