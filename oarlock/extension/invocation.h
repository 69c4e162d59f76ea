// The library's side of one call of an author's function.

#ifndef OARLOCK_EXTENSION_INVOCATION_H_
#define OARLOCK_EXTENSION_INVOCATION_H_

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "oarlock/extension/checks.h"
#include "oarlock/extension/paddle_op.h"
#include "oarlock/framework/compile/bodies.h"
#include "oarlock/framework/ir/node.h"

namespace oarlock::extension::detail {

// The tensors in a slot, by its index.
inline std::span<oarlock::Tensor* const> InputsAt(const OpContext& ctx,
                                                  int slot) {
  const OpCall& call = internal::Bodies::CallOf(ctx);
  return call.TensorsOf(call.node->Input(slot));
}
inline std::span<oarlock::Tensor* const> OutputsAt(const OpContext& ctx,
                                                   int slot) {
  const OpCall& call = internal::Bodies::CallOf(ctx);
  return call.TensorsOf(call.node->Output(slot));
}

template <typename Item>
class Invocation final : public Arguments<Item> {
 public:
  using Items = std::vector<Item>;

  // `role` names the function in errors. `item_of(slot, tensor)` converts an
  // input.
  template <typename Convert>
  Invocation(const PaddleOp& op, const OpContext& ctx, const char* role,
             const Convert& item_of)
      : op_(op),
        ctx_(ctx),
        role_(role),
        inputs_(op.inputs.size()),
        outputs_(op.outputs.size()) {
    for (int slot = 0; slot < std::ssize(inputs_); ++slot) {
      for (const oarlock::Tensor* input : InputsAt(ctx, slot)) {
        inputs_[slot].push_back(item_of(slot, *input));
      }
    }
  }

  // Calls `function`, and deals its results to the output slots. A slot gets
  // fewer than it needs if they run out. Returns how many are left over.
  size_t Run(Function<Item> function) {
    Items results = function == nullptr ? Items() : function(*this);
    // A function may leave out the outputs that it updates in place, or not.
    size_t all = 0;
    size_t fresh = 0;
    int fresh_lists = 0;
    for (int slot = 0; slot < std::ssize(outputs_); ++slot) {
      all += CountOf(slot);
      if (op_.outputs[slot].updates >= 0) continue;
      fresh += CountOf(slot);
      fresh_lists += op_.outputs[slot].is_list ? 1 : 0;
    }
    const bool has_all = results.size() >= all && results.size() > fresh;
    size_t next = 0;
    for (int slot = 0; slot < std::ssize(outputs_); ++slot) {
      const PaddleOp::Slot& output = op_.outputs[slot];
      size_t count = CountOf(slot);
      if (output.updates >= 0) {
        outputs_[slot] = inputs_[output.updates];
        if (!has_all) continue;
      } else if (output.is_list && fresh_lists == 1) {
        // The only list takes what the other slots leave.
        const size_t others = (has_all ? all : fresh) - count;
        count = results.size() - std::min(others, results.size());
      }
      count = std::min(count, results.size() - next);
      if (count > 0) {
        outputs_[slot].assign(results.begin() + next,
                              results.begin() + next + count);
      }
      next += count;
    }
    return results.size() - next;
  }

  const Items& input(int slot) const { return inputs_[slot]; }
  const Items& output(int slot) const { return outputs_[slot]; }

 private:
  size_t CountOf(int slot) const {
    const PaddleOp::Slot& output = op_.outputs[slot];
    if (!output.is_list) return 1;
    return output.updates >= 0 ? inputs_[output.updates].size()
                               : OutputsAt(ctx_, slot).size();
  }

  void CheckDeclared(size_t taken, size_t declared, const char* kind) const {
    OARLOCK_ENFORCE_LT(taken, declared,
                       errors::InvalidArgument(
                           "its %s takes more %s than the %d that are declared",
                           role_, kind, declared));
  }

  bool HasMoreInputs() const override { return inputs_taken_ < inputs_.size(); }

  Items& NextInput(bool is_list, bool is_optional) override {
    CheckDeclared(inputs_taken_, inputs_.size(), "inputs");
    const PaddleOp::Slot& slot = op_.inputs[inputs_taken_];
    Items& items = inputs_[inputs_taken_++];
    OARLOCK_ENFORCE(
        is_list || items.size() <= 1,
        errors::InvalidArgument(
            "input %s is a list, but its %s takes no std::vector for it",
            slot.name, role_));
    // A shape or dtype function may take an empty value instead.
    OARLOCK_ENFORCE(
        (is_list || is_optional || !items.empty() ||
         !std::is_same_v<Item, Tensor>),
        errors::InvalidArgument(
            "input %s is left out, but its %s takes no paddle::optional for it",
            slot.name, role_));
    return items;
  }

  Attribute NextAttr(const Attribute& model) override {
    // In Paddle, a shape function cannot take a list of int64, so it omits
    // that.
    while (std::is_same_v<Item, Shape> && attrs_taken_ + 1 < op_.attrs.size() &&
           op_.attrs[attrs_taken_].model.TypeName() == "int64[]" &&
           model.TypeName() != "int64[]") {
      ++attrs_taken_;
    }
    CheckDeclared(attrs_taken_, op_.attrs.size(), "attributes");
    const std::string& name = op_.attrs[attrs_taken_++].name;
    return Within("attribute '" + name + "'",
                  [&] { return ctx_.GetAttr(name).ConvertedLike(model); });
  }

  Items& NextOutput() override {
    CheckDeclared(outputs_taken_, outputs_.size(), "outputs");
    const int slot = static_cast<int>(outputs_taken_++);
    const int updated = op_.outputs[slot].updates;
    if (updated >= 0) outputs_[slot] = inputs_[updated];
    outputs_[slot].resize(CountOf(slot));
    if constexpr (std::is_same_v<Item, Tensor>) {
      if (updated < 0) DescribeOutputs(slot);
    }
    return outputs_[slot];
  }

  // A kernel that fills an output may count on its shape being set.
  void DescribeOutputs(int slot) {
    const std::vector<oarlock::DDim> dims = op_.OutputDims(ctx_)[slot];
    for (size_t i = 0; i < std::min(dims.size(), outputs_[slot].size()); ++i) {
      if (dims[i].is_known()) outputs_[slot][i].reshape(dims[i].ToVector());
    }
  }

  const PaddleOp& op_;
  const OpContext& ctx_;
  const char* role_;
  std::vector<Items> inputs_;
  std::vector<Items> outputs_;
  size_t inputs_taken_ = 0;
  size_t attrs_taken_ = 0;
  size_t outputs_taken_ = 0;
};

}  // namespace oarlock::extension::detail

#endif  // OARLOCK_EXTENSION_INVOCATION_H_
