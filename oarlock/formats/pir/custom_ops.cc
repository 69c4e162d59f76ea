#include "oarlock/formats/pir/custom_ops.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "oarlock/framework/registry/registry.h"

namespace oarlock::formats::pir {
namespace {

// Null unless `op` is the in-place form of a plugin's operator.
std::shared_ptr<const OpSchema> InPlaceSchema(const Operation& op) {
  if (op.dialect != Operation::kOther || !op.name.ends_with('_')) {
    return nullptr;
  }
  const std::string type = op.name.substr(0, op.name.size() - 1);
  if (!HasOp(type) || GetOp(type)->is_built_in) return nullptr;
  const auto schema = GetOp(type)->schema;
  const bool has_map = std::ranges::any_of(
      schema->outputs,
      [&](const SlotSchema& output) { return !output.updates.empty(); });
  return has_map ? schema : nullptr;
}

class InPlaceSpeller {
 public:
  void Rewrite(Region* region) {
    for (Operation& op : std::exchange(region->operations, {})) {
      for (Region& inner : op.regions) Rewrite(&inner);
      if (op.dialect == Operation::kBuiltin && op.name == "combine" &&
          op.results.size() == 1) {
        lists_[op.results[0].id] = op.operands;
      }
      std::vector<Operation> writes;
      if (const auto schema = InPlaceSchema(op)) {
        op.name.pop_back();
        for (size_t i = 0;
             i < std::min(op.results.size(), schema->outputs.size()); ++i) {
          const int input = schema->FindInput(schema->outputs[i].updates);
          if (input >= 0 && input < std::ssize(op.operands) &&
              op.operands[input] != 0) {
            Write(&op.results[i], op.operands[input], &writes);
          }
        }
      }
      region->operations.push_back(std::move(op));
      for (Operation& write : writes) {
        region->operations.push_back(std::move(write));
      }
    }
  }

 private:
  // The assignment takes over the result's id, which so becomes an alias of
  // `target`.
  void Write(Result* result, Id target, std::vector<Operation>* writes) {
    if (!result->is_list) {
      const Result assigned = *result;
      result->id = next_id_++;
      writes->push_back({Operation::kOperators,
                         "assign_out_",
                         {result->id, target},
                         {assigned}});
      return;
    }
    const std::vector<Id>& targets = lists_[target];
    if (targets.size() != result->types.size()) return;
    Operation split = {Operation::kBuiltin, "split", {result->id}};
    std::vector<Operation> each;
    for (size_t i = 0; i < targets.size(); ++i) {
      split.results.push_back({next_id_++, {result->types[i]}});
      Write(&split.results.back(), targets[i], &each);
    }
    writes->push_back(std::move(split));
    writes->insert(writes->end(), each.begin(), each.end());
  }

  // The items of each list.
  std::map<Id, std::vector<Id>> lists_;
  // Far from the ids in a file, which count from 0 in both directions.
  Id next_id_ = std::numeric_limits<Id>::min();
};

}  // namespace

void SpellOutInPlaceMaps(Region* main) { InPlaceSpeller().Rewrite(main); }

}  // namespace oarlock::formats::pir
