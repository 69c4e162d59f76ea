#include "oarlock/passes/rewriter.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "oarlock/framework/compile/bodies.h"

namespace oarlock {
namespace {

template <typename Visitor>
void ForEachName(const VariableNameMap& slots, const Visitor& visit) {
  for (const auto& [slot, names] : slots) std::ranges::for_each(names, visit);
}

class AddsReplacedOp : public std::exception {};

bool IsRemoved(const OpDesc& op) { return op.type.empty(); }

}  // namespace

Rewriter::Rewriter(Program* program) : program_(program) {
  vars_.reserve(program->main().vars.size());
  for (VarDesc& var : program->main().vars) vars_[var.name].desc = &var;
  for (OpDesc& op : program->main().ops) Link(&op);
  for (const std::string& name : program->outputs) ++vars_.at(name).reads;
}

bool Rewriter::Run(absl::FunctionRef<void(OpDesc&)> visit) {
  return Rewrite([&] {
    for (OpDesc& op : program_->main().ops) {
      if (IsRemoved(op)) continue;
      for (auto& [slot, names] : op.inputs) Rename(&names);
      visit(op);
    }
    Rename(&program_->outputs);
  });
}

bool Rewriter::RunBackward(absl::FunctionRef<void(OpDesc&)> visit) {
  return Rewrite([&] {
    std::vector<OpDesc>& ops = program_->main().ops;
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      if (!IsRemoved(*op)) visit(*op);
    }
  });
}

bool Rewriter::Rewrite(absl::FunctionRef<void()> edit) {
  // A copy keeps old weights alive, so it is made only when it may be needed.
  Program original = HasReplacements() ? *program_ : Program();
  try {
    edit();
  } catch (const AddsReplacedOp&) {
    *program_ = std::move(original);
    return false;
  }
  return Finish();
}

void Rewriter::CheckIsNotReplaced(std::string_view type) const {
  if (Info(type).is_replaced) throw AddsReplacedOp();
}

const OpInfo& Rewriter::Info(std::string_view type) const {
  std::shared_ptr<const OpInfo>& info = infos_[std::string(type)];
  if (info == nullptr) info = GetOp(type);
  return *info;
}

bool Rewriter::Is(const OpDesc& op, OpTypes types) const {
  return std::ranges::count(types, op.type) > 0 && !Info(op.type).is_replaced;
}

const OpDesc* Rewriter::Producer(const std::string& name, OpTypes types) const {
  const OpDesc* op = Producer(name);
  return op != nullptr && Is(*op, types) ? op : nullptr;
}

const OpDesc* Rewriter::FusibleProducer(const std::string& name,
                                        OpTypes types) const {
  const OpDesc* op = Producer(name, types);
  return op != nullptr && Reads(name) == 1 && GivesOnly(*op, name) ? op
                                                                   : nullptr;
}

bool Rewriter::GivesOnly(const OpDesc& op, const std::string& name) const {
  bool is_only = true;
  ForEachName(op.outputs, [&](const std::string& result) {
    is_only &= result == name || Reads(result) == 0;
  });
  return is_only;
}

const Tensor* Rewriter::Floats(const std::string& name) const {
  const Tensor& value = Var(name).value;
  return value.IsInitialized() && value.dtype() == DataType::kFloat32 ? &value
                                                                      : nullptr;
}

std::string Rewriter::Declare(VarDesc var) {
  while (vars_.contains(var.name)) var.name += '\'';
  VarDesc& added = new_vars_.emplace_back(std::move(var));
  vars_[added.name].desc = &added;
  return added.name;
}

std::string Rewriter::AddConstant(const std::string& hint, Tensor value) {
  return Declare(VarDesc::Constant(hint, std::move(value)));
}

const OpDesc& Rewriter::Insert(const OpDesc& next, OpDesc op) {
  CheckIsNotReplaced(op.type);
  op.attrs = Info(op.type).schema->CheckAttrs(op.attrs);
  op.origin = next.origin;
  OpDesc& added = new_ops_[&next].emplace_back(std::move(op));
  Link(&added);
  return added;
}

std::string Rewriter::AddBefore(const OpDesc& next, OpDesc op,
                                const VarDesc& like) {
  op.outputs["Out"] = {
      Declare({like.name, like.dtype, like.dims, like.lod_level})};
  return Out(Insert(next, std::move(op)));
}

const OpDesc& Rewriter::AddRetypedBefore(const OpDesc& next, OpDesc op,
                                         DataTypeSet from, DataType to) {
  for (auto& [slot, names] : op.outputs) {
    for (std::string& name : names) {
      const VarDesc& like = Var(name);
      name = Declare({name, from.contains(like.dtype) ? to : like.dtype,
                      like.dims, like.lod_level});
    }
  }
  return Insert(next, std::move(op));
}

void Rewriter::Replace(OpDesc* op, OpDesc with) {
  if (with.type != op->type) CheckIsNotReplaced(with.type);
  with.attrs = Info(with.type).schema->CheckAttrs(with.attrs);
  if (with.origin.empty()) with.origin = op->origin;
  if (with.note.empty()) with.note = op->note;
  const OpDesc old = std::exchange(*op, std::move(with));
  ForEachName(old.outputs, [&](const std::string& name) {
    vars_.at(name).producer = nullptr;
  });
  Link(op);
  Unlink(old.inputs);
  has_changed_ = true;
}

void Rewriter::Forward(const std::string& name, const std::string& twin) {
  Variable& var = vars_.at(name);
  var.twin = twin;
  vars_.at(twin).reads += std::exchange(var.reads, 0);
  has_forwarded_ = has_changed_ = true;
}

void Rewriter::MakeConstant(const std::string& name, Tensor value) {
  Variable& var = vars_.at(name);
  *var.desc = VarDesc::Constant(name, std::move(value));
  var.producer = nullptr;
  has_changed_ = true;
}

// An operator with no results, or one that a user has marked as random, may be
// there for its side effects.
bool Rewriter::IsDead(const OpDesc& op) const {
  bool is_read = false;
  ForEachName(op.outputs, [&](const std::string& name) {
    is_read |= Reads(name) > 0 && Producer(name) == &op;
  });
  if (is_read || op.outputs.empty()) return false;
  std::set<std::string> types = {op.type};
  for (const auto& [name, body] : op.bodies) types.merge(OpTypesOf(*body));
  return !Info(op.type).schema->is_random ||
         std::ranges::all_of(types, [&](const std::string& type) {
           return Info(type).is_built_in;
         });
}

void Rewriter::RemoveIfDead(OpDesc* op) {
  if (!IsDead(*op)) return;
  const OpDesc old = std::exchange(*op, {});
  Unlink(old.inputs);
  has_changed_ = true;
}

void Rewriter::Link(OpDesc* op) {
  ForEachName(op->inputs,
              [&](const std::string& name) { ++vars_.at(name).reads; });
  ForEachName(op->outputs,
              [&](const std::string& name) { vars_.at(name).producer = op; });
}

// It uses a work list, since the chain that dies may be too long to recurse on.
void Rewriter::Unlink(const VariableNameMap& inputs) {
  std::vector<std::string> pending;
  const auto add = [&](const std::string& name) { pending.push_back(name); };
  ForEachName(inputs, add);
  while (!pending.empty()) {
    Variable* var = &vars_.at(pending.back());
    pending.pop_back();
    if (!var->twin.empty()) var = &vars_.at(var->twin);
    if (--var->reads > 0) continue;
    // Weights that have been folded into new ones can go at once.
    if (var->desc->value.IsInitialized()) *var->desc = {var->desc->name};
    OpDesc* producer = var->producer;
    if (producer == nullptr || IsRemoved(*producer) || !IsDead(*producer)) {
      continue;
    }
    ForEachName(std::exchange(*producer, {}).inputs, add);
  }
}

void Rewriter::Rename(std::vector<std::string>* names) const {
  if (!has_forwarded_) return;
  for (std::string& name : *names) {
    if (const std::string& twin = Find(name).twin; !twin.empty()) name = twin;
  }
}

bool Rewriter::Finish() {
  if (!has_changed_) return false;
  Block& block = program_->main();
  for (const std::string& name : program_->inputs) ++vars_.at(name).reads;
  const auto is_needed = [&](const VarDesc& desc) {
    const Variable& var = Find(desc.name);
    return var.reads > 0 ||
           (var.producer != nullptr && !IsRemoved(*var.producer)) ||
           (desc.persistable && !desc.value.IsInitialized());
  };
  std::ranges::move(new_vars_, std::back_inserter(block.vars));
  std::erase_if(block.vars, std::not_fn(is_needed));

  std::vector<OpDesc> ops;
  ops.reserve(block.ops.size());
  for (OpDesc& op : block.ops) {
    if (const auto added = new_ops_.find(&op); added != new_ops_.end()) {
      added->second.remove_if(IsRemoved);
      std::ranges::move(added->second, std::back_inserter(ops));
    }
    if (!IsRemoved(op)) ops.push_back(std::move(op));
  }
  block.ops = std::move(ops);
  return true;
}

}  // namespace oarlock
