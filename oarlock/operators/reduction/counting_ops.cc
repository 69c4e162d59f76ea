// The operators that count how often values occur.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/integer_arguments.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kWeightTypes = kWideFloatTypes | kIndexTypes;
constexpr DataTypeSet kCountedTypes = kWeightTypes | kTypes<uint64_t>;

class ModeMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kCountedTypes);
    AddInput("X", "The elements to count.").OfType("T");
    AddOutput("Out", "The commonest; of several, the least.").OfType("T");
    AddOutput("Indices", "Where it last is on the axis.")
        .OfType(kTypes<int64_t>);
    AddAttr<int>("axis", "The axis to count along.").SetDefault(-1);
    AddAttr<bool>("keepdim", "Whether it stays, with size 1.")
        .SetDefault(false);
    AddComment(
        "Finds the commonest element along an axis. No NaN equals another.");
  }
};

class ModeOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim dims = ctx->GetInputDim("X");
    const int axis =
        (dims.empty() ? DDim{1} : dims).Axis(ctx->Attr<int>("axis"));
    if (!dims.empty()) {
      OARLOCK_ENFORCE(dims[axis] != 0,
                      errors::InvalidArgument("the axis is empty"));
      dims = Spliced(dims, axis, axis + 1,
                     ctx->Attr<bool>("keepdim") ? DDim{1} : DDim());
    }
    for (const char* slot : {"Out", "Indices"}) ctx->SetOutputDim(slot, dims);
  }
};

class ModeKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const auto lanes = kernels::Lanes::Along(x.dims(), ctx.Attr<int>("axis"));
    const bool has_nan = kFloatTypes.contains(x.dtype());
    const ElementCopier values(x, ctx.Output("Out"));
    std::vector<int64_t> keys(lanes.size);
    std::vector<std::pair<int64_t, int64_t>> sorted(lanes.size);
    kernels::CancellableOrder<> order;
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      kernels::ReadOrderKeys(x.dtype(), x.raw_data(), lanes.Start(lane),
                             lanes.inner, keys);
      for (int64_t i = 0; i < lanes.size; ++i) sorted[i] = {keys[i], i};
      std::sort(sorted.begin(), sorted.end(), std::ref(order));
      int64_t found = 0;
      for (int64_t i = 0, run = 0, longest = 0; i < lanes.size; ++i) {
        const auto [key, index] = sorted[i];
        const bool repeats = i > 0 && key == sorted[i - 1].first &&
                             !(has_nan && key == kernels::kNanKey);
        run = repeats ? run + 1 : 1;
        if (run <= longest) continue;
        longest = run;
        found = index;
      }
      ctx.Output("Indices")->data<int64_t>()[lane] = found;
      values.Copy(lanes.Start(lane) + (found * lanes.inner), lane);
    }
  }
};

class HistogramMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kCountedTypes);
    AddInput("X", "The elements to count.").OfType("T");
    AddInput("Weight", "What each counts for.")
        .OfType(kWeightTypes)
        .AsDispensable();
    AddOutput("Out", "[bins]: int64, or with weights or as a density, float32.")
        .OfType(kTypes<int64_t, float>);
    AddAttr<int64_t>("bins", "How many there are.")
        .SetDefault(100)
        .GreaterThan(0);
    AddAttr<float>("min", "Where the first starts.").SetDefault(0);
    AddAttr<float>("max",
                   "Where the last ends. If it equals `min`, the bins span X.")
        .SetDefault(0);
    AddAttr<bool>("density", "Whether to scale it to an area of 1.")
        .SetDefault(false);
    AddComment("Counts the elements in bins of equal width.");
  }
};

struct HistogramType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    ctx->SetOutputDataType("Out",
                           ctx->HasInput("Weight") || ctx->Attr<bool>("density")
                               ? DataType::kFloat32
                               : DataType::kInt64);
  }
};

class HistogramOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    if (ctx->HasInput("Weight")) {
      MatchInputDim(*ctx, "Weight", ctx->GetInputDim("X"));
    }
    OARLOCK_ENFORCE(ctx->Attr<float>("min") <= ctx->Attr<float>("max"),
                    errors::InvalidArgument("max is less than min"));
    ctx->SetOutputDim("Out", {ctx->Attr<int64_t>("bins")});
  }
};

// Sums in float64, which counts exactly.
class Bins {
 public:
  Bins(int64_t count, const Tensor* weights)
      : sums_(DataType::kFloat64, {count}), weights_(weights) {
    std::ranges::fill(sums(), 0);
  }

  std::span<double> sums() {
    return {sums_.data<double>(), static_cast<size_t>(sums_.numel())};
  }
  void Add(int64_t element, int64_t bin) {
    sums()[bin] += weights_ == nullptr ? 1 : weights_->at(element).To<double>();
  }
  void Write(Tensor* out) {
    ForEachDataType<kTypes<float, double, int64_t>.bits>([&]<typename T>() {
      if (out->dtype() == kDataTypeOf<T>) {
        std::ranges::transform(sums(), out->data<T>(), Cast<T, double>);
      }
    });
  }

 private:
  Tensor sums_;
  const Tensor* weights_;
};

template <typename T>
class HistogramKernel : public OpKernel<T> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const std::span x(ctx.Input("X")->data<T>(), ctx.Input("X")->numel());
    // Paddle finds the bin of a float32 in float32.
    using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;
    Real low = ctx.Attr<float>("min");
    Real high = ctx.Attr<float>("max");
    if (low == high && !x.empty()) {
      low = static_cast<Real>(std::ranges::min(x));
      high = static_cast<Real>(std::ranges::max(x));
    }
    if (low == high) {
      --low;
      ++high;
    }
    OARLOCK_ENFORCE(
        std::isfinite(high - low),
        errors::OutOfRange("the range from %g to %g is not finite", low, high));
    const auto count = ctx.Attr<int64_t>("bins");
    Bins bins(count, ctx.Input("Weight"));
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const auto value = static_cast<Real>(x[i]);
      if (!(value >= low && value <= high)) continue;
      bins.Add(i, std::clamp<int64_t>(
                      Cast<int64_t>((value - low) * static_cast<Real>(count) /
                                    (high - low)),
                      0, count - 1));
    }
    if (ctx.Attr<bool>("density")) {
      const std::span<double> sums = bins.sums();
      const double area = std::accumulate(sums.begin(), sums.end(), 0.0) *
                          (high - low) / static_cast<double>(count);
      for (double& sum : sums) sum /= area;
    }
    bins.Write(ctx.Output("Out"));
  }
};

class BincountMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kIndexTypes);
    RefuseTypes(kTypes<uint64_t>,
                "X holds positions, which are int64 at most.");
    AddInput("X", "A list of numbers from 0 on.").OfType("T");
    AddInput("Weights", "What each counts for.")
        .OfType(kWeightTypes)
        .AsDispensable();
    DeclareIntInput(this, "MinLength", "minlength");
    AddOutput(
        "Out",
        "int64. With weights, float32 if they are, and otherwise float64.")
        .OfType(kTypes<int64_t, float, double>);
    AddAttr<int>("minlength", "The least length of Out.")
        .SetDefault(0)
        .EqualGreaterThan(0);
    AddSample({{"X", {4}, {1, 0, 3, 1}}});
    AddComment("Counts how often each number occurs.");
  }
};

struct BincountType : VarTypeInference {
  void operator()(InferVarTypeContext* ctx) const override {
    DataType dtype = DataType::kInt64;
    if (ctx->HasInput("Weights")) {
      dtype = ctx->GetInputDataType("Weights") == DataType::kFloat32
                  ? DataType::kFloat32
                  : DataType::kFloat64;
    }
    ctx->SetOutputDataType("Out", dtype);
  }
};

class BincountOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim dims = MatchInputDim(*ctx, "X", {Dim()});
    if (ctx->HasInput("Weights")) MatchInputDim(*ctx, "Weights", dims);
    if (ctx->HasInput("MinLength")) CheckOneElement(*ctx, "MinLength");
    ctx->SetOutputDim("Out", {Dim()});
  }
};

class BincountKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const int64_t size = ctx.Input("X")->numel();
    const IndexReader x(*ctx.Input("X"));
    int64_t count =
        std::max<int64_t>(IntArgument(ctx, "MinLength", "minlength"), 0);
    for (int64_t i = 0; i < size; ++i) {
      OARLOCK_ENFORCE(x[i] >= 0 && x[i] < Dim::kUnbounded,
                      errors::OutOfRange("%d cannot be counted", x[i]));
      count = std::max(count, x[i] + 1);
    }
    Bins bins(count, ctx.Input("Weights"));
    for (int64_t i = 0; i < size; ++i) bins.Add(i, x[i]);
    AllocateLate(ctx.Output("Out"), {count});
    bins.Write(ctx.Output("Out"));
  }
};

REGISTER_OPERATOR(mode, ModeOp, ModeMaker);
REGISTER_OP_KERNELS(mode, ModeKernel, kCountedTypes);
REGISTER_OP_WITHOUT_GRADIENT(histogram, HistogramOp, HistogramMaker,
                             HistogramType);
REGISTER_OP_KERNELS(histogram, HistogramKernel, kCountedTypes);
REGISTER_OP_WITHOUT_GRADIENT(bincount, BincountOp, BincountMaker, BincountType);
REGISTER_OP_KERNELS(bincount, BincountKernel, kIndexTypes);

}  // namespace
}  // namespace oarlock
