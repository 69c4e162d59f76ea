#include "oarlock/testing/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <random>

#include "absl/strings/str_cat.h"
#include "oarlock/autodiff/backward.h"
#include "oarlock/autodiff/differentiation.h"
#include "oarlock/autodiff/eager.h"
#include "oarlock/framework/executor.h"

namespace oarlock {
namespace {

using Numbers = std::vector<double>;

Numbers NumbersIn(const std::vector<Tensor>& tensors) {
  Numbers numbers;
  for (const Tensor& tensor : tensors) {
    for (int64_t i = 0; i < tensor.numel(); ++i) {
      numbers.push_back(tensor.at(i).To<double>());
    }
  }
  return numbers;
}

bool IsCheckable(const std::vector<Tensor>& tensors) {
  constexpr int64_t kMostElements = 20'000;
  constexpr double kLargest = 1e6;
  const auto suits = [](const Tensor& tensor) {
    return kWideFloatTypes.contains(tensor.dtype()) &&
           tensor.numel() <= kMostElements;
  };
  return !tensors.empty() && std::ranges::all_of(tensors, suits) &&
         std::ranges::all_of(NumbersIn(tensors),
                             [](double x) { return std::abs(x) <= kLargest; });
}

bool HasFloat32(const std::vector<Tensor>& tensors) {
  return std::ranges::count(tensors, DataType::kFloat32, &Tensor::dtype) > 0;
}

// Positive, so that the kinks of several results cannot cancel.
std::vector<Tensor> WeightsFor(const std::vector<Tensor>& results) {
  std::minstd_rand random(results.front().numel());
  std::vector<Tensor> weights;
  for (const Tensor& result : results) {
    Tensor& own = weights.emplace_back(DataType::kFloat64, result.dims());
    std::generate_n(own.data<double>(), own.numel(), [&] {
      return 0.5 + (static_cast<double>(random()) * 0x1p-31);
    });
  }
  return weights;
}

// A program as a function of some of its feeds.
struct CheckedFunction {
  CheckedFunction(const SingleOp& use, InputMode mode)
      : program(use.ToProgram(mode)), feeds(use.Feeds(mode)) {
    const auto schema = GetOp(use.type)->schema;
    for (size_t i = 0; i < feeds.size(); ++i) {
      const SlotSchema& slot =
          schema->inputs[schema->GetInput(use.inputs[i].first)];
      // A shape input is differentiated only if it has a type variable.
      if (internal::CarriesGradient(slot, feeds[i].dtype()) &&
          (slot.use != InputUse::kDecidesShape || !slot.type_var.empty())) {
        variables.push_back(i);
      }
    }
    const Program typed =
        InferTypes(use.ToProgram(InputMode::kFedWithUnknownDims));
    const std::vector<std::string> all = std::exchange(program.outputs, {});
    for (size_t i = 0; i < all.size(); ++i) {
      const SlotSchema& slot =
          schema->outputs[schema->GetOutput(use.output_slots[i])];
      const VarDesc& type = *typed.main().FindVar(all[i]);
      // Such an output is empty whatever the inputs are.
      const bool is_placeholder = type.dims == DDim{0};
      if (!internal::CarriesGradient(slot, type.dtype) || is_placeholder) {
        continue;
      }
      program.outputs.push_back(all[i]);
      results.push_back(i);
    }
  }

  std::vector<Tensor> Run(int threads = 1) const {
    std::vector<Tensor> outputs;
    Runner(Executor({.threads = threads}).Compile(program))
        .Run(feeds, &outputs);
    return outputs;
  }

  std::vector<Tensor> Variables() const {
    std::vector<Tensor> tensors;
    for (const size_t i : variables) tensors.push_back(feeds[i]);
    return tensors;
  }

  // The function that gives the gradients of the weighted sum of the outputs.
  CheckedFunction Derivative(const std::vector<Tensor>& weights) const {
    CheckedFunction next = *this;
    Block& block = next.program.main();
    const auto add = [&](const char* type, VariableNameMap inputs,
                         AttributeMap attrs = {}) {
      std::string name = absl::StrCat("check.", block.ops.size());
      block.ops.push_back(
          {type, std::move(inputs), {{"Out", {name}}}, std::move(attrs)});
      return name;
    };
    std::vector<std::string> terms;
    for (const std::string& output : std::exchange(next.program.outputs, {})) {
      const std::string wide =
          add("cast", {{"X", {output}}}, {{"out_dtype", DataType::kFloat64}});
      block.vars.push_back(
          VarDesc::Constant(wide + ".weights", weights[terms.size()]));
      const std::string weighted =
          add("elementwise_mul", {{"X", {wide}}, {"Y", {wide + ".weights"}}});
      terms.push_back(
          add("reduce_sum", {{"X", {weighted}}}, {{"reduce_all", true}}));
    }
    std::vector<std::string> names;
    for (const size_t i : variables) names.push_back(program.inputs[i]);
    const std::string loss = add("sum", {{"X", terms}});
    for (const ParamGrad& pair : AppendBackward(&next.program, loss, names)) {
      next.program.outputs.push_back(pair.grad);
    }
    return next;
  }

  Program program;
  std::vector<Tensor> feeds;
  // Indices into the operator's inputs, and into its outputs.
  std::vector<size_t> variables;
  std::vector<size_t> results;
};

// Estimates the slopes of the weighted sum of a function's outputs.
class FiniteDifferences {
 public:
  struct Slope {
    double value;
    // What rounding, curvature, a kink or a jump may account for.
    double doubt;
  };

  FiniteDifferences(const CheckedFunction& function,
                    const std::vector<Tensor>& weights)
      : runner_(Executor({.threads = 1, .optimize = false})
                    .Compile(function.program)),
        feeds_(function.feeds),
        weights_(NumbersIn(weights)) {
    runner_.Run(feeds_, &outputs_);
    centre_ = NumbersIn(outputs_);
    is_coarse_ = HasFloat32(outputs_) || HasFloat32(function.Variables());
  }

  // Nullopt at the edge of the function's domain.
  std::optional<Slope> At(size_t feed, int64_t element) {
    const double step =
        (is_coarse_ ? 0x1p-8 : 0x1p-20) *
        std::max(1.0, std::abs(feeds_[feed].at(element).To<double>()));
    rounding_ = 0;
    const double ahead = Rise(feed, element, step) / step;
    const double behind = Rise(feed, element, -step) / -step;
    const double wider =
        (Rise(feed, element, 2 * step) - Rise(feed, element, -2 * step)) /
        (4 * step);
    const double value = (ahead + behind) / 2;
    if (!std::isfinite(value + wider)) return std::nullopt;
    return Slope{value, std::abs(ahead - behind) +
                            (3 * std::abs(value - wider)) + (rounding_ / step)};
  }

 private:
  double Rise(size_t feed, int64_t element, double step) {
    std::vector<Tensor> moved = feeds_;
    Tensor& x = moved[feed] = feeds_[feed].CopyTo(CPUPlace());
    VisitDataType(x.dtype(), [&]<typename T>() {
      x.data<T>()[element] = Cast<T>(x.at(element).To<double>() + step);
    });
    try {
      runner_.Run(moved, &outputs_);
    } catch (const Error&) {
      return std::numeric_limits<double>::quiet_NaN();
    }
    const Numbers now = NumbersIn(outputs_);
    if (now.size() != centre_.size()) {
      return std::numeric_limits<double>::quiet_NaN();
    }
    double rise = 0;
    for (size_t i = 0; i < now.size(); ++i) {
      rise += weights_[i] * (now[i] - centre_[i]);
      if (now[i] != centre_[i]) {
        rounding_ += std::abs(now[i]) * (is_coarse_ ? 0x1p-23 : 0x1p-52);
      }
    }
    return rise;
  }

  Runner runner_;
  std::vector<Tensor> feeds_;
  Numbers weights_;
  std::vector<Tensor> outputs_;
  Numbers centre_;
  bool is_coarse_;
  double rounding_ = 0;
};

// In float64, if the operator takes that and still gives the shapes of
// `results`, which a range may not.
CheckedFunction Widest(const SingleOp& use,
                       const std::vector<Tensor>& results) {
  SingleOp wide = use;
  for (auto& [slot, tensor] : wide.inputs) {
    if (tensor.dtype() != DataType::kFloat32) continue;
    LoD lod = tensor.lod();
    tensor = Tensor::FromVector(tensor.dims(), NumbersIn({tensor}));
    tensor.set_lod(std::move(lod));
  }
  try {
    CheckedFunction function(wide, InputMode::kFed);
    const auto dims = [](const Tensor& tensor) { return tensor.dims(); };
    if (std::ranges::equal(function.Run(), results, {}, dims, dims)) {
      return function;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // It takes no float64.
  }
  return {use, InputMode::kFed};
}

bool HasSurrogateGradient(const SingleOp& use) {
  const auto schema = GetOp(use.type)->schema;
  if (schema->surrogate_only_if.empty()) return schema->has_surrogate_gradient;
  const AttrSchema& attr = schema->GetAttr(schema->surrogate_only_if);
  return schema->CheckAttrs(use.attrs).at(attr.name) == true;
}

class GradientChecker {
 public:
  explicit GradientChecker(const SingleOp& use)
      : use_(use), function_(use, InputMode::kFed) {}

  bool Run() {
    if (!IsCheckable(function_.Variables())) return false;
    std::vector<Tensor> results;
    try {
      results = function_.Run();
    } catch (const Error&) {
      return false;
    }
    // The mean of an empty batch is no number, but it has a gradient.
    const bool is_of_nothing = NumbersIn(function_.Variables()).empty();
    if (results.empty() ||
        (!is_of_nothing &&
         (!IsCheckable(results) ||
          NumbersIn(results) != NumbersIn(function_.Run())))) {
      return false;
    }
    const bool is_coarse =
        HasFloat32(results) || HasFloat32(function_.Variables());
    tolerance_ = is_coarse ? 1e-3 : 1e-6;
    weights_ = WeightsFor(results);
    const auto derivative = DerivativeOf(function_, weights_);
    if (!derivative) return false;
    std::vector<Tensor> grads;
    try {
      grads = derivative->Run();
    } catch (const Error& error) {
      // A kernel with nothing to compute has not looked at its indices.
      if (error.code() != ErrorCode::kOutOfRange ||
          !NumbersIn(results).empty()) {
        throw;
      }
      return false;
    }
    if (!HasSurrogateGradient(use_)) {
      CheckSlopes(Widest(use_, results), weights_, grads, "the gradient");
    }
    CheckSame(Eagerly(), grads, "in eager mode");
    if (const auto loose =
            DerivativeOf({use_, InputMode::kFedWithUnknownDims}, weights_)) {
      CheckSame(loose->Run(/*threads=*/3), grads, "with sizes unknown");
    }
    if (!is_coarse && IsCheckable(grads)) CheckSecondOrder(*derivative, grads);
    return true;
  }

 private:
  static std::optional<CheckedFunction> DerivativeOf(
      const CheckedFunction& function, const std::vector<Tensor>& weights) {
    try {
      return function.Derivative(weights);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnimplemented) throw;
      return std::nullopt;
    }
  }

  void CheckSecondOrder(const CheckedFunction& derivative,
                        const std::vector<Tensor>& grads) const {
    // A gradient that is constant leads back to no variable, but its sum with
    // the variable does.
    CheckedFunction both = derivative;
    std::vector<Tensor> results = grads;
    both.program.outputs.push_back(both.program.inputs[both.variables.front()]);
    results.push_back(both.feeds[both.variables.front()]);
    const std::vector<Tensor> weights = WeightsFor(results);
    if (const auto second = DerivativeOf(both, weights)) {
      CheckSlopes(both, weights, second->Run(), "the second derivative");
    }
  }

  void CheckSlopes(const CheckedFunction& function,
                   const std::vector<Tensor>& weights,
                   const std::vector<Tensor>& grads,
                   std::string_view what) const {
    constexpr int64_t kMostTried = 12;
    FiniteDifferences differences(function, weights);
    for (size_t i = 0; i < grads.size(); ++i) {
      const int64_t count = grads[i].numel();
      const int64_t tried = std::min(count, kMostTried);
      const double allowed = Allowed(grads[i]);
      for (int64_t turn = 0; turn < tried; ++turn) {
        const int64_t element =
            turn * (count - 1) / std::max<int64_t>(tried - 1, 1);
        const auto slope = differences.At(function.variables[i], element);
        const auto claimed = grads[i].at(element).To<double>();
        // At a kink, a gradient may even be NaN.
        constexpr double kKink = 0.1;
        OARLOCK_ENFORCE(
            !slope ||
                slope->doubt > kKink * std::max(1.0, std::abs(slope->value)) ||
                std::abs(claimed - slope->value) <= allowed + slope->doubt,
            errors::PreconditionNotMet(
                "%s of element %d of %s is %s, but finite differences give %s",
                what, element, SlotOf(i), claimed, slope->value));
      }
    }
  }

  void CheckSame(const std::vector<Tensor>& actual,
                 const std::vector<Tensor>& grads, std::string_view how) const {
    for (size_t i = 0; i < grads.size(); ++i) {
      const auto is_near = [allowed = Allowed(grads[i])](double a, double b) {
        return Scalar(a) == b || std::abs(a - b) <= allowed;
      };
      OARLOCK_ENFORCE(actual[i].dims() == grads[i].dims() &&
                          std::ranges::equal(NumbersIn({actual[i]}),
                                             NumbersIn({grads[i]}), is_near),
                      errors::PreconditionNotMet(
                          "the gradient of %s is %s, but %s it is %s",
                          SlotOf(i), grads[i], how, actual[i]));
    }
  }

  std::vector<Tensor> Eagerly() const {
    ExprInputs inputs;
    for (const auto& [slot, tensor] : use_.inputs) {
      inputs.emplace_back(slot, Expr(tensor));
    }
    std::vector<Expr> variables;
    for (const size_t i : function_.variables) {
      eager::SetStopGradient(variables.emplace_back(inputs[i].second), false);
    }
    const auto results =
        ApplyForResults(use_.type, inputs, use_.attrs,
                        {use_.output_slots.begin(), use_.output_slots.end()});
    Expr loss;
    for (size_t i = 0; i < weights_.size(); ++i) {
      const Expr wide =
          internal::CastTo(results[function_.results[i]], DataType::kFloat64);
      loss = internal::AddGradients(
          loss, Apply("reduce_sum", wide * Expr(weights_[i]),
                      {{"reduce_all", true}}));
    }
    const eager::NoGrad off_the_tape;
    std::vector<Tensor> grads;
    for (const Expr& grad : eager::Gradients(loss, variables)) {
      grads.push_back(eager::Value(grad));
    }
    return grads;
  }

  double Allowed(const Tensor& grad) const {
    double largest = 1;
    for (const double slope : NumbersIn({grad})) {
      if (std::isfinite(slope)) largest = std::max(largest, std::abs(slope));
    }
    return tolerance_ * largest;
  }

  const std::string& SlotOf(size_t variable) const {
    return use_.inputs[function_.variables[variable]].first;
  }

  const SingleOp& use_;
  CheckedFunction function_;
  std::vector<Tensor> weights_;
  double tolerance_ = 0;
};

}  // namespace

bool CheckGradients(const SingleOp& use) {
  return GetOp(use.type)->HasGradient() && GradientChecker(use).Run();
}

}  // namespace oarlock
