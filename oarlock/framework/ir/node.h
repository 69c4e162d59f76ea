// One use of an operator, with its names resolved.

#ifndef OARLOCK_FRAMEWORK_IR_NODE_H_
#define OARLOCK_FRAMEWORK_IR_NODE_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "oarlock/framework/registry/registry.h"
#include "oarlock/platform/error_context.h"

namespace oarlock {

class Graph;

// An index into the values of a graph or a plan. Each is assigned once.
using ValueId = int;

struct Node {
  const OpSchema& schema() const { return *op->schema; }

  // By the index of the slot in the schema.
  std::span<const ValueId> Input(int slot) const {
    return Slots(slot, slot + 1);
  }
  std::span<const ValueId> Output(int slot) const {
    return Input(input_slots() + slot);
  }
  std::span<const ValueId> Inputs() const { return Slots(0, input_slots()); }
  std::span<const ValueId> Outputs() const {
    return std::span(arguments).subspan(slot_starts[input_slots()]);
  }

  // Calls `visit(slot, value)` for each input.
  template <typename Visitor>
  void ForEachInput(const Visitor& visit) const {
    for (int slot = 0; slot < input_slots(); ++slot) {
      for (const ValueId value : Input(slot)) {
        visit(schema().inputs[slot], value);
      }
    }
  }

  // Closes the next slot, which holds the arguments added since the last.
  void EndSlot() { slot_starts.push_back(static_cast<int>(arguments.size())); }

  // "origin: type", with which every error about it begins.
  std::string Where() const { return origin + ": " + op->type; }

  std::shared_ptr<const OpInfo> op = {};
  std::string origin = {};
  AttributeMap attrs = {};
  BodyMap bodies = {};
  std::string note = {};
  // What the first type variable stands for, and how it came to.
  DataType dtype = DataType::kUndefined;
  std::string dtype_reason = {};
  // The values of all input slots, then of all output slots.
  std::vector<ValueId> arguments = {};
  std::vector<int> slot_starts = {0};

 private:
  int input_slots() const { return static_cast<int>(schema().inputs.size()); }
  std::span<const ValueId> Slots(int first, int last) const {
    return std::span(arguments).subspan(slot_starts[first],
                                        slot_starts[last] - slot_starts[first]);
  }
};

// A node bound to tensors: what the contexts of op_context.h look into.
struct OpCall {
  // `tensor_of(value)` gives the Tensor* of each argument.
  template <typename Lookup>
  OpCall(const Node& called, Place on, const Lookup& tensor_of)
      : node(&called), place(on) {
    tensors.reserve(called.arguments.size());
    for (const ValueId id : called.arguments) tensors.push_back(tensor_of(id));
  }

  // `values` is a part of the node's arguments.
  std::span<Tensor* const> TensorsOf(std::span<const ValueId> values) const {
    return std::span(tensors).subspan(values.data() - node->arguments.data(),
                                      values.size());
  }
  std::span<Tensor* const> Outputs() const {
    return TensorsOf(node->Outputs());
  }

  const Node* node;
  std::vector<Tensor*> tensors;
  Place place;
  // Only during static inference.
  Graph* graph = nullptr;
  // Only while a shape rule is asked how many results its lists have.
  std::map<std::string, size_t>* result_counts = nullptr;
  // Only once kernels exist, and once they run.
  const DeviceContext* device = nullptr;
  Tensor* workspace = nullptr;
  // What the kernel keeps in this runner from one run to the next.
  mutable std::shared_ptr<void> state = {};
  // Only while kernels are constructed, as in ExecutorOptions.
  bool optimize = false;
  bool allow_tf32 = false;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_IR_NODE_H_
