// What a Graph can tell shape rules about the contents of its values.

#include <set>
#include <utility>

#include "oarlock/framework/executor.h"
#include "oarlock/framework/ir/graph.h"

namespace oarlock {

const Tensor* Graph::Contents(ValueId id) {
  if (!values_[id].is_foldable) return nullptr;
  // A work list, since the chain of producers may be too long to recurse on.
  std::set<int> needed;
  std::vector<ValueId> pending = {id};
  while (!pending.empty()) {
    const Value& value = values_[pending.back()];
    pending.pop_back();
    if (!value.tensor.IsInitialized() && needed.insert(value.producer).second) {
      const auto inputs = nodes_[value.producer].Inputs();
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
  }
  for (const int node : needed) Evaluate(nodes_[node]);
  return &values_[id].tensor;
}

bool Graph::TryFold(const Node& node, int64_t most_new) {
  if (node.schema().is_random) return false;
  int64_t allowance = most_new;
  for (const ValueId id : node.Inputs()) {
    if (!values_[id].is_foldable) return false;
    allowance += values_[id].tensor.numel();
  }
  for (const ValueId id : node.Outputs()) {
    const int64_t count = values_[id].tensor.numel();
    if (count < 0 || count > allowance ||
        IsContainer(values_[id].tensor.dtype())) {
      return false;
    }
    allowance -= count;
  }
  try {
    for (const ValueId id : node.Inputs()) Contents(id);
    Evaluate(node);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    return false;
  }
  for (const ValueId id : node.Outputs()) values_[id].is_foldable = true;
  return true;
}

// Runs the real kernel, as a program of one operator.
void Graph::Evaluate(const Node& node) {
  Program program;
  program.main().ops.push_back(Describe(node));
  for (const ValueId id :
       std::set(node.Inputs().begin(), node.Inputs().end())) {
    program.main().vars.push_back(
        VarDesc::Constant(values_[id].name, values_[id].tensor));
  }
  for (const ValueId id : node.Outputs()) {
    program.outputs.push_back(values_[id].name);
  }
  std::vector<Tensor> results =
      Executor({.threads = 1, .optimize = false}).Run(program);
  for (size_t i = 0; i < results.size(); ++i) {
    values_[node.Outputs()[i]].tensor = std::move(results[i]);
  }
}

std::optional<std::vector<SymbolicInt>> Graph::Ints(
    std::span<const ValueId> ids) {
  constexpr int64_t kMostInts = 64;
  std::vector<SymbolicInt> ints;
  for (const ValueId id : ids) {
    const Value& value = values_[id];
    const int64_t count = value.tensor.numel();
    if (count < 0 || count > kMostInts ||
        !((kEveryIntegerType | kTypes<bool>)-kTypes<uint64_t>)
             .contains(value.tensor.dtype())) {
      return std::nullopt;
    }
    if (value.ints && std::ssize(*value.ints) == count) {
      ints.insert(ints.end(), value.ints->begin(), value.ints->end());
    } else if (const Tensor* contents = Contents(id)) {
      for (int64_t i = 0; i < count; ++i) {
        ints.emplace_back(contents->at(i).To<int64_t>());
      }
    } else {
      ints.resize(ints.size() + count);
    }
  }
  return ints;
}

void Graph::SetInts(ValueId id, std::vector<SymbolicInt> ints) {
  Value& value = values_[id];
  // Once all are numbers, any operator can be folded on top of them.
  std::vector<Scalar> numbers;
  for (const SymbolicInt& item : ints) {
    if (item.value() && Scalar(*item.value()).FitsIn(value.tensor.dtype())) {
      numbers.emplace_back(*item.value());
    }
  }
  if (numbers.size() == ints.size() && value.tensor.lod().empty() &&
      value.tensor.numel() == std::ssize(ints)) {
    value.tensor =
        Tensor::FromValues(value.tensor.dtype(), value.tensor.dims(), numbers);
    value.is_foldable = true;
  }
  value.ints = std::move(ints);
}

}  // namespace oarlock
