#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "oarlock/kernels/cpu/attention/attention.h"
#include "oarlock/kernels/cpu/attention/decoding_attention.h"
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
      if (name == "out") continue;
      AddAttr<std::vector<int>>(name + "_slice",
                                "Unless it is empty: the axis, the start and "
                                "the size of the part to take first. "
                                "The axes may then leave out one of size 1.")
          .SetDefault({})
          .EqualGreaterThan(0);
    }
    AddAttr<int>("group",
                 "How many neighbours on the last batch axis of Q share each "
                 "matrix of K and of V.")
        .SetDefault(1)
        .GreaterThan(0);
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

// A part of a tensor, transposed.
struct View {
  DDim Batch() const { return dims.Slice(0, dims.size() - 2); }
  Dim rows() const { return dims[dims.size() - 2]; }
  Dim columns() const { return dims[dims.size() - 1]; }

  DDim dims;
  // For each axis of the view, the tensor's axis.
  std::vector<int> axes;
  // Where the part starts.
  int sliced_axis = 0;
  int64_t start = 0;
};

View ViewOf(const OpContext& ctx, const std::string& name, DDim dims) {
  View view = {{}, ctx.Attr<std::vector<int>>(name + "_axes")};
  if (name != "out" && !ctx.Attr<std::vector<int>>(name + "_slice").empty()) {
    const auto& slice = ctx.Attr<std::vector<int>>(name + "_slice");
    OARLOCK_ENFORCE(
        slice.size() == 3 && slice[0] < dims.size() &&
            int64_t{slice[1]} + slice[2] <= dims[slice[0]].max(),
        errors::InvalidArgument("%s_slice does not suit shape %s", name, dims));
    view.sliced_axis = slice[0];
    view.start = slice[1];
    dims[slice[0]] = slice[2];
  }
  if (view.axes.empty()) {
    view.axes.resize(dims.size());
    std::iota(view.axes.begin(), view.axes.end(), 0);
  }
  OARLOCK_ENFORCE_GE(
      view.axes.size(), 2,
      errors::InvalidArgument("shape %s holds no matrices", dims));
  bool suits =
      name == "k" || name == "v" || view.axes.back() == dims.size() - 1;
  int64_t listed = 0;
  for (int axis = 0; axis < dims.size(); ++axis) {
    const int64_t count = std::ranges::count(view.axes, axis);
    suits &= count == 1 || (count == 0 && dims[axis] == 1 && name != "out");
    listed += count;
  }
  OARLOCK_ENFORCE(
      suits && listed == std::ssize(view.axes),
      errors::InvalidArgument("%s_axes does not suit shape %s", name, dims));
  for (const int axis : view.axes) view.dims.push_back(dims[axis]);
  return view;
}

// The batch of K or V, with each matrix repeated for its group.
DDim RepeatedBatch(const View& view, int group) {
  DDim batch = view.Batch();
  if (group > 1) batch[batch.Axis(-1)] *= group;
  return batch;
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
        v(ViewOf(ctx, "v", v_dims)),
        group(ctx.Attr<int>("group")) {
    scores.dims =
        BroadcastDims(Stacked(BroadcastDims(q.Batch(), RepeatedBatch(k, group)),
                              q.rows(), k.columns()),
                      mask);
    OARLOCK_ENFORCE(
        Compatible(q.columns(), k.rows()) &&
            Compatible(scores.columns(), v.rows()),
        errors::InvalidArgument("shapes %s, %s and %s cannot be multiplied",
                                q.dims, k.dims, v.dims));
    result = Stacked(BroadcastDims(scores.Batch(), RepeatedBatch(v, group)),
                     scores.rows(), v.columns());
  }

  View q;
  View k;
  View v;
  int group;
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

// Matrices of `dims` and `strides`, broadcast over the batch of the result. The
// last axis of that is split in two, so that each `group` may share a matrix.
kernels::AttentionShape::Matrices MatricesOf(const DDim& dims,
                                             const Strides& strides,
                                             const Operands& in,
                                             bool is_shared = false) {
  const int rank = in.result.size();
  Strides lined_up =
      kernels::BroadcastStrides(dims, strides, rank - dims.size());
  const kernels::MatrixStrides matrix = {lined_up[rank - 2],
                                         lined_up[rank - 1]};
  DDim batch = in.result.Slice(0, rank - 2);
  if (in.group > 1) {
    batch[rank - 3] /= in.group;
    batch.push_back(in.group);
    lined_up[rank - 2] = is_shared ? 0 : lined_up[rank - 3];
    if (!is_shared) lined_up[rank - 3] *= in.group;
  }
  return {kernels::StridedSpace::Make(batch, RowMajorStrides(batch),
                                      {&lined_up, 1}),
          matrix};
}

// How many neighbouring heads read one matrix.
int64_t SharersOf(const kernels::AttentionShape::Matrices& matrices) {
  const int last = matrices.heads.rank - 1;
  return matrices.heads.strides[0][last] == 0 ? matrices.heads.sizes[last] : 1;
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
    auto matrices =
        MatricesOf(view.dims, strides, in, /*is_shared=*/&view != &in.q);
    matrices.first = view.start * own[view.sliced_axis];
    return matrices;
  };
  const std::vector<int> out_axes = ViewOf(ctx, "out", in.result).axes;
  Strides out{};
  for (size_t i = 0; i < out_axes.size(); ++i) {
    out[out_axes[i]] = ctx.Output("Out")->strides()[i];
  }
  kernels::AttentionShape shape = {
      .queries = in.scores.rows(),
      .keys = in.scores.columns(),
      .key_size = in.q.columns(),
      .value_size = in.v.columns(),
      .q = input("Q", in.q),
      .k = input("K", in.k),
      .v = input("V", in.v),
      .mask = MatricesOf(mask, RowMajorStrides(mask), in),
      .condition = MatricesOf(condition, RowMajorStrides(condition), in),
      .out = MatricesOf(in.result, out, in),
      .scale = ctx.Attr<float>("scale"),
      .keeps_where = ctx.Attr<bool>("keeps_where"),
      .otherwise = ctx.Attr<float>("otherwise"),
      .drops_nan = ctx.Attr<bool>("drops_nan")};
  shape.group =
      std::max<int64_t>(std::gcd(SharersOf(shape.k), SharersOf(shape.v)), 1);
  return shape;
}

// Returns a function that gives the tensors' addresses during a run.
auto BindOperands(const ExecutionContext& ctx,
                  const kernels::AttentionShape& shape) {
  return [q = ctx.Input("Q"), k = ctx.Input("K"), v = ctx.Input("V"),
          mask = ctx.Input("Mask"), condition = ctx.Input("Condition"),
          out = ctx.Output("Out"),
          first = std::array{shape.q.first, shape.k.first,
                             shape.v.first}]() -> kernels::AttentionOperands {
    return {q->data<float>() + first[0], k->data<float>() + first[1],
            v->data<float>() + first[2], DataOrNull<float>(mask),
            DataOrNull<bool>(condition), out->data<float>()};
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
  bool FollowsStrides(std::string_view slot) const override {
    return slot == "K" || slot == "V";
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const kernels::AttentionShape shape = AttentionShapeOf(ctx);
    return kernels::DecodingAttention::Suits(shape)
               ? PrepareBy<kernels::DecodingAttention>(ctx, shape)
               : PrepareBy<kernels::Attention>(ctx, shape);
  }

 private:
  template <typename Method>
  static Launch PrepareBy(const ExecutionContext& ctx,
                          const kernels::AttentionShape& shape) {
    const Method attention(ctx.device_context<CPUDeviceContext>(), shape);
    return
        [attention, operands = BindOperands(ctx, shape),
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
    return [=, operands = BindOperands(ctx, shape), gpu = &GpuOf(ctx)] {
      cuda::ForEachTile(*gpu, static_cast<int>(tiles), Tile{shape, operands()});
    };
  }
};

REGISTER_OPERATOR(tiled_attention, TiledAttentionOp, TiledAttentionMaker);
REGISTER_OP_CPU_KERNEL(tiled_attention, TiledAttentionKernel);
REGISTER_GPU_KERNELS(tiled_attention, GpuAttentionKernel, kTypes<float>);

}  // namespace
}  // namespace oarlock
