#include "oarlock/formats/onnx/node_order.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace oarlock::formats::onnx {

std::vector<const wire::Node*> InDependencyOrder(
    const std::vector<wire::Node>& nodes) {
  absl::flat_hash_map<std::string, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) producers.emplace(name, i);
  }
  producers.erase("");
  std::vector<const wire::Node*> ordered;
  std::vector<bool> is_seen(nodes.size());
  // Each node that waits, and how many of its inputs have been looked at.
  std::vector<std::pair<size_t, size_t>> waiting;
  const auto visit = [&](size_t index) {
    if (!is_seen[index]) waiting.emplace_back(index, 0);
    is_seen[index] = true;
  };
  for (size_t first = 0; first < nodes.size(); ++first) {
    for (visit(first); !waiting.empty();) {
      const wire::Node& node = nodes[waiting.back().first];
      const size_t input = waiting.back().second++;
      if (input == node.inputs.size()) {
        ordered.push_back(&node);
        waiting.pop_back();
      } else if (const auto producer = producers.find(node.inputs[input]);
                 producer != producers.end()) {
        visit(producer->second);
      }
    }
  }
  return ordered;
}

}  // namespace oarlock::formats::onnx
