#ifndef OARLOCK_FRAMEWORK_IR_GRAPH_H_
#define OARLOCK_FRAMEWORK_IR_GRAPH_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "oarlock/framework/ir/node.h"
#include "oarlock/framework/program.h"

namespace oarlock {

struct Value {
  bool MayBeWeights() const {
    return kFloatTypes.contains(tensor.dtype()) && !stop_gradient;
  }

  // Unique in its graph.
  std::string name = {};
  // Its dtype, dims and number of LoD levels, and any contents known so far.
  Tensor tensor = {};
  // The index of the node or step that computes it, or -1.
  int producer = -1;
  // Whether its contents follow from constants, and are cheap to work out.
  bool is_foldable = false;
  std::optional<std::vector<SymbolicInt>> ints = {};
  bool stop_gradient = false;
};

// Makes unknown the sizes of inputs that a feed may differ from, so that
// nothing relies on them.
void ForgetResizableDims(Program* program);

// A checked program in which every value is assigned once and has a type. It
// grows an operator at a time, in time that does not depend on its size:
//
//   Graph graph;
//   graph.AddInput({"x", DataType::kFloat32, {-1, 8}});
//   graph.AddOp({"relu", {{"X", {"x"}}}, {{"Out", {"y"}}}});
//   graph.values()[graph.Find("y")].tensor.dims();  // [-1, 8]
//
// AddOp() checks the operator against its schema, and infers its results'
// dtypes and dims. A name that is assigned again makes a new value.
class Graph {
 public:
  Graph() = default;
  explicit Graph(const Program& program);

  // These leave the graph as it was when they throw.
  ValueId AddInput(const VarDesc& var);
  ValueId AddParameter(const VarDesc& var);
  const Node& AddOp(const OpDesc& op);
  void AddOutput(const std::string& name);

  // How many tensors the shape rule of `op` gives in output `slot`, or 0 if it
  // does not say. The outputs that `op` names do not matter.
  size_t CountResults(OpDesc op, const std::string& slot);

  // The value last assigned to `name`.
  ValueId Find(const std::string& name) const;
  // From now on Find() takes Value::name, which differs from the program's name
  // where that was assigned more than once.
  void UseOwnNames();
  void SetStopGradient(ValueId id, bool stops) {
    values_[id].stop_gradient = stops;
  }
  // `name` if no value has had it, or else a variation of it.
  std::string UnusedName(const std::string& name) const;

  const std::vector<Value>& values() const { return values_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }
  // The declaration of an input or a parameter, or the inferred one of a
  // result.
  VarDesc Describe(ValueId id) const;
  // With every variable declared, and every attribute filled in.
  Program ToProgram() const;

  // What shape rules may ask; see InferShapeContext.
  // The elements of a foldable value, computed on first use, or else null.
  const Tensor* Contents(ValueId id);
  // The elements of short integer tensors, one after another, as far as known.
  std::optional<std::vector<SymbolicInt>> Ints(std::span<const ValueId> ids);
  void SetInts(ValueId id, std::vector<SymbolicInt> ints);

  // Constant folding, for the importer and for the pass: computes the results
  // of `node` now, and returns true. It does not if an input is no constant,
  // the operator is random, the results have over `most_new` elements more than
  // the inputs, or the kernel throws, which is left for a run that reaches it.
  static constexpr int64_t kFewElements = 1 << 14;
  bool TryFold(const Node& node, int64_t most_new = kFewElements);

 private:
  ValueId Declare(const VarDesc& var);
  Node StartNode(const OpDesc& op) const;
  void AddInputs(const OpDesc& op, Node* node) const;
  std::vector<std::string> AddResults(const OpDesc& op, Node* node);
  void Infer(Node* node,
             std::map<std::string, size_t>* result_counts = nullptr);
  OpDesc Describe(const Node& node) const;
  void Evaluate(const Node& node);

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  // By the program's names. The names made up for values hold -1.
  absl::flat_hash_map<std::string, ValueId> latest_;
  absl::flat_hash_map<ValueId, VarDesc> declarations_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_IR_GRAPH_H_
