#include "oarlock/formats/pir/aliases.h"

namespace oarlock::formats::pir {

namespace {

bool Detaches(const Operation& op) {
  return (op.name == "share_data_" || op.name == "share_data") &&
         !op.operands.empty() && !op.results.empty();
}

}  // namespace

std::optional<Id> Overwritten(const Operation& op) {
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
    for (const Region& inner : op.regions) Add(inner);
  }
}

}  // namespace oarlock::formats::pir
