#include "oarlock/extension/functions.h"

#include <string_view>
#include <utility>

#include "oarlock/autodiff/eager.h"
#include "oarlock/autodiff/expr_state.h"
#include "oarlock/extension/tensor_state.h"

namespace oarlock::extension {
namespace {

using Operands = std::vector<std::pair<std::string_view, Tensor>>;

std::vector<Tensor> RunForResults(std::string_view type,
                                  const Operands& operands,
                                  const AttributeMap& attrs,
                                  const std::vector<std::string_view>& slots) {
  const internal::TracerScope untraced(nullptr);
  ExprInputs inputs;
  for (const auto& [slot, tensor] : operands) {
    inputs.emplace_back(slot, Expr(detail::FromPaddle(tensor)));
  }
  std::vector<Tensor> results;
  for (const Expr& result : internal::CallEagerly(type, inputs, attrs, slots)) {
    results.push_back(detail::ToPaddle(eager::Value(result)));
  }
  return results;
}

Tensor Run(std::string_view type, const Operands& operands,
           const AttributeMap& attrs = {}) {
  return RunForResults(type, operands, attrs, {}).front();
}

Tensor NumberFor(const Tensor& x, const Scalar& value) {
  return full({}, value, x.dtype());
}

Operands ListOf(const std::vector<Tensor>& xs) {
  Operands operands;
  for (const Tensor& x : xs) operands.emplace_back("X", x);
  return operands;
}

Tensor Reduce(std::string_view type, const Tensor& x, const IntArray& axes,
              bool keepdim) {
  return Run(type, {{"X", x}},
             {{"dim", axes.GetData()},
              {"keep_dim", keepdim},
              {"reduce_all", axes.size() == 0}});
}

Tensor FindExtreme(std::string_view type, const Tensor& x, const Scalar& axis,
                   bool keepdims, bool flatten, DataType dtype) {
  return Run(type, {{"X", x}},
             {{"axis", axis.to<int64_t>()},
              {"keepdims", keepdims},
              {"flatten", flatten},
              {"dtype", detail::FromPaddle(dtype)}});
}

std::tuple<Tensor, Tensor> Sort(std::string_view type, const Tensor& x,
                                const AttributeMap& attrs) {
  const auto results =
      RunForResults(type, {{"X", x}}, attrs, {"Out", "Indices"});
  return {results[0], results[1]};
}

}  // namespace

#define OARLOCK_DEFINE(name, op) \
  Tensor name(const Tensor& x) { return Run(#op, {{"X", x}}); }
OARLOCK_INTERNAL_UNARY_FUNCTIONS(OARLOCK_DEFINE)
#undef OARLOCK_DEFINE

#define OARLOCK_DEFINE(name, op)                  \
  Tensor name(const Tensor& x, const Tensor& y) { \
    return Run(#op, {{"X", x}, {"Y", y}});        \
  }
OARLOCK_INTERNAL_BINARY_FUNCTIONS(OARLOCK_DEFINE)
#undef OARLOCK_DEFINE

#define OARLOCK_DEFINE(symbol, name)                         \
  Tensor operator symbol(const Tensor& x, const Tensor& y) { \
    return name(x, y);                                       \
  }                                                          \
  Tensor operator symbol(const Tensor& x, const Scalar& y) { \
    return name(x, NumberFor(x, y));                         \
  }                                                          \
  Tensor operator symbol(const Scalar& x, const Tensor& y) { \
    return name(NumberFor(y, x), y);                         \
  }
OARLOCK_INTERNAL_TENSOR_OPERATORS(OARLOCK_DEFINE)
#undef OARLOCK_DEFINE

Tensor operator-(const Tensor& x) { return x * -1; }
Tensor operator~(const Tensor& x) { return bitwise_not(x); }

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              DataType dtype, const Place& place) {
  return Run("range", {{"Start", full({1}, start, dtype, place)},
                       {"End", full({1}, end, dtype)},
                       {"Step", full({1}, step, dtype)}});
}

Tensor cast(const Tensor& x, DataType dtype) {
  return Run("cast", {{"X", x}}, {{"out_dtype", detail::FromPaddle(dtype)}});
}

Tensor copy_to(const Tensor& x, const Place& place, bool blocking) {
  return x.copy_to(place, blocking);
}

Tensor scale(const Tensor& x, const Scalar& factor, const Scalar& bias,
             bool bias_after_scale) {
  return bias_after_scale ? x * factor + bias : (x + bias) * factor;
}

Tensor pow(const Tensor& x, const Scalar& y) {
  return elementwise_pow(x, NumberFor(x, y));
}

Tensor clip(const Tensor& x, const Scalar& low, const Scalar& high) {
  return Run(
      "clip",
      {{"X", x}, {"Min", NumberFor(x, low)}, {"Max", NumberFor(x, high)}});
}

Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y) {
  return Run("where", {{"Condition", condition}, {"X", x}, {"Y", y}});
}

Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x,
              bool transpose_y) {
  return Run("matmul_v2", {{"X", x}, {"Y", y}},
             {{"trans_x", transpose_x}, {"trans_y", transpose_y}});
}

Tensor softmax(const Tensor& x, int axis) {
  return Run("softmax", {{"X", x}}, {{"axis", axis}});
}

Tensor sum(const Tensor& x, const IntArray& axes, DataType dtype,
           bool keepdim) {
  if (dtype == DataType::UNDEFINED) {
    const bool widens =
        x.dtype() == DataType::BOOL || x.dtype() == DataType::INT32;
    dtype = widens ? DataType::INT64 : x.dtype();
  }
  return Reduce("reduce_sum", dtype == x.dtype() ? x : cast(x, dtype), axes,
                keepdim);
}

Tensor mean(const Tensor& x, const IntArray& axes, bool keepdim) {
  return Reduce("reduce_mean", x, axes, keepdim);
}

Tensor max(const Tensor& x, const IntArray& axes, bool keepdim) {
  return Reduce("reduce_max", x, axes, keepdim);
}

Tensor min(const Tensor& x, const IntArray& axes, bool keepdim) {
  return Reduce("reduce_min", x, axes, keepdim);
}

Tensor all(const Tensor& x, const IntArray& axes, bool keepdim) {
  return Reduce("reduce_all", x, axes, keepdim);
}

Tensor any(const Tensor& x, const IntArray& axes, bool keepdim) {
  return Reduce("reduce_any", x, axes, keepdim);
}

Tensor cumsum(const Tensor& x, const Scalar& axis, bool flatten, bool exclusive,
              bool reverse) {
  return Run("cumsum", {{"X", x}},
             {{"axis", axis.to<int>()},
              {"flatten", flatten},
              {"exclusive", exclusive},
              {"reverse", reverse}});
}

Tensor argmax(const Tensor& x, const Scalar& axis, bool keepdims, bool flatten,
              DataType dtype) {
  return FindExtreme("arg_max", x, axis, keepdims, flatten, dtype);
}

Tensor argmin(const Tensor& x, const Scalar& axis, bool keepdims, bool flatten,
              DataType dtype) {
  return FindExtreme("arg_min", x, axis, keepdims, flatten, dtype);
}

std::tuple<Tensor, Tensor> argsort(const Tensor& x, int axis, bool descending,
                                   bool /*stable*/) {
  return Sort("argsort", x, {{"axis", axis}, {"descending", descending}});
}

std::tuple<Tensor, Tensor> topk(const Tensor& x, const Scalar& k, int axis,
                                bool largest, bool /*sorted*/) {
  return Sort("top_k_v2", x,
              {{"k", k.to<int>()}, {"axis", axis}, {"largest", largest}});
}

Tensor reshape(const Tensor& x, const IntArray& shape) {
  return Run("reshape2", {{"X", x}}, {{"shape", shape.GetData()}});
}

Tensor flatten(const Tensor& x, int start_axis, int stop_axis) {
  return Run("flatten_contiguous_range", {{"X", x}},
             {{"start_axis", start_axis}, {"stop_axis", stop_axis}});
}

Tensor squeeze(const Tensor& x, const IntArray& axes) {
  return Run("squeeze2", {{"X", x}}, {{"axes", axes.GetData()}});
}

Tensor unsqueeze(const Tensor& x, const IntArray& axes) {
  return Run("unsqueeze2", {{"X", x}}, {{"axes", axes.GetData()}});
}

Tensor transpose(const Tensor& x, const std::vector<int>& order) {
  return Run("transpose2", {{"X", x}}, {{"axis", order}});
}

Tensor flip(const Tensor& x, const std::vector<int>& axes) {
  return Run("flip", {{"X", x}}, {{"axis", axes}});
}

Tensor tile(const Tensor& x, const IntArray& repeats) {
  return Run("tile", {{"X", x}}, {{"repeat_times", repeats.GetData()}});
}

Tensor expand(const Tensor& x, const IntArray& shape) {
  return Run("expand_v2", {{"X", x}}, {{"shape", shape.GetData()}});
}

Tensor tril(const Tensor& x, int diagonal) {
  return Run("tril_triu", {{"X", x}},
             {{"diagonal", diagonal}, {"lower", true}});
}

Tensor triu(const Tensor& x, int diagonal) {
  return Run("tril_triu", {{"X", x}},
             {{"diagonal", diagonal}, {"lower", false}});
}

Tensor concat(const std::vector<Tensor>& xs, const Scalar& axis) {
  return Run("concat", ListOf(xs), {{"axis", axis.to<int>()}});
}

Tensor stack(const std::vector<Tensor>& xs, int axis) {
  return Run("stack", ListOf(xs), {{"axis", axis}});
}

std::vector<Tensor> split(const Tensor& x, const IntArray& sections,
                          const Scalar& axis) {
  return RunForResults(
      "split", {{"X", x}},
      {{"sections", sections.GetData()}, {"axis", axis.to<int>()}},
      std::vector<std::string_view>(sections.size(), "Out"));
}

Tensor slice(const Tensor& x, const std::vector<int64_t>& axes,
             const IntArray& starts, const IntArray& ends,
             const std::vector<int64_t>& /*infer_flags*/,
             const std::vector<int64_t>& decrease_axis) {
  return Run("slice", {{"Input", x}},
             {{"axes", axes},
              {"starts", starts.GetData()},
              {"ends", ends.GetData()},
              {"decrease_axis", decrease_axis}});
}

Tensor gather(const Tensor& x, const Tensor& index, const Scalar& axis) {
  return Run("gather", {{"X", x}, {"Index", index}},
             {{"axis", axis.to<int>()}});
}

Tensor gather_nd(const Tensor& x, const Tensor& index) {
  return Run("gather_nd", {{"X", x}, {"Index", index}});
}

Tensor index_select(const Tensor& x, const Tensor& index, int axis) {
  return Run("index_select", {{"X", x}, {"Index", index}}, {{"dim", axis}});
}

Tensor take_along_axis(const Tensor& x, const Tensor& index, int axis) {
  return Run("take_along_axis", {{"Input", x}, {"Index", index}},
             {{"Axis", axis}});
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  return Run("masked_select", {{"X", x}, {"Mask", mask}});
}

Tensor nonzero(const Tensor& condition) {
  return Run("where_index", {{"Condition", condition}});
}

Tensor scatter(const Tensor& x, const Tensor& index, const Tensor& updates,
               bool overwrite) {
  return Run("scatter", {{"X", x}, {"Ids", index}, {"Updates", updates}},
             {{"overwrite", overwrite}});
}

Tensor scatter_nd_add(const Tensor& x, const Tensor& index,
                      const Tensor& updates) {
  return Run("scatter_nd_add",
             {{"X", x}, {"Index", index}, {"Updates", updates}});
}

Tensor Tensor::cast(DataType dtype) const {
  return extension::cast(*this, dtype);
}
Tensor Tensor::abs() const { return extension::abs(*this); }
Tensor Tensor::exp() const { return extension::exp(*this); }
Tensor Tensor::floor() const { return extension::floor(*this); }
Tensor Tensor::log() const { return extension::log(*this); }
Tensor Tensor::add(const Tensor& y) const { return *this + y; }
Tensor Tensor::subtract(const Tensor& y) const { return *this - y; }
Tensor Tensor::multiply(const Tensor& y) const { return *this * y; }
Tensor Tensor::divide(const Tensor& y) const { return *this / y; }
Tensor Tensor::maximum(const Tensor& y) const {
  return extension::maximum(*this, y);
}
Tensor Tensor::minimum(const Tensor& y) const {
  return extension::minimum(*this, y);
}
Tensor Tensor::pow(const Scalar& y) const { return extension::pow(*this, y); }
Tensor Tensor::matmul(const Tensor& y, bool transpose_x,
                      bool transpose_y) const {
  return extension::matmul(*this, y, transpose_x, transpose_y);
}
Tensor Tensor::sum(const IntArray& axes, DataType dtype, bool keepdim) const {
  return extension::sum(*this, axes, dtype, keepdim);
}
Tensor Tensor::max(const IntArray& axes, bool keepdim) const {
  return extension::max(*this, axes, keepdim);
}
Tensor Tensor::tile(const IntArray& repeats) const {
  return extension::tile(*this, repeats);
}
Tensor Tensor::expand(const IntArray& shape) const {
  return extension::expand(*this, shape);
}

}  // namespace oarlock::extension
