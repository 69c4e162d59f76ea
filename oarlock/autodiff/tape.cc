#include "oarlock/autodiff/tape.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "oarlock/autodiff/differentiation.h"
#include "oarlock/autodiff/eager.h"

namespace oarlock {
namespace {

using internal::ExprState;
using internal::TapeEntry;

thread_local bool is_thread_recording = true;

uint64_t Tick() {
  static std::atomic<uint64_t> clock = 0;
  return clock.fetch_add(1, std::memory_order_relaxed) + 1;
}

bool IsWanted(const SlotSchema& slot, const Expr& input) {
  return !ExprState::Of(input).stop_gradient &&
         internal::CarriesGradient(slot, input.dtype());
}

void CheckSuits(const Expr& x, const Expr& grad) {
  OARLOCK_ENFORCE(
      grad.dtype() == x.dtype() && grad.dims() == x.dims(),
      errors::InvalidArgument("the tensor is %s%s, but its gradient %s%s",
                              x.dtype(), x.dims(), grad.dtype(), grad.dims()));
}

// Goes back over the entries that a loss depends on, latest first.
class Rewind {
 public:
  // Gradients are freed after use, except those of leaves and of `kept`.
  Rewind(const Expr& loss, const Expr& seed,
         const std::vector<Expr>& kept = {}) {
    OARLOCK_ENFORCE(
        !eager::StopsGradient(loss),
        errors::InvalidArgument(
            "the loss depends on no tensor that has stop_gradient false"));
    for (const Expr& variable : kept) totals_[KeyOf(variable)].is_kept = true;
    Add(loss, seed ? seed : internal::FullLike(loss, 1));
    while (!pending_.empty()) {
      PassThrough(pending_.extract(std::prev(pending_.end())).mapped());
    }
  }

  const std::vector<Expr>& leaves() const { return leaves_; }
  Expr GradOf(const Expr& x) { return totals_[KeyOf(x)].grad; }

 private:
  struct Total {
    Expr grad;
    bool is_kept = false;
  };

  // Several Exprs may stand for one result.
  static const void* KeyOf(const Expr& x) {
    const ExprState& state = ExprState::Of(x);
    if (state.entry == nullptr) return &state;
    return &state.entry->results[state.index];
  }

  void Add(const Expr& x, const Expr& grad) {
    Expr& total = totals_[KeyOf(x)].grad;
    if (const auto& entry = ExprState::Of(x).entry) {
      pending_.emplace(entry->made_at, entry);
    } else if (!total) {
      leaves_.push_back(x);
    }
    total = internal::AddGradients(total, grad);
  }

  void PassThrough(const std::shared_ptr<TapeEntry>& entry) {
    const Node& node = *entry->node;
    const auto count = static_cast<int>(entry->inputs.size());
    std::vector<internal::Differentiation::Argument> arguments;
    internal::ForEachArgument(node, [&](const SlotSchema& slot, int i) {
      if (i < count) {
        const Expr& input = entry->inputs[node.arguments[i]];
        OARLOCK_ENFORCE_LT(
            ExprState::Of(input).assigned_at, entry->made_at,
            errors::PreconditionNotMet(
                "input %s of %s has been given a new value since that ran",
                slot.name, node.op->type));
        arguments.push_back({input, {}, IsWanted(slot, input)});
        return;
      }
      Total& total = totals_[&entry->results[i - count]];
      const Expr grad =
          total.is_kept ? total.grad : std::exchange(total.grad, {});
      arguments.push_back({internal::ResultOf(entry, i - count), grad,
                           static_cast<bool>(grad)});
    });
    const auto inputs = std::span(arguments).first(count);
    if (std::ranges::none_of(inputs,
                             &internal::Differentiation::Argument::is_due)) {
      return;
    }
    internal::Differentiation::Run(node, arguments);
    for (const auto& input : inputs) {
      if (input.grad) Add(input.value, input.grad);
    }
  }

  std::map<uint64_t, std::shared_ptr<TapeEntry>> pending_;
  absl::flat_hash_map<const void*, Total> totals_;
  std::vector<Expr> leaves_;
};

}  // namespace

namespace internal {

// This uses a work list, since recursion could overflow on a long tape.
TapeEntry::~TapeEntry() {
  while (!inputs.empty()) {
    const Expr input = std::move(inputs.back());
    inputs.pop_back();
    const auto& before = ExprState::Of(input).entry;
    if (ExprState::IsSoleOwner(input) && before.use_count() == 1) {
      std::ranges::move(std::exchange(before->inputs, {}),
                        std::back_inserter(inputs));
    }
  }
}

bool IsRecording() { return is_thread_recording; }
void SetRecording(bool is_recording) { is_thread_recording = is_recording; }

std::shared_ptr<TapeEntry> Record(const std::shared_ptr<const Node>& node,
                                  const ExprInputs& inputs,
                                  std::span<const Tensor> results) {
  if (node->op->gradient.stops) return nullptr;
  auto entry = std::make_shared<TapeEntry>();
  entry->inputs.reserve(inputs.size());
  for (const auto& [slot, input] : inputs) {
    if (input) entry->inputs.push_back(input);
  }
  bool is_wanted = false;
  node->ForEachInput([&](const SlotSchema& slot, ValueId id) {
    is_wanted |= IsWanted(slot, entry->inputs[id]);
  });
  if (!is_wanted) return nullptr;
  entry->node = node;
  entry->results.assign(results.begin(), results.end());
  entry->made_at = Tick();
  return entry;
}

Expr ResultOf(const std::shared_ptr<TapeEntry>& entry, int index) {
  Expr result(entry->results[index]);
  ForEachArgument(*entry->node, [&](const SlotSchema& slot, int i) {
    if (i - std::ssize(entry->inputs) != index ||
        !CarriesGradient(slot, result.dtype())) {
      return;
    }
    ExprState& state = ExprState::Of(result);
    state.index = index;
    state.entry = entry;
    state.stop_gradient = false;
  });
  return result;
}

}  // namespace internal

namespace eager {

Expr ToTensor(Tensor value, bool stop_gradient) {
  OARLOCK_ENFORCE(value.IsInitialized(),
                  errors::InvalidArgument("the tensor has no elements yet"));
  Expr x(std::move(value));
  SetStopGradient(x, stop_gradient);
  return x;
}

const Tensor& Value(const Expr& x) { return ExprState::Of(x).tensor; }

void SetValue(const Expr& x, Tensor value) {
  ExprState& state = ExprState::Of(x);
  OARLOCK_ENFORCE(
      state.entry == nullptr,
      errors::InvalidArgument(
          "a result that is on the tape cannot be given a new value"));
  OARLOCK_ENFORCE(value.IsInitialized() && value.dtype() == x.dtype() &&
                      value.dims() == x.dims(),
                  errors::InvalidArgument(
                      "a tensor of %s%s cannot be set to one of %s%s",
                      x.dtype(), x.dims(), value.dtype(), value.dims()));
  state.tensor = std::move(value);
  state.assigned_at = Tick();
}

bool StopsGradient(const Expr& x) { return ExprState::Of(x).stop_gradient; }

void SetStopGradient(const Expr& x, bool stop_gradient) {
  OARLOCK_ENFORCE(
      stop_gradient || kFloatTypes.contains(x.dtype()),
      errors::InvalidArgument("a tensor of %s has no gradient", x.dtype()));
  ExprState::Of(x).stop_gradient = stop_gradient;
}

void Backward(const Expr& loss, const Expr& seed) {
  if (seed) CheckSuits(loss, seed);
  const NoGrad off_the_tape;
  Rewind rewind(loss, seed);
  std::vector<Expr> totals;
  for (const Expr& leaf : rewind.leaves()) {
    // Each leaf gets a new Expr, since two may have received the same one.
    totals.emplace_back(
        Value(internal::AddGradients(Grad(leaf), rewind.GradOf(leaf))));
  }
  for (size_t i = 0; i < totals.size(); ++i) {
    ExprState::Of(rewind.leaves()[i]).grad = totals[i];
  }
}

Expr Grad(const Expr& x) { return ExprState::Of(x).grad; }

void SetGrad(const Expr& x, const Expr& grad) {
  if (grad) CheckSuits(x, grad);
  ExprState::Of(x).grad = grad ? Expr(Value(grad)) : Expr();
}

std::vector<Expr> Gradients(const Expr& loss,
                            const std::vector<Expr>& variables) {
  OARLOCK_ENFORCE(
      std::ranges::none_of(variables, StopsGradient),
      errors::InvalidArgument("a tensor with stop_gradient has no gradient"));
  Rewind rewind(loss, {}, variables);
  std::vector<Expr> grads;
  for (const Expr& variable : variables) {
    const Expr grad = rewind.GradOf(variable);
    grads.push_back(grad ? grad : internal::FullLike(variable, 0));
  }
  return grads;
}

NoGrad::NoGrad() : was_recording_(std::exchange(is_thread_recording, false)) {}
NoGrad::~NoGrad() { is_thread_recording = was_recording_; }

}  // namespace eager

}  // namespace oarlock
