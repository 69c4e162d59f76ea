#ifndef OARLOCK_AUTODIFF_DIFFERENTIATION_H_
#define OARLOCK_AUTODIFF_DIFFERENTIATION_H_

// Runs one operator's grad maker, for a program or for the tape.

#include <span>
#include <string_view>

#include "oarlock/autodiff/expr_state.h"
#include "oarlock/autodiff/gradient.h"

namespace oarlock::internal {

// Whether a gradient can pass through a tensor in that slot.
bool CarriesGradient(const SlotSchema& slot, DataType dtype);

// Calls `visit(slot, position)` for each of the node's arguments.
template <typename Visitor>
void ForEachArgument(const Node& node, const Visitor& visit) {
  int slot = 0;
  for (const auto* slots : {&node.schema().inputs, &node.schema().outputs}) {
    for (const SlotSchema& schema : *slots) {
      for (int i = node.slot_starts[slot]; i < node.slot_starts[slot + 1];
           ++i) {
        visit(schema, i);
      }
      ++slot;
    }
  }
}

// Returns the sum. An empty Expr counts as zero.
Expr AddGradients(const Expr& a, const Expr& b);

class Differentiation {
 public:
  struct Argument {
    Expr value;
    // The caller sets it for outputs, and the maker for inputs. Empty is zero.
    Expr grad = {};
    // Whether the maker has yet to set, or to read, `grad`.
    bool is_due = false;
  };

  // `arguments` are in the node's order.
  static void Run(const Node& node, std::span<Argument> arguments);

 private:
  friend class ::oarlock::GradContext;

  Differentiation(const Node& node, std::span<Argument> arguments)
      : node_(node), arguments_(arguments) {}

  void Make();
  // Null if the slot has no such tensor.
  Argument* Input(std::string_view slot, size_t index) const;
  Argument* Output(std::string_view slot, size_t index) const;
  Argument* Among(std::span<const ValueId> values, size_t index) const;

  const Node& node_;
  std::span<Argument> arguments_;
};

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_DIFFERENTIATION_H_
