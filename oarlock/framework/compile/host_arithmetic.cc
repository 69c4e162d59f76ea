#include "oarlock/framework/compile/host_arithmetic.h"

#include <algorithm>

namespace oarlock {
namespace {

constexpr int64_t kMostElements = 64;

// Whether its first result is a few numbers, and the same in every run.
bool IsSmall(const Graph& graph, const Node& node) {
  if (node.schema().is_random || node.Outputs().empty()) return false;
  const DDim& dims = graph.values()[node.Outputs().front()].tensor.dims();
  return dims.is_known() && dims.numel() <= kMostElements;
}

// By value.
std::vector<bool> FindNeededOnHost(const Graph& graph) {
  std::vector<bool> is_needed(graph.values().size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend();
       ++node) {
    const bool leads_there =
        IsSmall(graph, *node) &&
        std::ranges::any_of(node->Outputs(),
                            [&](ValueId id) { return is_needed[id]; });
    node->ForEachInput([&](const SlotSchema& slot, ValueId id) {
      if (slot.use == InputUse::kShapeOnly) return;
      if (slot.use != InputUse::kData || leads_there) is_needed[id] = true;
    });
  }
  return is_needed;
}

}  // namespace

std::vector<bool> FindHostArithmetic(const Graph& graph, Place place) {
  std::vector<bool> stays(graph.nodes().size());
  if (place.is_cpu()) return stays;
  const std::vector<bool> is_needed = FindNeededOnHost(graph);
  std::vector<bool> is_from_shapes(stays.size());
  for (size_t i = 0; i < stays.size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (!IsSmall(graph, node)) continue;
    bool has_all = true;
    bool reads_shapes = false;
    bool reads_others = false;
    node.ForEachInput([&](const SlotSchema& slot, ValueId id) {
      const Value& input = graph.values()[id];
      if (slot.use == InputUse::kShapeOnly) {
        // A fill reads a shape too, but has a kernel there.
        reads_shapes |= node.op->KernelTypes(place.device()).empty();
      } else if (slot.use == InputUse::kData && input.producer < 0) {
        reads_others |= !input.is_foldable;
      } else if (slot.use == InputUse::kData) {
        has_all &= stays[input.producer];
        (is_from_shapes[input.producer] ? reads_shapes : reads_others) = true;
      }
    });
    is_from_shapes[i] = reads_shapes && !reads_others;
    stays[i] = is_from_shapes[i] ||
               (has_all && std::ranges::any_of(node.Outputs(), [&](ValueId id) {
                  return is_needed[id];
                }));
  }
  return stays;
}

}  // namespace oarlock
