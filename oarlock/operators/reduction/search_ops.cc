// The operators that look for equal elements, or for their place in an order.

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "oarlock/kernels/cpu/sort/order_keys.h"
#include "oarlock/kernels/lanes.h"
#include "oarlock/operators/common/elements.h"
#include "oarlock/operators/common/gradients.h"

namespace oarlock {
namespace {

constexpr DataTypeSet kSearchedTypes = kEveryNumberType | kTypes<bool>;

template <bool kIsConsecutive>
class UniqueOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kSearchedTypes);
    AddTypeVar("I", kIndexTypes);
    AddInput("X", "Any tensor.").OfType("T");
    AddOutput("Out", "Each distinct element or slice, once.").OfType("T");
    AddOutput("Indices", "Where each of Out first is in X.")
        .OfType("I")
        .AsDispensable();
    AddOutput("Index", "Where each of X is in Out.")
        .OfType("I")
        .AsDispensable();
    AddOutput("Counts", "How often each of Out is in X.")
        .OfType("I")
        .AsDispensable();
    AddDtypeAttr("dtype", "I", "The dtype of positions and counts.")
        .SetDefault(DataType::kInt64);
    AddAttr<std::vector<int>>(
        "axis", "One axis, whose slices are compared, or none for elements.")
        .SetDefault({});
    if (kIsConsecutive) {
      AddComment(
          "Keeps one of each run of equal elements. All NaNs are alike.");
      return;
    }
    AddAttr<bool>("is_sorted", "Whether Out ascends, or keeps the order of X.")
        .SetDefault(false);
    AddComment("Finds the distinct elements of a tensor. All NaNs are alike.");
  }
};

class UniqueOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    DDim out = ctx->GetInputDim("X");
    const auto& axes = ctx->Attr<std::vector<int>>("axis");
    OARLOCK_ENFORCE_LE(axes.size(), 1,
                       errors::InvalidArgument("it takes one axis at most"));
    if (axes.empty()) out = {out.numel()};
    Dim& size = out[out.Axis(axes.empty() ? 0 : axes[0])];
    ctx->SetOutputDim("Index", {size});
    size = Dim();
    ctx->SetOutputDim("Out", out);
    ctx->SetOutputDim("Indices", {Dim()});
    ctx->SetOutputDim("Counts", {Dim()});
  }
};

// The positions of equal slices, ascending, for each distinct one in order, or
// for each run of them.
std::vector<std::vector<int64_t>> GroupSlices(const Tensor& x,
                                              const kernels::Lanes& lanes,
                                              bool by_runs) {
  const int64_t width = lanes.count();
  std::vector<int64_t> keys(x.numel());
  const auto slice = [&](int64_t i) {
    return std::span(keys).subspan(i * width, width);
  };
  for (int64_t row = 0; width > 0 && row < lanes.outer * lanes.size; ++row) {
    kernels::ReadOrderKeys(
        x.dtype(), x.raw_data(), row * lanes.inner, 1,
        slice(row % lanes.size)
            .subspan(row / lanes.size * lanes.inner, lanes.inner));
  }
  const auto is_less = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(slice(a), slice(b));
  };
  // A tensor, since that refuses a size that memory cannot hold.
  Tensor positions(DataType::kInt64, {lanes.size});
  const std::span order(positions.data<int64_t>(), lanes.size);
  std::iota(order.begin(), order.end(), 0);
  kernels::CancellableOrder<decltype(is_less)> cancellable = {is_less};
  if (!by_runs) {
    std::stable_sort(order.begin(), order.end(), std::ref(cancellable));
  }
  std::vector<std::vector<int64_t>> groups;
  for (const int64_t i : order) {
    if (groups.empty() ||
        !std::ranges::equal(slice(groups.back().front()), slice(i))) {
      groups.emplace_back();
    }
    groups.back().push_back(i);
  }
  return groups;
}

class UniqueKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& x = *ctx.Input("X");
    const auto& axes = ctx.Attr<std::vector<int>>("axis");
    DDim dims = axes.empty() ? DDim{x.numel()} : x.dims();
    const int axis = dims.Axis(axes.empty() ? 0 : axes[0]);
    const auto lanes = kernels::Lanes::Along(dims, axis);
    const bool by_runs = !ctx.HasAttr("is_sorted");
    std::vector<std::vector<int64_t>> groups = GroupSlices(x, lanes, by_runs);
    if (!by_runs && !ctx.Attr<bool>("is_sorted")) {
      std::sort(groups.begin(), groups.end());
    }

    const int64_t count = std::ssize(groups);
    dims[axis] = count;
    AllocateLate(ctx.Output("Out"), dims);
    const ElementCopier copier(x, ctx.Output("Out"));
    for (int64_t row = 0; lanes.inner > 0 && row < lanes.outer * count; ++row) {
      copier.Copy(((row / count * lanes.size) + groups[row % count].front()) *
                      lanes.inner,
                  row * lanes.inner, lanes.inner);
    }
    if (Tensor* first = ctx.Output("Indices")) {
      AllocateLate(first, {count});
      for (int64_t i = 0; i < count; ++i) {
        IndexWriter(first).Set(i, groups[i].front());
      }
    }
    if (Tensor* counts = ctx.Output("Counts")) {
      AllocateLate(counts, {count});
      for (int64_t i = 0; i < count; ++i) {
        IndexWriter(counts).Set(i, std::ssize(groups[i]));
      }
    }
    if (Tensor* inverse = ctx.Output("Index")) {
      for (int64_t i = 0; i < count; ++i) {
        for (const int64_t at : groups[i]) IndexWriter(inverse).Set(at, i);
      }
    }
  }
};

// Among equal elements, the first gets the gradient.
void UniqueGradient(const GradContext& ctx) {
  const Expr x = ctx.Input("X");
  const auto& axes = ctx.Attr<std::vector<int>>("axis");
  const Expr scattered =
      Apply("index_add",
            {{"X", FullLike(axes.empty() ? AsVector(x) : x, 0)},
             {"Index", ctx.Output("Indices")},
             {"AddValue", ctx.OutputGrad("Out")}},
            {{"axis", axes.empty() ? 0 : axes[0]}});
  ctx.SetInputGrad("X", ReshapeLike(scattered, x));
}

REGISTER_OPERATOR(unique_consecutive, UniqueOp, UniqueOpMaker<true>);
REGISTER_OP_GRADIENT(unique_consecutive, UniqueGradient);
REGISTER_OP_KERNELS(unique_consecutive, UniqueKernel, kSearchedTypes);
REGISTER_OP_VERSION(unique_consecutive)
    .AddCheckpoint("Let it count.",
                   OpVersionDesc().NewOutput("Counts", "Counts."));
REGISTER_OPERATOR(unique, UniqueOp, UniqueOpMaker<false>);
REGISTER_OP_GRADIENT(unique, UniqueGradient);
REGISTER_OP_KERNELS(unique, UniqueKernel, kSearchedTypes);
// Paddle 2.0 to 2.4 saved it with one checkpoint.
REGISTER_OP_VERSION(unique).AddCheckpoint(
    "Let it sort and count.", OpVersionDesc()
                                  .NewOutput("Indices", "First positions.")
                                  .NewOutput("Counts", "Counts.")
                                  .NewAttr("is_sorted", "Sorts Out.", false));

class SearchSortedOpMaker : public OpProtoAndCheckerMaker {
 public:
  void Make() override {
    AddTypeVar("T", kSearchedTypes);
    AddInput("SortedSequence",
             "Rows that ascend: one, or one for each row of Values.")
        .OfType("T");
    AddInput("Values", "What to look for.").OfType("T");
    AddOutput("Out", "For each value, how many in the row are less.")
        .OfType(kIndexTypes);
    AddAttr<bool>("out_int32", "Whether Out is int32, not int64.")
        .SetDefault(false);
    AddAttr<bool>("right", "Whether equal elements count too.")
        .SetDefault(false);
    AddComment("Finds where values would go in sorted rows.");
  }
};

class SearchSortedType : public VarTypeInference {
 public:
  void operator()(InferVarTypeContext* ctx) const override {
    ctx->SetOutputDataType("Out", ctx->Attr<bool>("out_int32")
                                      ? DataType::kInt32
                                      : DataType::kInt64);
  }
};

class SearchSortedOp : public OperatorWithKernel {
 public:
  void InferShape(InferShapeContext* ctx) const override {
    const DDim rows = ctx->GetInputDim("SortedSequence");
    const DDim values = ctx->GetInputDim("Values");
    OARLOCK_ENFORCE(
        rows.size() == 1 ||
            (!rows.empty() && Compatible(rows.Slice(0, rows.size() - 1),
                                         values.Slice(0, values.size() - 1))),
        errors::InvalidArgument(
            "SortedSequence %s has no row for each of Values %s", rows,
            values));
    ctx->SetOutputDim("Out", values);
  }
};

class SearchSortedKernel : public OpKernel<void> {
 public:
  void Compute(const ExecutionContext& ctx) const override {
    const Tensor& sorted = *ctx.Input("SortedSequence");
    const Tensor& values = *ctx.Input("Values");
    const auto rows = kernels::Lanes::Along(sorted.dims(), -1);
    const int64_t width = values.numel() / rows.outer;
    const bool counts_equal = ctx.Attr<bool>("right");
    const IndexWriter out(ctx.Output("Out"));
    std::vector<int64_t> keys(rows.size);
    std::vector<int64_t> sought(width);
    for (int64_t row = 0; row < rows.outer; ++row) {
      kernels::ReadOrderKeys(sorted.dtype(), sorted.raw_data(), row * rows.size,
                             1, keys);
      kernels::ReadOrderKeys(values.dtype(), values.raw_data(), row * width, 1,
                             sought);
      for (int64_t i = 0; i < width; ++i) {
        const auto place = counts_equal
                               ? std::ranges::upper_bound(keys, sought[i])
                               : std::ranges::lower_bound(keys, sought[i]);
        out.Set((row * width) + i, place - keys.begin());
      }
    }
  }
};

REGISTER_OP_WITHOUT_GRADIENT(searchsorted, SearchSortedOp, SearchSortedOpMaker,
                             SearchSortedType);
REGISTER_OP_KERNELS(searchsorted, SearchSortedKernel, kSearchedTypes);

}  // namespace
}  // namespace oarlock
