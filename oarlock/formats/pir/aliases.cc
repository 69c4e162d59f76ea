#include "oarlock/formats/pir/aliases.h"

#include <algorithm>

namespace oarlock::formats::pir {

namespace {

bool Detaches(const Operation& op) {
  return (op.name == "share_data_" || op.name == "share_data") &&
         !op.operands.empty() && !op.results.empty();
}

std::optional<Id> PassedThrough(const Operation& op, size_t result);

// The earliest value, in `region` or around it, whose memory it yields.
std::optional<Id> YieldedMemory(const Region& region, size_t index) {
  const std::vector<Operation>& ops = region.operations;
  if (ops.empty() || ops.back().name != "yield" ||
      index >= ops.back().operands.size()) {
    return std::nullopt;
  }
  Id id = ops.back().operands[index];
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    const auto result = std::ranges::find(op->results, id, &Result::id);
    if (result == op->results.end()) continue;
    const size_t position = result - op->results.begin();
    std::optional<Id> earlier = PassedThrough(*op, position);
    if (!earlier && position == 0) earlier = Overwritten(*op);
    if (!earlier) break;
    id = *earlier;
  }
  return id;
}

// The value that a loop or a branch gives back as a result, having at most
// written to it in place.
std::optional<Id> PassedThrough(const Operation& op, size_t result) {
  if (op.name == "if" && op.regions.size() == 2) {
    const std::optional<Id> id = YieldedMemory(op.regions[0], result);
    return id == YieldedMemory(op.regions[1], result) ? id : std::nullopt;
  }
  // A loop takes and yields its condition first.
  if (op.name == "while" && op.regions.size() == 1 &&
      result < op.regions[0].arguments.size() &&
      result + 1 < op.operands.size() &&
      YieldedMemory(op.regions[0], result + 1) ==
          op.regions[0].arguments[result].id) {
    return op.operands[result + 1];
  }
  return std::nullopt;
}

}  // namespace

std::optional<Id> Overwritten(const Operation& op) {
  // These overwrite only their statistics.
  if (op.name.starts_with("fake_") || op.name.ends_with("quantize_linear_") ||
      op.name == "moving_average_abs_max_scale_") {
    return std::nullopt;
  }
  if (!op.name.ends_with('_') || op.name.ends_with("batch_norm_") ||
      op.name == "rnn_" || Detaches(op) || op.operands.empty() ||
      op.results.empty()) {
    return std::nullopt;
  }
  return op.name == "assign_out_" ? op.operands.back() : op.operands.front();
}

bool OnlyReshapes(const Operation& op) {
  return op.name == "reshape_" || op.name == "flatten_" ||
         op.name == "squeeze_" || op.name == "unsqueeze_";
}

Id Aliases::Original(Id id) const {
  const auto original = originals_.find(id);
  return original == originals_.end() ? id : original->second;
}

Id Aliases::Owner(Id id) const {
  const auto owner = owners_.find(Original(id));
  return owner == owners_.end() ? Original(id) : owner->second;
}

std::vector<Id> Aliases::Sharers(Id id) const {
  std::vector<Id> sharers = {Owner(id)};
  if (const auto others = detached_.find(Owner(id));
      others != detached_.end()) {
    sharers.insert(sharers.end(), others->second.begin(), others->second.end());
  }
  return sharers;
}

void Aliases::Add(const Region& region) {
  for (const Operation& op : region.operations) {
    if (Detaches(op)) {
      const Id owner = Owner(op.operands.front());
      owners_.emplace(op.results.front().id, owner);
      detached_[owner].push_back(op.results.front().id);
    } else if (const std::optional<Id> id = Overwritten(op)) {
      originals_.emplace(op.results.front().id, Original(*id));
    }
    for (size_t i = 0; i < op.results.size() && !detached_.empty(); ++i) {
      const std::optional<Id> id = PassedThrough(op, i);
      if (!id || !detached_.contains(Owner(*id))) continue;
      const Id original = Original(*id);
      originals_.emplace(op.results[i].id, original);
      if (op.name == "while") {
        originals_.emplace(op.regions[0].arguments[i].id, original);
      }
    }
    for (const Region& inner : op.regions) Add(inner);
  }
}

}  // namespace oarlock::formats::pir
