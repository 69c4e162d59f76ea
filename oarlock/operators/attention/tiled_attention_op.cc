#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "oarlock/kernels/cpu/attention/attention.h"
#include "oarlock/kernels/cuda/attention.h"
#include "oarlock/operators/common/optional_data.h"
#include "oarlock/operators/elementwise/epilogue.h"
#include "oarlock/operators/gpu/gpu_kernel.h"
#include "oarlock/operators/shape_rules.h"

namespace oarlock {
namespace {

class TiledAttentionMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kTypes<float>);
    AddInput("Q", "In the order of q_axes: [..., queries, size]").OfType("T");
    AddInput("K", "In the order of k_axes: [..., size, keys]").OfType("T");
    AddInput("V", "In the order of v_axes: [..., keys, columns]").OfType("T");
    AddInput("Mask", "Broadcasts with [..., queries, keys]")
        .OfType("T")
        .AsDispensable();
    AddInput("Condition", "Likewise: which scores stay.")
        .OfType(kTypes<bool>)
        .AsDispensable();
    AddOutput("Out", "[..., queries, columns] in the order of out_axes")
        .OfType("T");
    for (const std::string name : {"q", "k", "v", "out"}) {
      AddAttr<std::vector<int>>(
          name + "_axes",
          name == "k" || name == "v"
              ? "As for transpose2, unless it is empty."
              : "As for transpose2, unless it is empty. The last stays.")
          .SetDefault({});
    }
    AddAttr<float>("scale", "A factor for the scores.").SetDefault(1);
    AddAttr<bool>("keeps_where", "Of Condition, for a score that stays.")
        .SetDefault(true);
    AddAttr<float>("otherwise", "What the others become.").SetDefault(0);
    AddAttr<bool>("drops_nan", "Whether probabilities that are NaN count as 0.")
        .SetDefault(false);
    AddSample({{"Q", {2, 3, 4}},
               {"K", {2, 4, 5}},
               {"V", {2, 5, 6}},
               {"Mask", {1, 5}}});
    AddComment(InternalOpComment(
        "softmax(scale * Q * K + Mask) * V, without all the scores at once."));
  }
};

// A tensor, transposed.
struct View {
  DDim Batch() const { return dims.Slice(0, dims.size() - 2); }
  Dim rows() const { return dims[dims.size() - 2]; }
  Dim columns() const { return dims[dims.size() - 1]; }

  DDim dims;
  // For each axis of the view, the tensor's axis.
  std::vector<int> axes;
};

View ViewOf(const OpContext& ctx, const std::string& name, const DDim& dims) {
  OARLOCK_ENFORCE_GE(
      dims.size(), 2,
      errors::InvalidArgument("shape %s holds no matrices", dims));
  std::vector<int> in_order(dims.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  View view = {{}, ctx.Attr<std::vector<int>>(name + "_axes")};
  if (view.axes.empty()) view.axes = in_order;
  OARLOCK_ENFORCE(
      std::ranges::is_permutation(view.axes, in_order) &&
          (name == "k" || name == "v" || view.axes.back() == in_order.back()),
      errors::InvalidArgument("%s_axes does not suit shape %s", name, dims));
  for (const int axis : view.axes) view.dims.push_back(dims[axis]);
  return view;
}

DDim Stacked(DDim batch, Dim rows, Dim columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

struct Operands {
  Operands(const OpContext& ctx, const DDim& q_dims, const DDim& k_dims,
           const DDim& v_dims, const DDim& mask)
      : q(ViewOf(ctx, "q", q_dims)),
        k(ViewOf(ctx, "k", k_dims)),
        v(ViewOf(ctx, "v", v_dims)) {
    scores.dims = BroadcastDims(
        Stacked(BroadcastDims(q.Batch(), k.Batch()), q.rows(), k.columns()),
        mask);
    OARLOCK_ENFORCE(
        Compatible(q.columns(), k.rows()) &&
            Compatible(scores.columns(), v.rows()),
        errors::InvalidArgument("shapes %s, %s and %s cannot be multiplied",
                                q.dims, k.dims, v.dims));
    result = Stacked(BroadcastDims(scores.Batch(), v.Batch()), scores.rows(),
                     v.columns());
  }

  View q;
  View k;
  View v;
  View scores;
  // The result's dims, before `out_axes` transposes it.
  DDim result;
};

class TiledAttentionOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const auto dims_of = [&](const char* slot) {
      return ctx->HasInput(slot) ? ctx->GetInputDim(slot) : DDim();
    };
    const Operands operands(
        *ctx, ctx->GetInputDim("Q"), ctx->GetInputDim("K"),
        ctx->GetInputDim("V"),
        BroadcastDims(dims_of("Mask"), dims_of("Condition")));
    ctx->SetOutputDim("Out", ViewOf(*ctx, "out", operands.result).dims);
  }
};

// Matrices of `dims` and `strides`, broadcast over the batch of `result`.
kernels::AttentionShape::Matrices MatricesOf(const DDim& dims,
                                             const Strides& strides,
                                             const DDim& result) {
  const int rank = result.size();
  const Strides lined_up =
      kernels::BroadcastStrides(dims, strides, rank - dims.size());
  const DDim batch = result.Slice(0, rank - 2);
  return {kernels::StridedSpace::Make(batch, RowMajorStrides(batch),
                                      {&lined_up, 1}),
          {lined_up[rank - 2], lined_up[rank - 1]}};
}

kernels::AttentionShape AttentionShapeOf(const ExecutionContext& ctx) {
  const auto dims_of = [&](const char* slot) {
    return ctx.HasInput(slot) ? ctx.Input(slot)->dims() : DDim();
  };
  const DDim mask = dims_of("Mask");
  const DDim condition = dims_of("Condition");
  const Operands in(ctx, ctx.Input("Q")->dims(), ctx.Input("K")->dims(),
                    ctx.Input("V")->dims(), BroadcastDims(mask, condition));
  const auto input = [&](const char* slot, const View& view) {
    const Strides own = ctx.Input(slot)->strides();
    Strides strides{};
    std::ranges::transform(view.axes, strides.begin(),
                           [&](int axis) { return own[axis]; });
    return MatricesOf(view.dims, strides, in.result);
  };
  const std::vector<int> out_axes = ViewOf(ctx, "out", in.result).axes;
  Strides out{};
  for (size_t i = 0; i < out_axes.size(); ++i) {
    out[out_axes[i]] = ctx.Output("Out")->strides()[i];
  }
  return {
      .queries = in.scores.rows(),
      .keys = in.scores.columns(),
      .key_size = in.q.columns(),
      .value_size = in.v.columns(),
      .q = input("Q", in.q),
      .k = input("K", in.k),
      .v = input("V", in.v),
      .mask = MatricesOf(mask, RowMajorStrides(mask), in.result),
      .condition = MatricesOf(condition, RowMajorStrides(condition), in.result),
      .out = MatricesOf(in.result, out, in.result),
      .scale = ctx.Attr<float>("scale"),
      .keeps_where = ctx.Attr<bool>("keeps_where"),
      .otherwise = ctx.Attr<float>("otherwise"),
      .drops_nan = ctx.Attr<bool>("drops_nan")};
}

// Returns a function that gives the tensors' addresses during a run.
auto BindOperands(const ExecutionContext& ctx) {
  return [q = ctx.Input("Q"), k = ctx.Input("K"), v = ctx.Input("V"),
          mask = ctx.Input("Mask"), condition = ctx.Input("Condition"),
          out = ctx.Output("Out")]() -> kernels::AttentionOperands {
    return {q->data<float>(),
            k->data<float>(),
            v->data<float>(),
            DataOrNull<float>(mask),
            DataOrNull<bool>(condition),
            out->data<float>()};
  };
}

class AttentionKernelBase : public PreparedKernel<float> {
 public:
  double CountOperations(const ExecutionContext& ctx) const override {
    const kernels::AttentionShape shape = AttentionShapeOf(ctx);
    return 2 * static_cast<double>(shape.out.heads.count * shape.queries) *
           static_cast<double>(shape.keys *
                               (shape.key_size + shape.value_size));
  }
};

class TiledAttentionKernel : public AttentionKernelBase {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const kernels::Attention attention(ctx.device_context<CPUDeviceContext>(),
                                       AttentionShapeOf(ctx));
    return
        [attention, operands = BindOperands(ctx),
         workspace = ctx.Workspace(attention.scratch_size() * sizeof(float))] {
          attention.Run(operands(), ScratchPlan::At(workspace, 0));
        };
  }
};

class GpuAttentionKernel : public AttentionKernelBase {
 public:
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    const auto fits = [&](const char* slot, const char* name) {
      const DDim& dims = ctx.Input(slot)->dims();
      return dims.has_rank() &&
             cuda::FitsHead(ViewOf(ctx, name, dims).columns());
    };
    return fits("Q", "q") && fits("V", "v") ? ""
                                            : "heads of a large or open size";
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const kernels::AttentionShape shape = AttentionShapeOf(ctx);
    const int64_t size = std::max(shape.key_size, shape.value_size);
    if (size <= 32) return PrepareTiles<32>(ctx, shape);
    return size <= 64 ? PrepareTiles<64>(ctx, shape)
                      : PrepareTiles<cuda::kMostHeadSize>(ctx, shape);
  }

 private:
  template <int kSize>
  static Launch PrepareTiles(const ExecutionContext& ctx,
                             const kernels::AttentionShape& shape) {
    using Tile = cuda::AttendTile<kSize>;
    const int64_t tiles =
        shape.out.heads.count *
        ((shape.queries + Tile::kQueries - 1) / Tile::kQueries);
    OARLOCK_ENFORCE_LE(tiles, INT32_MAX,
                       errors::OutOfRange("there are too many heads"));
    return [=, operands = BindOperands(ctx), gpu = &GpuOf(ctx)] {
      cuda::ForEachTile(*gpu, static_cast<int>(tiles), Tile{shape, operands()});
    };
  }
};

REGISTER_OPERATOR(tiled_attention, TiledAttentionOp, TiledAttentionMaker);
REGISTER_OP_CPU_KERNEL(tiled_attention, TiledAttentionKernel);
REGISTER_GPU_KERNELS(tiled_attention, GpuAttentionKernel, kTypes<float>);

}  // namespace
}  // namespace oarlock
