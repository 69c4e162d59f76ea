#include "oarlock/autodiff/expr.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/framework/ir/tensor_access.h"
#include "oarlock/platform/same_size.h"

namespace oarlock {
namespace {

thread_local internal::Tracer* current_tracer = nullptr;

std::vector<Expr> Dispatch(std::string_view type, const ExprInputs& inputs,
                           const AttributeMap& attrs,
                           internal::OutputSlots slots) {
  return current_tracer != nullptr
             ? current_tracer->Call(type, inputs, attrs, slots)
             : internal::CallEagerly(type, inputs, attrs, slots);
}

bool HaveOneShape(const Expr& a, const Expr& b) {
  return a.dims().has_rank() && b.dims().has_rank() &&
         SameShape(a.dims(), b.dims());
}

}  // namespace

namespace internal {

ExprState& ExprState::Of(const Expr& expr) {
  OARLOCK_ENFORCE(expr, errors::InvalidArgument("an Expr stands for nothing"));
  return *expr.state_;
}

Tracer* CurrentTracer() { return current_tracer; }

TracerScope::TracerScope(Tracer* tracer)
    : outer_(std::exchange(current_tracer, tracer)) {}
TracerScope::~TracerScope() { current_tracer = outer_; }

Expr ExprOf(const Graph& graph, ValueId id) {
  const Tensor& value = graph.values()[id].tensor;
  Expr expr(TensorAccess::Describe(value.dtype(), value.dims()));
  ExprState::Of(expr).index = id;
  return expr;
}

std::vector<std::string> SlotsOrFirst(const std::string& type,
                                      OutputSlots slots) {
  if (!slots.empty()) return {slots.begin(), slots.end()};
  const auto schema = GetOp(type)->schema;
  OARLOCK_ENFORCE(!schema->outputs.empty(),
                  errors::InvalidArgument("%s has no outputs", type));
  return {schema->outputs.front().name};
}

std::vector<std::string> NameResults(
    const std::vector<std::string>& slots,
    const std::function<std::string()>& new_name, OpDesc* op) {
  const auto schema = GetOp(op->type)->schema;
  std::vector<std::string> names;
  for (const std::string& slot : slots) {
    names.push_back(op->outputs[slot].emplace_back(new_name()));
  }
  for (const SlotSchema& slot : schema->outputs) {
    if (!slot.dispensable && !op->outputs.contains(slot.name)) {
      op->outputs[slot.name] = {new_name()};
    }
  }
  return names;
}

void NameSpareResults(const std::function<std::string()>& new_name,
                      OpDesc* op) {
  const auto info = GetOp(op->type);
  if (!info->gradient.make) return;
  for (const SlotSchema& slot : info->schema->outputs) {
    if (!slot.duplicable && op->outputs[slot.name].empty()) {
      op->outputs[slot.name] = {new_name()};
    }
  }
}

Expr CastTo(const Expr& x, DataType dtype) {
  return !x || x.dtype() == dtype ? x
                                  : Apply("cast", x, {{"out_dtype", dtype}});
}

Expr Widened(const Expr& x) {
  const bool is_half = x && kTypes<float16, bfloat16>.contains(x.dtype());
  return is_half ? CastTo(x, DataType::kFloat32) : x;
}

Expr FullLike(const Expr& like, Scalar value) {
  return Apply("fill_any_like", like, {{"value", value}});
}

Expr Unsqueeze(const Expr& x, const std::vector<int64_t>& axes) {
  return axes.empty()
             ? x
             : Apply("unsqueeze2", x, {{"axes", axes}, {"all_at_once", true}});
}

Expr StartingAt(const Expr& x, int axis, int rank) {
  const int own = x.dims().size();
  const int missing = rank - axis - own;
  std::vector<int64_t> axes(std::abs(missing));
  std::iota(axes.begin(), axes.end(), own + std::min(missing, 0));
  // Trailing axes of size 1 that reach beyond `rank` are dropped.
  return missing >= 0
             ? Unsqueeze(x, axes)
             : Apply("squeeze2", x, {{"axes", axes}, {"strict", true}});
}

}  // namespace internal

Expr::Expr(Tensor value)
    : state_(std::make_shared<internal::ExprState>(std::move(value))) {}

DataType Expr::dtype() const {
  return internal::ExprState::Of(*this).tensor.dtype();
}

const DDim& Expr::dims() const {
  return internal::ExprState::Of(*this).tensor.dims();
}

Expr Apply(std::string_view type, const ExprInputs& inputs,
           const AttributeMap& attrs) {
  return std::move(Dispatch(type, inputs, attrs, {}).front());
}

Expr Apply(std::string_view type, const Expr& x, const AttributeMap& attrs) {
  return Apply(type, ExprInputs{{"X", x}}, attrs);
}

Expr Apply(std::string_view type, const Expr& x, const Expr& y,
           const AttributeMap& attrs) {
  return Apply(type, ExprInputs{{"X", x}, {"Y", y}}, attrs);
}

std::vector<Expr> ApplyForResults(
    std::string_view type, const ExprInputs& inputs, const AttributeMap& attrs,
    const std::vector<std::string_view>& output_slots) {
  OARLOCK_ENFORCE(!output_slots.empty(),
                  errors::InvalidArgument("%s: no output is asked for", type));
  return Dispatch(type, inputs, attrs, output_slots);
}

Expr NumberLike(const Expr& like, Scalar value) {
  const auto real = value.To<double>();
  OARLOCK_ENFORCE(!(kEveryIntegerType | kFourBitTypes).contains(like.dtype()) ||
                      real == std::trunc(real),
                  errors::InvalidArgument("%s is no %s; cast the tensor first",
                                          value, like.dtype()));
  Tensor number(like.dtype(), {});
  VisitDataType(like.dtype(),
                [&]<typename T>() { *number.data<T>() = value.To<T>(); });
  return Expr(std::move(number));
}

Expr ReshapeLike(const Expr& x, const Expr& like) {
  if (HaveOneShape(x, like)) return x;
  if (like.dims().is_known()) {
    return Apply("reshape2", x,
                 {{"shape", like.dims().ToVector()}, {"allow_zero", true}});
  }
  const Expr shape = Apply("shape64", {{"Input", like}});
  return Apply("reshape2", {{"X", x}, {"Shape", shape}},
               {{"allow_zero", true}});
}

Expr SumLike(const Expr& x, const Expr& like) {
  return HaveOneShape(x, like) ? x
                               : Apply("sum_like", {{"X", x}, {"Like", like}});
}

Expr operator-(const Expr& x) { return x * -1; }

#define DEFINE_ARITHMETIC(op, type)                                            \
  Expr operator op(const Expr& x, const Expr& y) { return Apply(type, x, y); } \
  Expr operator op(const Expr& x, Scalar y) { return x op NumberLike(x, y); }  \
  Expr operator op(Scalar x, const Expr& y) { return NumberLike(y, x) op y; }

DEFINE_ARITHMETIC(+, "elementwise_add")
DEFINE_ARITHMETIC(-, "elementwise_sub")
DEFINE_ARITHMETIC(*, "elementwise_mul")
DEFINE_ARITHMETIC(/, "elementwise_div")

}  // namespace oarlock
