// Reductions, running results, rankings and contractions.

#include <algorithm>
#include <utility>

#include "oarlock/formats/pir/rules.h"

namespace oarlock::formats::pir {
namespace {

constexpr const char* kAxes = "dim|AxisTensor|AxisTensorList";
constexpr std::pair<const char*, const char*> kAxis = {"axis", "dim"};
constexpr std::pair<const char*, const char*> kKeep = {"keepdim", "keep_dim"};

PIR_MAPPINGS(
    {"max", "reduce_max", {"X", kAxes}, {kKeep}},
    {"min", "reduce_min", {"X", kAxes}, {kKeep}},
    {"prod", "reduce_prod", {"X", kAxes}, {kKeep}},
    {"mean", "reduce_mean", {"X", kAxes}, {kAxis, kKeep}},
    {"amax", "reduce_amax", {"X"}, {kAxis, kKeep}},
    {"amin", "reduce_amin", {"X"}, {kAxis, kKeep}},
    {"frobenius_norm", "frobenius_norm", {"X", kAxes}, {kAxis}},
    {"mean_all", "mean", {"X"}}, {"logsumexp", "logsumexp", {"X"}},
    {"p_norm", "p_norm", {"X"}, {{"epsilon", ""}}},
    {"norm", "norm", {"X"}, {{"is_test", ""}}},
    {"argmax", "arg_max", {"X", "axis|AxisTensor"}},
    {"argmin", "arg_min", {"X", "axis|AxisTensor"}},
    {"cumsum", "cumsum", {"X", "axis|AxisTensor"}},
    {"cumprod", "cumprod", {"X"}}, {"logcumsumexp", "logcumsumexp", {"X"}},
    {"argsort", "argsort", {"X"}, {{"stable", ""}}},
    {"topk", "top_k_v2", {"X", "k|K"}, {{"sorted", ""}}},
    {"kthvalue", "kthvalue", {"X"}},
    {"unique",
     "unique",
     {"X"},
     {{"return_index", ""}, {"return_inverse", ""}, {"return_counts", ""}}},
    {"unique_consecutive",
     "unique_consecutive",
     {"X"},
     {{"return_inverse", ""}, {"return_counts", ""}},
     {"Out", "Index", "Counts"}},
    {"mode", "mode", {"X"}}, {"cummax", "cummax", {"x"}},
    {"cummin", "cummin", {"x"}}, {"histogram", "histogram", {"X", "Weight"}},
    {"bincount", "bincount", {"X", "Weights", "minlength|MinLength"}},
    {"kron", "kron", {"X", "Y"}},
    {"searchsorted", "searchsorted", {"SortedSequence", "Values"}},
    {"einsum", "einsum", {"Operands"}, {}, {"Out"}},
    {"inverse", "inverse", {"Input"}}, {"det", "determinant", {"Input"}});

PIR_RULE(sum) {
  const int dtype = op.Attr<int>("dtype", -1);
  const Expr x =
      dtype == -1 ? Promoted(op, 0) : CastTo(op.In(0), DataTypeFromCode(dtype));
  AttributeMap attrs;
  if (kTypes<bool, int32_t>.contains(x.dtype())) attrs["out_dtype"] = x.dtype();
  op.Set(CastTo(
      op.Map({"sum", "reduce_sum", {"", kAxes}, {kKeep}}, attrs, {{"X", x}}),
      x.dtype()));
}

PIR_RULE(median) {
  const auto axes = op.Attr<Int64s>("axis");
  const bool keeps = op.Attr<bool>("keepdim");
  const bool averages = op.Attr<std::string>("mode") == "avg";
  if (axes.size() > 1) Translation::Refuse("several axes");
  const Expr x = axes.empty() ? Reshape(op.In(0), {-1}) : op.In(0);
  const int64_t axis = axes.empty() ? 0 : axes[0];
  const Exprs sorted = ApplyForResults("argsort", {{"X", x}}, {{"axis", axis}},
                                       {"Out", "Indices"});
  const Expr size = SizeAlong(x, axis);
  const auto half = [](const Expr& n) {
    return Apply("elementwise_floordiv", n, IntList({2}));
  };
  const auto result = [&](const Expr& y) {
    if (axes.empty()) {
      return Reshape(y, Int64s(keeps ? op.In(0).dims().size() : 0, 1));
    }
    return keeps ? y : Squeeze(y, axis);
  };
  const auto ranked = [&](const Expr& rank) {
    return CastTo(Gather(sorted[0], rank, axis), ResultType(op).dtype);
  };
  // NaN sorts last, and is the median of whatever has one.
  const Expr last = ranked(size - 1);
  const Expr has_nan = Apply("not_equal", last, last);
  const Expr lower = ranked(half(size - 1));
  op.Set(result(Choose(has_nan, last,
                       averages ? (lower + ranked(half(size))) / 2 : lower)));
  if (averages) return;
  const Expr first_nan =
      Apply("arg_max", x, {{"axis", axis}, {"keepdims", true}});
  op.Set(1, result(Choose(has_nan, first_nan,
                          Gather(sorted[1], half(size - 1), axis))));
}

void MapTruth(Translation& op, const char* type) {
  op.Map({"", type, {""}, {kAxis, kKeep}}, {},
         {{"X", CastTo(op.In(0), DataType::kBool)}});
}

PIR_RULE(all) { MapTruth(op, "reduce_all"); }
PIR_RULE(any) { MapTruth(op, "reduce_any"); }

Expr SumOver(const Expr& x, const Int64s& axes) {
  return CastTo(Apply("reduce_sum", x, {{"dim", axes}}), x.dtype());
}

PIR_RULE(trace) {
  op.Set(SumOver(op.Map({"trace", "diagonal", {"Input"}}), {-1}));
}

PIR_RULE(cross) {
  constexpr int kFirstOfSizeThree = 9;
  int axis = op.Attr<int>("axis", kFirstOfSizeThree);
  if (axis == kFirstOfSizeThree) {
    const DDim& dims = ResultType(op).dims;
    axis =
        static_cast<int>(std::ranges::find(dims, 3, &Dim::min) - dims.begin());
  }
  const auto turned = [&](size_t index, int shift) {
    return Apply("roll", Widened(op.In(index)),
                 {{"shifts", -shift}, {"axis", axis}});
  };
  op.Set(CastTo((turned(0, 1) * turned(1, 2)) - (turned(0, 2) * turned(1, 1)),
                op.In(0).dtype()));
}

PIR_RULE(equal_all) {
  const auto all_equal = [](const Expr& x, const Expr& y) {
    return Apply("reduce_all", Apply("equal", x, y), {{"reduce_all", true}});
  };
  const Expr no = Expr(Tensor::FromVector<bool>({}, {false}));
  const Expr& x = op.In(0);
  const Expr& y = op.In(1);
  // Filled up with -1, shapes of any two ranks can be compared.
  const auto padded_shape = [](const Expr& z) {
    return Slice(Concat({ShapeOf(z), IntList(Int64s(kMaxRank, -1))}), 0, 0,
                 kMaxRank);
  };
  op.Set(0, Importer::Current().If(
                all_equal(padded_shape(x), padded_shape(y)),
                [&] { return Exprs{all_equal(x, y)}; },
                [&] { return Exprs{no}; }));
}

}  // namespace
}  // namespace oarlock::formats::pir
