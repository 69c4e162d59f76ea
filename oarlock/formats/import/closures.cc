#include "oarlock/formats/import/closures.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace oarlock::formats {

namespace {

void AddFreeNames(const Program& body, std::set<std::string>* free) {
  absl::flat_hash_set<std::string> own(body.inputs.begin(), body.inputs.end());
  const auto read = [&](const Names& names) {
    for (const std::string& name : names) {
      if (!own.contains(name)) free->insert(name);
    }
  };
  for (const OpDesc& op : body.main().ops) {
    for (const auto& [slot, names] : op.inputs) read(names);
    for (const auto& [slot, names] : op.outputs) {
      own.insert(names.begin(), names.end());
    }
  }
  read(body.outputs);
}

std::shared_ptr<const Program> Closed(Program body, const Names& passed) {
  body.inputs.insert(body.inputs.end(), passed.begin(), passed.end());
  return std::make_shared<Program>(std::move(body));
}

}  // namespace

OpDesc IfOp(const std::string& condition, Program then_body, Program else_body,
            Names results) {
  std::set<std::string> free;
  AddFreeNames(then_body, &free);
  AddFreeNames(else_body, &free);
  const Names passed(free.begin(), free.end());
  return {.type = "if",
          .inputs = {{"Cond", {condition}}, {"X", passed}},
          .outputs = {{"Out", std::move(results)}},
          .bodies = {{"then", Closed(std::move(then_body), passed)},
                     {"else", Closed(std::move(else_body), passed)}}};
}

OpDesc WhileOp(const std::string& condition, Names state, Program body,
               Names results, Names stacked) {
  std::set<std::string> free;
  AddFreeNames(body, &free);
  const Names passed(free.begin(), free.end());
  return {
      .type = "while",
      .inputs = {{"Cond", {condition}},
                 {"X", std::move(state)},
                 {"Shared", passed}},
      .outputs = {{"Out", std::move(results)}, {"Stacked", std::move(stacked)}},
      .bodies = {{"body", Closed(std::move(body), passed)}}};
}

void RemoveUnused(Program* program) {
  absl::flat_hash_set<std::string> used(program->outputs.begin(),
                                        program->outputs.end());
  const auto is_used = [&](const std::string& name) {
    return used.contains(name);
  };
  Block& block = program->main();
  for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
    if (std::ranges::none_of(op->outputs, [&](const auto& slot) {
          return std::ranges::any_of(slot.second, is_used);
        })) {
      op->type.clear();
      continue;
    }
    for (const auto& [slot, names] : op->inputs) {
      used.insert(names.begin(), names.end());
    }
  }
  std::erase_if(block.ops, [](const OpDesc& op) { return op.type.empty(); });
  std::erase_if(block.vars, [&](const VarDesc& var) {
    return var.persistable && !var.feed_dims && !is_used(var.name);
  });
}

}  // namespace oarlock::formats
