// The operators that pick elements by rank along an axis. NaN ranks above all
// numbers, and of equal elements the earlier comes first.

#include <algorithm>
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

using kernels::Lanes;

constexpr DataTypeSet kOrderedTypes = kEveryNumberType | kTypes<bool>;

class RankingOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareSlots() {
    AddTypeVar("T", kOrderedTypes);
    AddInput("X", "The elements to rank.").OfType("T");
    AddOutput("Out", "The elements picked.").OfType("T");
    AddOutput("Indices", "Where each was on the axis.").OfType(kTypes<int64_t>);
  }
  void DeclareRankedAxis() {
    AddAttr<int>("axis", "The axis to rank along.").SetDefault(-1);
  }
};

class ArgsortOpMaker : public RankingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    DeclareRankedAxis();
    AddAttr<bool>("descending", "Whether the greatest comes first.")
        .SetDefault(false);
    AddComment("Sorts along an axis, stably. NaN is the greatest.");
  }
};

class TopKOpMaker : public RankingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    DeclareIntInput(this, "K", "k");
    AddAttr<int>("k", "How many to pick.").SetDefault(1);
    AddComment("Picks the greatest elements of the last axis, in order.");
  }
};

class TopKV2OpMaker : public RankingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    DeclareRankedAxis();
    DeclareIntInput(this, "K", "k");
    AddAttr<int>("k", "How many to pick.").SetDefault(1);
    AddAttr<bool>("largest", "Whether to pick the greatest, not the least.")
        .SetDefault(true);
    AddComment(
        "Picks the extreme elements along an axis, in order. NaN is the "
        "greatest; of equal ones, the earlier comes first.");
  }
};

class KthValueOpMaker : public RankingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    DeclareRankedAxis();
    AddAttr<int>("k", "The rank, where 1 is the least.")
        .SetDefault(1)
        .GreaterThan(0);
    AddAttr<bool>("keepdim", "Whether the axis stays, with size 1.")
        .SetDefault(false);
    AddComment("Picks the k-th least element along an axis.");
  }
};

int RankedAxis(const OpContext& ctx) {
  return ctx.HasAttr("axis") ? ctx.Attr<int>("axis") : -1;
}

class RankingOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    DDim out = x.empty() ? DDim{1} : x;
    const int axis = out.Axis(RankedAxis(*ctx));
    if (ctx->HasAttr("k")) {
      const SymbolicInt k = IntArgument(*ctx, "K", "k");
      const int64_t least = k.value().value_or(x.empty() ? 1 : 0);
      OARLOCK_ENFORCE(
          least >= (x.empty() ? 1 : 0) && least <= out[axis].max(),
          errors::InvalidArgument("k is %d, but the axis has size %s", least,
                                  out[axis]));
      out[axis] = k.dim();
    }
    if (ctx->Type() == "kthvalue") {
      out = Spliced(out, axis, axis + 1,
                    ctx->Attr<bool>("keepdim") ? DDim{1} : DDim());
    }
    for (const char* slot : {"Out", "Indices"}) {
      ctx->SetOutputDim(slot, x.empty() ? x : out);
      if (axis > 0) ctx->ShareLoD("X", slot);
    }
  }
};

bool IsDescending(const OpContext& ctx) {
  if (ctx.HasAttr("descending")) return ctx.Attr<bool>("descending");
  return ctx.HasAttr("largest") ? ctx.Attr<bool>("largest")
                                : ctx.Type() == "top_k";
}

class RankingKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Lanes lanes = Lanes::Along(x.dims(), RankedAxis(ctx));
    // Ranks from `first` up to `last` are picked.
    const int64_t last =
        ctx.HasAttr("k") ? IntArgument(ctx, "K", "k") : lanes.size;
    const int64_t first = ctx.Type() == "kthvalue" ? last - 1 : 0;
    const Lanes picked = {lanes.outer, last - first, lanes.inner};
    const bool is_descending = IsDescending(ctx);
    const ElementCopier values(x, ctx.Output("Out"));
    auto* indices = ctx.Output("Indices")->data<int64_t>();
    ctx.device_context<CPUDeviceContext>().ParallelFor(
        lanes.count(), lanes.size, [&](int64_t begin, int64_t end) {
          std::vector<int64_t> keys(lanes.size);
          std::vector<std::pair<int64_t, int64_t>> ranked(lanes.size);
          for (int64_t lane = begin; lane < end; ++lane) {
            const int64_t start = lanes.Start(lane);
            kernels::ReadOrderKeys(x.dtype(), x.raw_data(), start, lanes.inner,
                                   keys);
            for (int64_t i = 0; i < lanes.size; ++i) {
              ranked[i] = {is_descending ? ~keys[i] : keys[i], i};
            }
            kernels::CancellableOrder<> order;
            if (last < lanes.size) {
              std::partial_sort(ranked.begin(), ranked.begin() + last,
                                ranked.end(), std::ref(order));
            } else {
              std::sort(ranked.begin(), ranked.end(), std::ref(order));
            }
            int64_t to = picked.Start(lane);
            for (int64_t i = first; i < last; ++i, to += lanes.inner) {
              indices[to] = ranked[i].second;
              values.Copy(start + (ranked[i].second * lanes.inner), to);
            }
          }
        });
  }
};

REGISTER_OPERATOR(argsort, RankingOp, ArgsortOpMaker);
REGISTER_OP_KERNELS(argsort, RankingKernel, kOrderedTypes);
REGISTER_OPERATOR(top_k, RankingOp, TopKOpMaker);
REGISTER_OP_KERNELS(top_k, RankingKernel, kOrderedTypes);
REGISTER_OPERATOR(top_k_v2, RankingOp, TopKV2OpMaker);
REGISTER_OP_KERNELS(top_k_v2, RankingKernel, kOrderedTypes);
REGISTER_OPERATOR(kthvalue, RankingOp, KthValueOpMaker);
REGISTER_OP_KERNELS(kthvalue, RankingKernel, kOrderedTypes);

template <bool kIsMax>
class ArgExtremeOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kOrderedTypes);
    AddInput("X", "The elements to search.").OfType("T");
    DeclareIntInput(this, "AxisTensor", "axis");
    AddOutput("Out", "Positions on the axis.").OfType(kIndexTypes);
    AddAttr<int64_t>("axis", "The axis to search along.").SetDefault(0);
    AddAttr<bool>("keepdims", "Whether it stays, with size 1.")
        .SetDefault(false);
    AddAttr<bool>("flatten", "Whether to search all elements instead.")
        .SetDefault(false);
    AddAttr<bool>("select_last_index",
                  "Whether the last of equal elements wins.")
        .SetDefault(false);
    AddAttr<int>("dtype", "2 for int32; 3 or -1 for int64.")
        .SetDefault(3)
        .InEnum({-1, 2, 3});
    AddComment(
        kIsMax
            ? "Finds the first greatest element along an axis, or the first "
              "NaN."
            : "Finds the first least element along an axis, or the first NaN.");
  }
};

class ArgExtremeType : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    ctx->SetOutputDataType("Out", ctx->Attr<int>("dtype") == 2
                                      ? DataType::kInt32
                                      : DataType::kInt64);
  }
};

class ArgExtremeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const bool keeps = ctx->Attr<bool>("keepdims");
    const auto given = IntArgument(*ctx, "AxisTensor", "axis").value();
    DDim out = DDim::Unknown(keeps ? x.size() : x.size() - 1);
    Dim searched;
    if (ctx->Attr<bool>("flatten") || x.empty()) {
      out = DDim(std::vector(keeps ? x.size() : 0, 1));
      searched = x.numel();
    } else if (given) {
      const int axis = x.Axis(*given);
      out = Spliced(x, axis, axis + 1, keeps ? DDim{1} : DDim());
      searched = x[axis];
    }
    OARLOCK_ENFORCE(searched != 0 || out.numel() <= 0,
                    errors::InvalidArgument(
                        "X has shape %s, so there is nothing to find", x));
    ctx->SetOutputDim("Out", out);
  }
};

template <bool kIsMax>
class ArgExtremeKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    const Lanes lanes =
        ctx.Attr<bool>("flatten")
            ? Lanes::Flat(x->dims())
            : Lanes::Along(x->dims(), IntArgument(ctx, "AxisTensor", "axis"));
    const bool last_wins = ctx.Attr<bool>("select_last_index");
    return [=, out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>()] {
      const IndexWriter positions(out);
      cpu->ParallelFor(
          lanes.count(), lanes.size, [&](int64_t begin, int64_t end) {
            for (int64_t lane = begin; lane < end; ++lane) {
              positions.Set(lane, Find(*x, lanes, lane, last_wins));
            }
          });
    };
  }

 private:
  static int64_t Find(const Tensor& x, const Lanes& lanes, int64_t lane,
                      bool last_wins) {
    constexpr int64_t kTile = 256;
    std::array<int64_t, kTile> keys;  // NOLINT(*-member-init)
    const bool has_nan = kFloatTypes.contains(x.dtype());
    int64_t best = std::numeric_limits<int64_t>::min();
    int64_t position = 0;
    for (int64_t first = 0; first < lanes.size; first += kTile) {
      const int64_t count = std::min(kTile, lanes.size - first);
      kernels::ReadOrderKeys(x.dtype(), x.raw_data(),
                             lanes.Start(lane) + (first * lanes.inner),
                             lanes.inner, std::span(keys).first(count));
      for (int64_t i = 0; i < count; ++i) {
        const int64_t key = kIsMax || (has_nan && keys[i] == kernels::kNanKey)
                                ? keys[i]
                                : ~keys[i];
        if (key > best || (last_wins && key == best)) {
          best = key;
          position = first + i;
        }
      }
    }
    return position;
  }
};

REGISTER_OP_WITHOUT_GRADIENT(arg_max, ArgExtremeOp, ArgExtremeOpMaker<true>,
                             ArgExtremeType);
REGISTER_OP_KERNELS(arg_max, ArgExtremeKernel<true>, kOrderedTypes);
REGISTER_OP_WITHOUT_GRADIENT(arg_min, ArgExtremeOp, ArgExtremeOpMaker<false>,
                             ArgExtremeType);
REGISTER_OP_KERNELS(arg_min, ArgExtremeKernel<false>, kOrderedTypes);
// Paddle 2.0 to 2.4 saved these with one checkpoint.
REGISTER_OP_VERSION(arg_max).AddCheckpoint(
    "Let it search all elements.",
    OpVersionDesc().NewAttr("flatten", "Searches all elements.", false));
REGISTER_OP_VERSION(arg_min).AddCheckpoint(
    "Let it search all elements.",
    OpVersionDesc().NewAttr("flatten", "Searches all elements.", false));

void RankingGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  Expr grad = ctx.OutputGrad("Out");
  if (x.dims().empty()) return ctx.SetInputGrad("X", grad);
  Expr indices = ctx.Output("Indices");
  const int axis = RankedAxis(ctx);
  if (grad.dims().size() < x.dims().size()) {
    grad = Unsqueeze(grad, {axis});
    indices = Unsqueeze(indices, {axis});
  }
  ctx.SetInputGrad(
      "X",
      Apply("put_along_axis",
            {{"Input", FullLike(x, 0)}, {"Index", indices}, {"Value", grad}},
            {{"Axis", axis}, {"Reduce", "add"}}));
}
REGISTER_OP_GRADIENT(argsort, RankingGradient);
REGISTER_OP_GRADIENT(top_k, RankingGradient);
REGISTER_OP_GRADIENT(top_k_v2, RankingGradient);
REGISTER_OP_GRADIENT(kthvalue, RankingGradient);

}  // namespace
}  // namespace oarlock
