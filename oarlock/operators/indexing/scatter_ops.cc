// The operators that copy a tensor and update it at given positions. A negative
// position counts from the end, and updates to one element apply in order.

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/movement/strided_rows.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/indexing/positions.h"
#include "oarlock/operators/indexing/scatterer.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

// Sums would drift in the narrow floats, so those go through float32.
constexpr DataTypeSet kUpdatedTypes =
    kWideFloatTypes | kEveryIntegerType | kTypes<bool>;

class ScatteringOpMaker : public OpProtoAndCheckerMaker {
 protected:
  // `slots` name the tensor, the indices, the updates and the result.
  void DeclareSlots(const std::array<const char*, 4>& slots,
                    std::string_view index_comment) {
    AddTypeVar("T", kUpdatedTypes);
    AddInput(slots[0], "The tensor to start from.").OfType("T");
    AddInput(slots[1], index_comment).OfType(kIndexTypes);
    AddInput(slots[2], "What goes at those positions.").OfType("T");
    AddOutput(slots[3], "The updated copy.").OfType("T");
  }
  void DeclareReduction(std::string_view name, const std::string& by_default) {
    AddAttr<std::string>(name, "How an update combines with what is there.")
        .SetDefault(by_default)
        .InEnum(Scatterer::Reductions());
  }
};

class ScatterOpMaker : public ScatteringOpMaker {
 public:
  void Make() override {
    DeclareSlots({"X", "Ids", "Updates", "Out"},
                 "Positions on axis 0. [n, 1] counts as [n].");
    AddAttr<bool>("overwrite",
                  "Whether a row gets its last update, or the sum of all.")
        .SetDefault(true);
    AddSample({{"X", {4, 5}}, {"Ids", {3}}, {"Updates", {3, 5}}});
    AddComment("Replaces rows of a tensor.");
  }
};

class ScatterOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim ids = ctx->GetInputDim("Ids");
    const DDim updates = ctx->GetInputDim("Updates");
    OARLOCK_ENFORCE(!x.empty(), errors::InvalidArgument("X must have an axis"));
    if (ids.size() > 1) MatchInputDim(*ctx, "Ids", {Dim(), 1});
    const bool is_one_row = ids.empty() && updates.size() < x.size();
    MatchInputDim(*ctx, "Updates",
                  Spliced(x, 0, 1, is_one_row ? DDim() : DDim{Dim()}));
    OARLOCK_ENFORCE(
        is_one_row || ids.numel().min() <= updates[0].max(),
        errors::InvalidArgument("Updates %s has no row for each of Ids %s",
                                updates, ids));
    ctx->SetOutputDim("Out", x);
    ctx->ShareLoD("X", "Out");
  }
};

// Updates whole slices along `axis` of X.
void ScatterSlices(const Tensor& x, int axis, const Tensor& index,
                   Scatterer* scatterer) {
  const auto lanes = kernels::Lanes::Along(x.dims(), axis);
  const IndexReader indices(index);
  const int64_t count = index.numel();
  for (int64_t row = 0; row < lanes.outer * count; ++row) {
    const int64_t position = indices.Position(row % count, lanes.size);
    scatterer->Put(row * lanes.inner,
                   ((row / count * lanes.size) + position) * lanes.inner,
                   lanes.inner);
  }
}

class ScatterKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Scatterer scatterer(
        *ctx.Input("X"), *ctx.Input("Updates"), ctx.Output("Out"),
        ctx.Attr<bool>("overwrite") ? "assign" : "add", /*include_self=*/false);
    ScatterSlices(*ctx.Input("X"), 0, *ctx.Input("Ids"), &scatterer);
  }
};

REGISTER_OPERATOR(scatter, ScatterOp, ScatterOpMaker);
REGISTER_OP_KERNELS(scatter, ScatterKernel, kUpdatedTypes);

class IndexAddOpMaker : public ScatteringOpMaker {
 public:
  void Make() override {
    DeclareSlots({"X", "Index", "AddValue", "Out"},
                 "A list of positions on the axis.");
    AddAttr<int>("axis", "The axis whose slices are updated.").SetDefault(0);
    AddSample({{"X", {4, 5}}, {"Index", {3}}, {"AddValue", {3, 5}}});
    AddComment("Adds to slices of a tensor.");
  }
};

class IndexAddOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const int axis = x.Axis(ctx->Attr<int>("axis"));
    MatchInputDim(
        *ctx, "AddValue",
        Spliced(x, axis, axis + 1, MatchInputDim(*ctx, "Index", {Dim()})));
    ctx->SetOutputDim("Out", x);
  }
};

class IndexAddKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    Scatterer scatterer(*ctx.Input("X"), *ctx.Input("AddValue"),
                        ctx.Output("Out"), "add");
    ScatterSlices(*ctx.Input("X"), ctx.Attr<int>("axis"), *ctx.Input("Index"),
                  &scatterer);
  }
};

REGISTER_OPERATOR(index_add, IndexAddOp, IndexAddOpMaker);
REGISTER_OP_KERNELS(index_add, IndexAddKernel, kUpdatedTypes);

class ScatterNdOpMaker : public ScatteringOpMaker {
 public:
  void Make() override {
    DeclareSlots({"X", "Index", "Updates", "Out"},
                 "Along its last axis, positions on the first axes of X.");
    DeclareReduction("reduce", "add");
    AddSample({{"X", {4, 5, 6}}, {"Index", {3, 2}}, {"Updates", {3, 6}}});
    AddComment("Updates slices by their coordinates.");
  }
};

class ScatterNdOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    MatchInputDim(
        *ctx, "Updates",
        AddressedDims(ctx->GetInputDim("X"), ctx->GetInputDim("Index"), 0));
    ctx->ShareDim("X", "Out");
    ctx->ShareLoD("X", "Out");
  }
};

class ScatterNdKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Coordinates slices(x.dims(), ctx.Input("Index")->dims(), 0);
    const IndexReader indices(*ctx.Input("Index"));
    Scatterer scatterer(x, *ctx.Input("Updates"), ctx.Output("Out"),
                        ctx.Attr<std::string>("reduce"));
    for (int64_t i = 0; i < slices.count(); ++i) {
      scatterer.Put(i * slices.width(), slices.Offset(indices, i),
                    slices.width());
    }
    scatterer.Finish();
  }
};

REGISTER_OPERATOR(scatter_nd_add, ScatterNdOp, ScatterNdOpMaker);
REGISTER_OP_KERNELS(scatter_nd_add, ScatterNdKernel, kUpdatedTypes);

class PutAlongAxisOpMaker : public ScatteringOpMaker {
 public:
  void Make() override {
    DeclareSlots({"Input", "Index", "Value", "Result"},
                 "Positions on the axis. On no other is it larger than Input.");
    AddAttr<int>("Axis", "The axis to place along.");
    DeclareReduction("Reduce", "assign");
    AddAttr<bool>("Include_self", "Whether an updated element is combined too.")
        .SetDefault(true);
    AddSample({{"Input", {4, 5}}, {"Index", {4, 3}}, {"Value", {4, 3}}},
              {{"Axis", 1}});
    AddComment(
        "Updates one element for each of Index. Value broadcasts to the shape "
        "of Index, and is cut where it is larger.");
  }
};

class PutAlongAxisOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim index = ctx->GetInputDim("Index");
    const DDim value = ctx->GetInputDim("Value");
    CheckFitsBesideAxis(ctx->GetInputDim("Input"), index,
                        ctx->Attr<int>("Axis"));
    const int gap = index.size() - value.size();
    bool covers = gap >= 0;
    for (int axis = 0; covers && axis < value.size(); ++axis) {
      covers = Compatible(value[axis], 1) ||
               value[axis].max() >= index[axis + gap].min();
    }
    OARLOCK_ENFORCE(covers,
                    errors::InvalidArgument("Value %s does not cover Index %s",
                                            value, index));
    ctx->ShareDim("Input", "Result");
  }
};

class PutAlongAxisKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("Input");
    const Tensor& index = *ctx.Input("Index");
    const Tensor& value = *ctx.Input("Value");
    const int axis = x.dims().Axis(ctx.Attr<int>("Axis"));
    const int64_t size = x.dims()[axis];
    std::array strides = {
        x.strides(),
        kernels::BroadcastStrides(value.dims(), value.strides(),
                                  x.dims().size() - value.dims().size())};
    const int64_t stride = std::exchange(strides[0][axis], 0);
    const auto space =
        kernels::StridedSpace::Make(index.dims(), index.strides(), strides);
    const IndexReader indices(index);
    Scatterer scatterer(x, value, ctx.Output("Result"),
                        ctx.Attr<std::string>("Reduce"),
                        ctx.Attr<bool>("Include_self"));
    kernels::ForEachRun(
        space, 0, space.count,
        [&](int64_t first, int64_t count, const auto& at) {
          for (int64_t i = 0; i < count; ++i) {
            scatterer.Put(at[1] + (i * kernels::RunStride(space, 1)),
                          at[0] + (i * kernels::RunStride(space, 0)) +
                              (indices.Position(first + i, size) * stride));
          }
        });
    scatterer.Finish();
  }
};

REGISTER_OPERATOR(put_along_axis, PutAlongAxisOp, PutAlongAxisOpMaker);
REGISTER_OP_KERNELS(put_along_axis, PutAlongAxisKernel, kUpdatedTypes);

class IndexPutOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kUpdatedTypes);
    AddInput("x", "The tensor to start from.").OfType("T");
    AddInput(
        "indices",
        "For the first axes in turn: positions on one, or a mask over several.")
        .OfType(kIndexTypes | kTypes<bool>)
        .AsDuplicable();
    AddInput("value", "It broadcasts to what they select.").OfType("T");
    AddOutput("out", "The updated copy.").OfType("T");
    AddAttr<bool>("accumulate", "Whether to add, not replace.")
        .SetDefault(false);
    AddSample({{"x", {4, 5}}, {"indices", {4}}, {"value", {5}}});
    AddComment("x[indices] = value, as in NumPy.");
  }
};

class IndexPutOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("x");
    int axis = 0;
    for (const Tensor* index : ctx->Inputs("indices")) {
      const bool is_mask = index->dtype() == DataType::kBool;
      const int end = axis + (is_mask ? index->dims().size() : 1);
      OARLOCK_ENFORCE(
          end <= x.size() &&
              (!is_mask || Compatible(index->dims(), x.Slice(axis, end))),
          errors::InvalidArgument("index %s does not suit axis %d of %s",
                                  index->dims(), axis, x));
      axis = end;
    }
    ctx->SetOutputDim("out", x);
  }
};

// What one index tensor adds to the offset of each slice that it selects.
struct IndexOffsets {
  // Moves `axis` past those of `x` that `index` takes.
  IndexOffsets(const Tensor& x, const Tensor& index, int* axis)
      : dims(index.dims()) {
    const bool is_mask = index.dtype() == DataType::kBool;
    *axis += is_mask ? dims.size() : 1;
    const int64_t stride = x.dims().Slice(*axis, x.dims().size()).numel();
    for (int64_t i = 0, count = index.numel(); i < count; ++i) {
      if (!is_mask) {
        offsets.push_back(IndexReader(index).Position(i, x.dims()[*axis - 1]) *
                          stride);
      } else if (index.data<bool>()[i]) {
        offsets.push_back(i * stride);
      }
    }
    if (is_mask) dims = {offsets.size()};
  }

  DDim dims;
  std::vector<int64_t> offsets;
};

class IndexPutKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("x");
    const Tensor& value = *ctx.Input("value");
    std::vector<IndexOffsets> indices;
    DDim selected;
    int axis = 0;
    for (const Tensor* index : ctx.MultiInput("indices")) {
      selected =
          BroadcastDims(selected, indices.emplace_back(x, *index, &axis).dims);
    }
    std::vector<int64_t> starts(selected.numel());
    for (const IndexOffsets& index : indices) {
      const kernels::StridedSpace space = SpaceOver(selected, index.dims);
      for (int64_t i = 0; i < space.count; ++i) {
        starts[i] += index.offsets[space.Offsets(i)[0]];
      }
    }
    const int64_t width = x.dims().Slice(axis, x.dims().size()).numel();
    const kernels::StridedSpace space =
        SpaceOver(Spliced(x.dims(), 0, axis, selected), value.dims());
    Scatterer scatterer(x, value, ctx.Output("out"),
                        ctx.Attr<bool>("accumulate") ? "add" : "assign");
    kernels::ForEachRun(
        space, 0, space.count,
        [&](int64_t first, int64_t count, const auto& at) {
          for (int64_t i = 0; i < count; ++i) {
            scatterer.Put(at[0] + (i * kernels::RunStride(space, 0)),
                          starts[(first + i) / width] + ((first + i) % width));
          }
        });
  }

 private:
  static kernels::StridedSpace SpaceOver(const DDim& target,
                                         const DDim& operand) {
    return kernels::StridedSpace::Make(
        target, RowMajorStrides(target),
        std::array<Strides, 1>{StridesAlong(operand, target)});
  }
};

REGISTER_OPERATOR(index_put, IndexPutOp, IndexPutOpMaker);
REGISTER_OP_KERNELS(index_put, IndexPutKernel, kUpdatedTypes);

// `slots` are the tensor, the updates and the result. `pick(grad)` reads where
// the updates went.
template <typename Pick>
void ScatteringGradient(const GradContext& ctx,
                        const std::array<const char*, 3>& slots,
                        std::string_view reduction, const Pick& pick) {
  const auto [x, updates, out] = slots;
  if (reduction == "assign") return FollowElements(ctx, {x, updates}, out);
  OARLOCK_ENFORCE(
      reduction == "add",
      errors::Unimplemented("only assign and add have one, not %s", reduction));
  const Expr grad = ctx.OutputGrad(out);
  const Expr given = ctx.Input(updates);
  if (ctx.NeedsGrad(x)) {
    ctx.SetInputGrad(
        x, ApplyAgain(ctx, {{x, grad}, {updates, FullLike(given, 0)}}));
  }
  if (ctx.NeedsGrad(updates)) {
    ctx.SetInputGrad(updates, SumLike(pick(grad), given));
  }
}

void ScatterGradient(const GradContext& ctx) {
  ScatteringGradient(
      ctx, {"X", "Updates", "Out"},
      ctx.Attr<bool>("overwrite") ? "assign" : "add", [&](const Expr& grad) {
        return Apply("gather",
                     {{"X", grad}, {"Index", AsVector(ctx.Input("Ids"))}});
      });
}

void IndexAddGradient(const GradContext& ctx) {
  const Expr grad = ctx.OutputGrad("Out");
  ctx.SetInputGrad("X", grad);
  ctx.SetInputGrad("AddValue", [&] {
    return Apply("gather", {{"X", grad}, {"Index", ctx.Input("Index")}},
                 ctx.Attrs());
  });
}

void ScatterNdGradient(const GradContext& ctx) {
  ScatteringGradient(
      ctx, {"X", "Updates", "Out"}, ctx.Attr<std::string>("reduce"),
      [&](const Expr& grad) {
        return Apply("gather_nd", {{"X", grad}, {"Index", ctx.Input("Index")}});
      });
}

void PutAlongAxisGradient(const GradContext& ctx) {
  ScatteringGradient(ctx, {"Input", "Value", "Result"},
                     ctx.Attr<std::string>("Reduce"), [&](const Expr& grad) {
                       return Apply(
                           "take_along_axis",
                           {{"Input", grad}, {"Index", ctx.Input("Index")}},
                           {{"Axis", ctx.GetAttr("Axis")}});
                     });
}

void IndexPutGradient(const GradContext& ctx) {
  ScatteringGradient(
      ctx, {"x", "value", "out"},
      ctx.Attr<bool>("accumulate") ? "add" : "assign",
      [](const Expr& /*grad*/) -> Expr {
        throw errors::Unimplemented("a value that is accumulated has none");
      });
}

REGISTER_OP_GRADIENT(scatter, ScatterGradient);
REGISTER_OP_GRADIENT(index_add, IndexAddGradient);
REGISTER_OP_GRADIENT(scatter_nd_add, ScatterNdGradient);
REGISTER_OP_GRADIENT(put_along_axis, PutAlongAxisGradient);
REGISTER_OP_GRADIENT(index_put, IndexPutGradient);

}  // namespace
}  // namespace oarlock
