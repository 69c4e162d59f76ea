// The operators that repeat or rotate the elements of each axis.

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "oarlock/kernels/cpu/movement/remap.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_map.h"

namespace oarlock {
namespace {

// X and Out are taken to have shapes `from` and `to`.
Launch PrepareRemap(const ExecutionContext& ctx, const DDim& from,
                    const DDim& to,
                    const std::function<int64_t(int, int64_t)>& source) {
  return
      [remap = kernels::Remap(from, to, source), x = ctx.Input("X"),
       out = ctx.Output("Out"), cpu = &ctx.device_context<CPUDeviceContext>()] {
        remap.Run(*cpu, SizeOf(x->dtype()), x->raw_data(), nullptr,
                  out->raw_data());
      };
}

class RepeatingOpMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareSlots() {
    AddTypeVar("T", kEveryType);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "The result.").OfType("T");
  }
};

constexpr IntListArgument kRepeatTimes = {"RepeatTimes", "repeat_times_tensor",
                                          "repeat_times"};
constexpr IntListArgument kExpandTimes = {"ExpandTimes", "expand_times_tensor",
                                          "expand_times"};

template <const IntListArgument& kTimes>
class TileOpMaker : public RepeatingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    kTimes.Declare(this, "how often to repeat each of the last axes");
    AddSample({{"X", {4, 5}}}, {{std::string(kTimes.attribute), {2, 3}}});
    AddComment(
        "Repeats a whole tensor along each axis. It gains first axes if there "
        "are more counts than axes.");
  }
};

DDim WithRank(DDim dims, int64_t rank) {
  while (dims.size() < rank) dims = Spliced(dims, 0, 0, {1});
  return dims;
}

template <const IntListArgument& kTimes>
class TileOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim times = ShapeOf(kTimes.Read(*ctx));
    DDim out = times.has_rank() ? WithRank(ctx->GetInputDim("X"), times.size())
                                : times;
    for (int i = 0; i < times.size(); ++i) {
      out[out.size() - times.size() + i] *= times[i];
    }
    ctx->SetOutputDim("Out", out);
  }
};

class TileKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim to = ctx.Output("Out")->dims();
    const DDim from = WithRank(ctx.Input("X")->dims(), to.size());
    return PrepareRemap(ctx, from, to,
                        [&](int axis, int64_t i) { return i % from[axis]; });
  }
};

// A broadcast, with each axis split into the repetitions and what is repeated.
class GpuTileKernel : public PreparedKernel<> {
 public:
  static std::string_view Unsupported(const ExecutionContext& ctx) {
    const DDim& out = ctx.Output("Out")->dims();
    return out.has_rank() && 2 * out.size() <= kMaxRank ? "" : "a fifth axis";
  }

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const Tensor& out = *ctx.Output("Out");
    const DDim from = WithRank(x.dims(), out.dims().size());
    DDim split;
    Strides strides{};
    for (int axis = 0; axis < from.size(); ++axis) {
      split.push_back(out.dims()[axis] / from[axis]);
      strides[split.size()] = RowMajorStrides(from)[axis];
      split.push_back(from[axis]);
    }
    return PrepareGpuCopy(ctx, split, {&x, x.dtype(), strides},
                          {&out, x.dtype(), RowMajorStrides(split)});
  }
};

REGISTER_OPERATOR(tile, TileOp<kRepeatTimes>, TileOpMaker<kRepeatTimes>);
REGISTER_OP_KERNELS(tile, TileKernel, kEveryType);
REGISTER_GPU_KERNELS(tile, GpuTileKernel, kEveryType);
REGISTER_OPERATOR(expand, TileOp<kExpandTimes>, TileOpMaker<kExpandTimes>);
REGISTER_OP_KERNELS(expand, TileKernel, kEveryType);

class RepeatInterleaveOpMaker : public RepeatingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    AddShapeInput(this, "RepeatsTensor",
                  "One count, or one for each slice; overrides `Repeats`.");
    AddAttr<int>("Repeats", "How often to repeat each slice.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddAttr<int>("dim", "The axis to repeat along.").SetDefault(0);
    AddSample({{"X", {4, 5}}}, {{"Repeats", 2}});
    AddComment("Repeats each slice along an axis, in its place.");
  }
};

class RepeatInterleaveOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = WithRank(ctx->GetInputDim("X"), 1);
    Dim& size = out[out.Axis(ctx->Attr<int>("dim"))];
    if (!ctx->HasInput("RepeatsTensor")) {
      size *= ctx->Attr<int>("Repeats");
    } else if (const std::optional<IntList> counts =
                   ctx->GetInputInts("RepeatsTensor")) {
      OARLOCK_ENFORCE(
          counts->size() == 1 || Compatible(size, counts->size()),
          errors::InvalidArgument("there are %d counts for %s slices",
                                  counts->size(), size));
      Dim total = 0;
      for (const SymbolicInt& count : *counts) {
        total += ShapeOf(IntList{count})[0];
      }
      if (counts->size() == 1) total *= size;
      size = total;
    } else {
      size = Dim();
    }
    ctx->SetOutputDim("Out", out);
  }
};

class RepeatInterleaveKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim from = WithRank(ctx.Input("X")->dims(), 1);
    const DDim to = ctx.Output("Out")->dims();
    const int repeated = from.Axis(ctx.Attr<int>("dim"));
    const Tensor* counts = ctx.Input("RepeatsTensor");
    const bool is_uniform = counts == nullptr || counts->numel() == 1;
    std::vector<int64_t> sources;
    for (int64_t i = 0; i < from[repeated]; ++i) {
      sources.insert(
          sources.end(),
          is_uniform ? to[repeated] / from[repeated] : IndexReader(*counts)[i],
          i);
    }
    return PrepareRemap(ctx, from, to, [&](int axis, int64_t i) {
      return axis == repeated ? sources[i] : i;
    });
  }
};

REGISTER_OPERATOR(repeat_interleave, RepeatInterleaveOp,
                  RepeatInterleaveOpMaker);
REGISTER_OP_KERNELS(repeat_interleave, RepeatInterleaveKernel, kEveryType);

constexpr IntListArgument kShifts = {"ShiftsTensor", "", "shifts"};

class RollOpMaker : public RepeatingOpMaker {
 public:
  void Make() override {
    DeclareSlots();
    kShifts.Declare(this, "how far elements move along each of `axis`");
    AddAttr<std::vector<int64_t>>(
        "axis", "The axes; none rolls all elements as one row.")
        .SetDefault({});
    AddAttr<std::vector<int64_t>>("dims",
                                  "The name of `axis` in the oldest programs.")
        .SetDefault({});
    AddSample({{"X", {4, 5}}}, {{"shifts", 2}, {"axis", 1}});
    AddComment(
        "Moves elements along axes; those that leave one end enter the other.");
  }
};

const std::vector<int64_t>& RolledAxes(const OpContext& ctx) {
  const auto& axes = ctx.Attr<std::vector<int64_t>>("axis");
  return axes.empty() ? ctx.Attr<std::vector<int64_t>>("dims") : axes;
}

class RollOp : public UnchangedShapeOp {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    UnchangedShapeOp::InferShape(ctx);
    for (const int64_t axis : RolledAxes(*ctx)) {
      ctx->GetInputDim("X").Axis(axis);
    }
    const size_t count = std::max<size_t>(RolledAxes(*ctx).size(), 1);
    const std::optional<IntList> shifts = kShifts.Read(*ctx);
    OARLOCK_ENFORCE(!shifts || shifts->size() == count,
                    errors::InvalidArgument("there are %d shifts for %d axes",
                                            shifts->size(), count));
  }
};

class RollKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const std::vector<int64_t>& axes = RolledAxes(ctx);
    const DDim dims =
        axes.empty() ? DDim{ctx.Input("X")->numel()} : ctx.Input("X")->dims();
    const IntList shifts = kShifts.Read(ctx);
    std::array<int64_t, kMaxRank> moves{};
    for (size_t i = 0; i < shifts.size(); ++i) {
      const int axis = axes.empty() ? 0 : dims.Axis(axes[i]);
      moves[axis] =
          (moves[axis] + (*shifts[i].value() % dims[axis])) % dims[axis];
    }
    return PrepareRemap(ctx, dims, dims, [&](int axis, int64_t i) {
      return (i - moves[axis] + dims[axis]) % dims[axis];
    });
  }
};

REGISTER_OPERATOR(roll, RollOp, RollOpMaker);
REGISTER_OP_KERNELS(roll, RollKernel, kEveryType);
REGISTER_OP_VERSION(roll)
    .AddCheckpoint("Renamed dims.",
                   OpVersionDesc().NewAttr("axis", "Was dims.",
                                           std::vector<int64_t>()))
    .AddCheckpoint("Let a tensor give the shifts.",
                   OpVersionDesc().NewInput("ShiftsTensor",
                                            "Overrides shifts."));

REGISTER_OP_GRADIENT(tile, MovingGradient);
REGISTER_OP_GRADIENT(expand, MovingGradient);
REGISTER_OP_GRADIENT(repeat_interleave, MovingGradient);
REGISTER_OP_GRADIENT(roll, MovingGradient);

}  // namespace
}  // namespace oarlock
