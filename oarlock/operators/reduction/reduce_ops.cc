// The operators that reduce a set of axes to one element each.

#include <algorithm>
#include <array>
#include <string>

#include "oarlock/kernels/cpu/movement/copy.h"
#include "oarlock/kernels/cpu/pool/pooling.h"
#include "oarlock/kernels/cpu/reduce/reduce.h"
#include "oarlock/operators/common/axis_set.h"
#include "oarlock/operators/common/integer_arguments.h"
#include "oarlock/operators/gpu/gpu_reduction.h"

namespace oarlock {
namespace {

using Kind = kernels::Reduction::Kind;

constexpr DataTypeSet kWideTypes =
    kWideFloatTypes | kIndexTypes | kTypes<uint64_t>;
// Through a wider integer, the extreme of no elements would wrap.
constexpr DataTypeSet kExtremeTypes = kWideFloatTypes | kEveryIntegerType;
constexpr DataTypeSet kHalves = kTypes<float16, bfloat16>;

// Each operator spells its axes in its own way.
template <typename Context>
std::optional<IntList> ListedAxes(const Context& ctx) {
  if (ctx.Type() == "mean") return IntList();
  if (ctx.Type() == "p_norm") {
    if (ctx.template Attr<bool>("asvector")) return IntList();
    return IntList(1, SymbolicInt(int64_t{ctx.template Attr<int>("axis")}));
  }
  if (ctx.template Attr<bool>("reduce_all")) return IntList();
  return IntListArgument{"AxisTensor", "AxisTensorList",
                         ctx.HasAttr("dim") ? "dim" : "axis"}
      .Read(ctx);
}

bool KeepsAxes(const OpContext& ctx) {
  if (ctx.HasAttr("keepdim")) return ctx.Attr<bool>("keepdim");
  return ctx.HasAttr("keep_dim") && ctx.Attr<bool>("keep_dim");
}

AxisSet ReducedAxes(const IntList& listed, const DDim& x) {
  return listed.empty() ? AxisSet().set()
                        : ToAxisSet(listed, x.empty() ? DDim{1} : x);
}

class ReduceOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const std::optional<IntList> listed = ListedAxes(*ctx);
    const bool keeps = KeepsAxes(*ctx);
    DDim out;
    if (AllKnown(listed)) {
      const AxisSet axes = ReducedAxes(*listed, x);
      for (int axis = 0; axis < x.size(); ++axis) {
        if (keeps || !axes[axis]) out.push_back(axes[axis] ? Dim(1) : x[axis]);
      }
      if (!axes[0] && !x.empty()) ctx->ShareLoD("X", "Out");
    } else if (keeps) {
      out = DDim::Unknown(x.size());
    } else {
      out = listed ? DDim::Unknown(x.size() - std::ssize(*listed))
                   : DDim::UnknownRank();
    }
    ctx->SetOutputDim("Out", out);
  }
};

// Whether it averages each channel of each image, as squeeze-and-excite does.
bool IsImageMean(const ExecutionContext& ctx) {
  const Tensor& x = *ctx.Input("X");
  return x.dtype() == DataType::kFloat32 && x.dims().size() == 4 &&
         !ctx.HasInput("AxisTensor") && !ctx.HasInput("AxisTensorList") &&
         ReducedAxes(*ListedAxes(ctx), x.dims()) == AxisSet().set(2).set(3);
}

// Lets global average pooling read channels-last images without a transfer.
class MeanOp : public ReduceOp {
 public:
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = ReduceOp::GetExpectedKernelType(ctx);
    if (!IsImageMean(ctx)) type.data_layout_ = DataLayout::kNCHW;
    return type;
  }
};

// Moves the reduced axes to the end, unless they are neighbours already. `dims`
// are those of X in the order of memory.
Launch PrepareReduction(const ExecutionContext& ctx,
                        kernels::Reduction reduction, const DDim& dims,
                        const AxisSet& axes) {
  const Tensor* x = ctx.Input("X");
  Tensor* out = ctx.Output("Out");
  const auto* cpu = &ctx.device_context<CPUDeviceContext>();
  kernels::Lanes lanes = {1, 1, 1};
  bool is_one_run = true;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axes[axis]) {
      is_one_run &= lanes.inner == 1 || dims[axis] == 1;
      lanes.size *= dims[axis];
    } else {
      (lanes.size == 1 ? lanes.outer : lanes.inner) *= dims[axis];
    }
  }
  if (is_one_run || lanes.size == 0) {
    return [=] {
      kernels::Reduce(*cpu, reduction, out->dtype(), lanes, x->raw_data(),
                      out->raw_data());
    };
  }
  DDim moved;
  Strides strides{};
  for (const bool is_reduced : {false, true}) {
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (axes[axis] != is_reduced) continue;
      strides[moved.size()] = RowMajorStrides(dims)[axis];
      moved.push_back(dims[axis]);
    }
  }
  return [=,
          space = kernels::StridedSpace::Make(moved, RowMajorStrides(moved),
                                              {&strides, 1}),
          scratch = ctx.Workspace(x->byte_size())] {
    kernels::Gather(*cpu, space, SizeOf(x->dtype()), x->raw_data(),
                    scratch->raw_data());
    kernels::Reduce(*cpu, reduction, out->dtype(),
                    {lanes.count(), lanes.size, 1}, scratch->raw_data(),
                    out->raw_data());
  };
}

template <Kind kKind>
class ReduceKernel : public PreparedKernel<> {
 public:
  Launch Prepare(const ExecutionContext& ctx) const override {
    const DDim& dims = ctx.Input("X")->dims();
    return PrepareReduction(
        ctx, {kKind, ctx.HasAttr("porder") ? ctx.Attr<float>("porder") : 2},
        dims, ReducedAxes(*ListedAxes(ctx), dims));
  }
};

class MeanKernel : public ReduceKernel<Kind::kMean> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor* x = ctx.Input("X");
    if (x->layout() != DataLayout::kNHWC || x->dims().size() != 4 ||
        x->numel() == 0) {
      return ReduceKernel::Prepare(ctx);
    }
    const DDim& dims = x->dims();
    const kernels::Images images = {dims[0], dims[2] * dims[3], dims[1]};
    return [=, out = ctx.Output("Out"),
            cpu = &ctx.device_context<CPUDeviceContext>(),
            scratch = ctx.Workspace(kernels::GlobalMeanScratch(images) *
                                    sizeof(float))] {
      kernels::GlobalMean(*cpu, images, x->data<float>(),
                          static_cast<float*>(scratch->raw_data()),
                          out->data<float>());
    };
  }
};

using GpuKind = cuda::Reduction::Kind;

template <GpuKind kKind>
class GpuReduceKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    return PrepareGpuReduction(
        ctx, kKind, ReducedAxes(*ListedAxes(ctx), ctx.Input("X")->dims()));
  }
};

class ReductionMaker : public OpProtoAndCheckerMaker {
 protected:
  void DeclareSlots(DataTypeSet dtypes) {
    AddTypeVar("T", dtypes);
    AddInput("X", "The tensor to reduce.").OfType("T");
    AddOutput("Out", "One element for each that the other axes have.")
        .OfType("T");
  }
  void DeclareAxes(std::string_view axes, std::string_view keep) {
    IntListArgument{"AxisTensor", "AxisTensorList", axes}.Declare(
        this, "the axes to reduce, or none for all", {0});
    AddAttr<bool>(keep, "Whether those axes stay, with size 1.")
        .SetDefault(false);
    AddAttr<bool>("reduce_all", "Whether to reduce all axes instead.")
        .SetDefault(false);
  }
};

// Registers a reduction over attribute `dim`, with its CPU kernels.
#define OARLOCK_REDUCE_OP(op_type, Maker, kind, dtypes, comment) \
  struct Maker : ReductionMaker {                                \
    void Make() override {                                       \
      DeclareSlots(dtypes);                                      \
      DeclareAxes("dim", "keep_dim");                            \
      AddComment(comment);                                       \
    }                                                            \
  };                                                             \
  REGISTER_OPERATOR(op_type, ReduceOp, Maker);                   \
  REGISTER_OP_KERNELS(op_type, ReduceKernel<Kind::kind>, (dtypes) - kHalves)

struct MeanMaker : ReductionMaker {
  void Make() override {
    DeclareSlots(kWideTypes | kHalves);
    DeclareAxes("dim", "keep_dim");
    AddComment("The mean along axes. Integers round toward zero.");
  }
};
REGISTER_OPERATOR(reduce_mean, MeanOp, MeanMaker);
REGISTER_OP_KERNELS(reduce_mean, MeanKernel, kWideTypes);
REGISTER_GPU_KERNELS(reduce_mean, GpuReduceKernel<GpuKind::kMean>,
                     kGpuReducedTypes);

OARLOCK_REDUCE_OP(reduce_prod, ProdMaker, kProduct, kWideTypes | kHalves,
                  "The product along axes. Integers wrap.");
OARLOCK_REDUCE_OP(reduce_max, MaxMaker, kMax,
                  kExtremeTypes | kHalves | kTypes<bool>,
                  "The greatest along axes: NaN if any is, and the least "
                  "possible if there is none.");
OARLOCK_REDUCE_OP(reduce_min, MinMaker, kMin,
                  kExtremeTypes | kHalves | kTypes<bool>,
                  "The least along axes: NaN if any is, and the greatest "
                  "possible if there is none.");
OARLOCK_REDUCE_OP(reduce_amax, AmaxMaker, kMax, kExtremeTypes,
                  "As reduce_max.");
OARLOCK_REDUCE_OP(reduce_amin, AminMaker, kMin, kExtremeTypes,
                  "As reduce_min.");
OARLOCK_REDUCE_OP(reduce_all, AllMaker, kMin, kTypes<bool>,
                  "Whether all along axes are true.");
OARLOCK_REDUCE_OP(reduce_any, AnyMaker, kMax, kTypes<bool>,
                  "Whether any along axes is true.");
OARLOCK_REDUCE_OP(frobenius_norm, FrobeniusMaker, kNorm, kWideFloatTypes,
                  "The root of the sum of squares along axes.");

REGISTER_GPU_KERNELS(reduce_prod, GpuReduceKernel<GpuKind::kProduct>,
                     kGpuReducedTypes);
REGISTER_GPU_KERNELS(reduce_max, GpuReduceKernel<GpuKind::kMax>,
                     kGpuReducedTypes | kTypes<bool>);
REGISTER_GPU_KERNELS(reduce_min, GpuReduceKernel<GpuKind::kMin>,
                     kGpuReducedTypes | kTypes<bool>);
REGISTER_GPU_KERNELS(reduce_all, GpuReduceKernel<GpuKind::kMin>, kTypes<bool>);
REGISTER_GPU_KERNELS(reduce_any, GpuReduceKernel<GpuKind::kMax>, kTypes<bool>);

class SumMaker : public ReductionMaker {
 public:
  void Make() override {
    AddTypeVar("T", kWideTypes | kHalves | kTypes<bool>);
    AddInput("X", "The tensor to reduce.").OfType("T");
    AddOutput("Out", "One element for each that the other axes have.")
        .OfType(kEveryNumberType | kTypes<bool>);
    DeclareAxes("dim", "keep_dim");
    AddAttr<int>("out_dtype",
                 "X is cast to this first. -1 is int64 for bool and int32, and "
                 "otherwise the dtype of X.")
        .SetDefault(-1)
        .InEnum({-1, 0, 1, 2, 3, 4, 5, 6, 20, 21, 22, 36, 37, 38});
    AddComment("The sum along axes. Integers wrap; floats add up in float64.");
  }
};

DataType SumDataType(const OpContext& ctx) {
  const int code = ctx.Attr<int>("out_dtype");
  if (code != -1) return DataTypeFromCode(code);
  const DataType x = ctx.GetInputDataType("X");
  return kTypes<bool, int32_t>.contains(x) ? DataType::kInt64 : x;
}

class SumOp : public ReduceOp {
 public:
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    return {SumDataType(ctx), ctx.GetPlace()};
  }
  OpKernelType GetKernelTypeForVar(
      const std::string& slot, const Tensor& tensor,
      const OpKernelType& expected) const override {
    OpKernelType type = ReduceOp::GetKernelTypeForVar(slot, tensor, expected);
    if (slot == "X") type.data_type_ = tensor.dtype();
    return type;
  }
};

REGISTER_OPERATOR(reduce_sum, SumOp, SumMaker);
REGISTER_OP_KERNELS(reduce_sum, ReduceKernel<Kind::kSum>,
                    kWideTypes | kTypes<bool>);
REGISTER_GPU_KERNELS(reduce_sum, GpuReduceKernel<GpuKind::kSum>,
                     kGpuReducedTypes | kTypes<bool>);

class WholeMeanMaker : public ReductionMaker {
 public:
  void Make() override {
    DeclareSlots(kWideFloatTypes);
    AddComment("The mean of all elements, as a 0-D tensor.");
  }
};

REGISTER_OPERATOR(mean, ReduceOp, WholeMeanMaker);
REGISTER_OP_KERNELS(mean, ReduceKernel<Kind::kMean>, kWideFloatTypes);

class LogSumExpMaker : public ReductionMaker {
 public:
  void Make() override {
    DeclareSlots(kWideFloatTypes);
    DeclareAxes("axis", "keepdim");
    AddComment("log(sum(exp(X))) along axes, without overflow.");
  }
};

REGISTER_OPERATOR(logsumexp, ReduceOp, LogSumExpMaker);
REGISTER_OP_KERNELS(logsumexp, ReduceKernel<Kind::kLogSumExp>, kWideFloatTypes);

class PNormMaker : public ReductionMaker {
 public:
  void Make() override {
    DeclareSlots(kWideFloatTypes);
    AddAttr<float>(
        "porder",
        "p. 0 counts non-zeros; an infinity takes an extreme magnitude.")
        .SetDefault(2);
    AddAttr<int>("axis", "The axis to reduce.").SetDefault(-1);
    AddAttr<bool>("keepdim", "Whether it stays, with size 1.")
        .SetDefault(false);
    AddAttr<bool>("asvector", "Whether to reduce all axes instead.")
        .SetDefault(false);
    AddComment("The p-norm along an axis.");
  }
};

REGISTER_OPERATOR(p_norm, ReduceOp, PNormMaker);
REGISTER_OP_KERNELS(p_norm, ReduceKernel<Kind::kNorm>, kWideFloatTypes);
REGISTER_OP_VERSION(p_norm).AddCheckpoint(
    "Let it take all axes.",
    OpVersionDesc().NewAttr("asvector", "Reduces all axes.", false));

class SumLikeMaker : public ReductionMaker {
 public:
  void Make() override {
    DeclareSlots(kWideFloatTypes | kHalves);
    AddInput("Like", "Has the shape of Out, which broadcasts to that of X.")
        .ShapeOnly();
    AddSample({{"X", {2, 3, 4, 5}}, {"Like", {3, 1, 1}}});
    AddSample({{"X", {2, 3, 4, 5}}, {"Like", {2, 3, 1, 5}}});
    AddComment(
        "Undoes a broadcast: sums over the axes that Like lacks or has as 1. "
        "Paddle lacks it.");
  }
};

class SumLikeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim x = ctx->GetInputDim("X");
    const DDim like = ctx->GetInputDim("Like");
    OARLOCK_ENFORCE(
        Compatible(BroadcastDims(like, x), x),
        errors::InvalidArgument("Like %s does not broadcast to X %s", like, x));
    ctx->SetOutputDim("Out", like);
  }

  // A result of lower rank is row-major, which one axis is in either layout.
  OpKernelType GetExpectedKernelType(
      const ExecutionContext& ctx) const override {
    OpKernelType type = OperatorWithKernel::GetExpectedKernelType(ctx);
    const DDim& like = ctx.Input("Like")->dims();
    const bool is_one_axis =
        like.has_rank() &&
        std::ranges::count(like.ToVector(), 1) >= like.size() - 1;
    if (like.size() != 4 && !is_one_axis) type.data_layout_ = DataLayout::kNCHW;
    return type;
  }
};

class SumLikeKernel : public PreparedKernel<> {
 public:
  static constexpr DataLayout kLayout = DataLayout::kAnyLayout;

  Launch Prepare(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const DDim& like = ctx.Input("Like")->dims();
    const bool is_reordered = ctx.GetPlace().is_cpu() &&
                              x.layout() == DataLayout::kNHWC &&
                              x.dims().size() == 4;
    DDim dims;
    AxisSet axes;
    for (int i = 0; i < x.dims().size(); ++i) {
      const int axis = is_reordered ? std::array{0, 2, 3, 1}[i] : i;
      const int own = axis - (x.dims().size() - like.size());
      dims.push_back(x.dims()[axis]);
      axes[i] = own < 0 || like[own] == 1;
    }
    return ctx.GetPlace().is_cpu()
               ? PrepareReduction(ctx, {Kind::kSum}, dims, axes)
               : PrepareGpuReduction(ctx, GpuKind::kSum, axes);
  }
};

REGISTER_OPERATOR(sum_like, SumLikeOp, SumLikeMaker);
REGISTER_OP_KERNELS(sum_like, SumLikeKernel, kWideFloatTypes);
REGISTER_GPU_KERNELS(sum_like, SumLikeKernel, cuda::kGpuFloatTypes);

}  // namespace
}  // namespace oarlock
