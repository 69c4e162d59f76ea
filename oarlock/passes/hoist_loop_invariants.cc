// Takes out of a `while` what every iteration would do alike. State that the
// body leaves unchanged becomes Shared, so that weights are constants in the
// body. What follows from Shared alone moves to the body `setup`.

#include <algorithm>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "oarlock/framework/ir/graph.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {
namespace {

std::vector<std::string> NamesIn(const VariableNameMap& slots) {
  std::vector<std::string> all;
  for (const auto& [slot, names] : slots) {
    all.insert(all.end(), names.begin(), names.end());
  }
  return all;
}

bool AssignsOnce(const Program& body) {
  absl::flat_hash_set<std::string> assigned(body.inputs.begin(),
                                            body.inputs.end());
  if (assigned.size() < body.inputs.size()) return false;
  for (const VarDesc& var : body.main().vars) {
    if (var.value.IsInitialized()) assigned.insert(var.name);
  }
  return std::ranges::all_of(body.main().ops, [&](const OpDesc& op) {
    return std::ranges::all_of(
        NamesIn(op.outputs),
        [&](const std::string& name) { return assigned.insert(name).second; });
  });
}

template <typename T>
T TakeOut(std::vector<T>* list, size_t index) {
  T item = std::move((*list)[index]);
  list->erase(list->begin() + static_cast<ptrdiff_t>(index));
  return item;
}

bool ShareUnchangedState(Rewriter& rewriter, OpDesc* loop, Program* body) {
  std::vector<std::string>& state = loop->inputs["X"];
  const size_t before = state.size();
  for (size_t i = before; i-- > 0 && state.size() > 1;) {
    if (body->outputs[i + 1] != body->inputs[i]) continue;
    rewriter.Forward(TakeOut(&loop->outputs["Out"], i), state[i]);
    loop->inputs["Shared"].push_back(TakeOut(&state, i));
    body->inputs.push_back(TakeOut(&body->inputs, i));
    TakeOut(&body->outputs, i + 1);
  }
  return state.size() < before;
}

// Builds `setup`, and takes from the body what that computes.
class Hoister {
 public:
  Hoister(const Rewriter& rewriter, const OpDesc& loop, Program* body)
      : rewriter_(rewriter), state_(loop.inputs.at("X")), body_(*body) {
    const std::vector<std::string>& shared = loop.inputs.at("Shared");
    for (size_t i = 0; i < shared.size(); ++i) {
      const VarDesc& outer = rewriter.Var(shared[i]);
      const std::string& name = body_.inputs[state_.size() + i];
      const VarDesc type = {name, outer.dtype, outer.dims, outer.lod_level};
      if (outer.value.IsInitialized()) {
        known_.AddParameter(VarDesc::Constant(name, outer.value));
      } else {
        known_.AddInput(type);
      }
      is_constant_[name] = outer.value.IsInitialized();
      setup_.inputs.push_back(name);
    }
    for (const VarDesc& var : body_.main().vars) {
      if (!var.value.IsInitialized() ||
          std::ranges::count(body_.inputs, var.name) > 0) {
        continue;
      }
      known_.AddParameter(var);
      is_constant_[var.name] = true;
      setup_.main().vars.push_back(var);
    }
  }

  // Null if nothing is worth it.
  std::shared_ptr<const Program> Hoist() && {
    std::vector<OpDesc> remaining = body_.main().ops;
    for (OpDesc& op : remaining) {
      if (!AddToSetup(op)) MultiplyAllSteps(&op);
      for (const std::string& name : NamesIn(op.outputs)) {
        producers_[name] = &op;
      }
    }
    // Integers stay, since shape inference in the body may need them. So do
    // constants, which the body folds.
    absl::flat_hash_map<std::string, std::string> passed;
    for (OpDesc& op : remaining) {
      if (IsInvariant(op)) continue;
      for (auto& [slot, names] : op.inputs) {
        for (std::string& name : names) {
          if (!IsWorthPassing(name)) continue;
          const auto [entry, is_new] =
              passed.try_emplace(name, UnusedName(name));
          if (is_new) setup_.outputs.push_back(name);
          name = entry->second;
        }
      }
    }
    if (setup_.outputs.empty()) return nullptr;
    for (const std::string& name : setup_.outputs) {
      body_.inputs.push_back(passed.at(name));
    }
    body_.main().ops = std::move(remaining);
    return std::make_shared<Program>(std::move(setup_));
  }

 private:
  const Tensor& TypeOf(const std::string& name) const {
    return known_.values()[known_.Find(name)].tensor;
  }
  bool IsConstant(const std::string& name) const {
    return is_constant_.contains(name) && is_constant_.at(name);
  }
  bool IsInvariant(const OpDesc& op) const {
    const std::vector<std::string> results = NamesIn(op.outputs);
    return !results.empty() && is_constant_.contains(results[0]);
  }
  bool IsWorthPassing(const std::string& name) const {
    return is_constant_.contains(name) && !IsConstant(name) &&
           std::ranges::count(setup_.inputs, name) == 0 &&
           kFloatTypes.contains(TypeOf(name).dtype());
  }

  std::string UnusedName(std::string name) {
    if (names_.empty()) {
      names_.insert(body_.inputs.begin(), body_.inputs.end());
      for (const VarDesc& var : body_.main().vars) names_.insert(var.name);
      for (const OpDesc& op : body_.main().ops) {
        for (const std::string& result : NamesIn(op.outputs)) {
          names_.insert(result);
        }
      }
    }
    while (!names_.insert(name).second) name += '\'';
    return name;
  }

  bool AddToSetup(const OpDesc& op) {
    const std::vector<std::string> operands = NamesIn(op.inputs);
    if (rewriter_.Info(op.type).schema->is_random || op.outputs.empty() ||
        !std::ranges::all_of(operands, [&](const std::string& name) {
          return is_constant_.contains(name);
        })) {
      return false;
    }
    try {
      known_.AddOp(op);
    } catch (const Error&) {
      return false;  // It is for a run that enters the body to report.
    }
    const bool is_constant = std::ranges::all_of(
        operands, [&](const std::string& name) { return IsConstant(name); });
    for (const std::string& name : NamesIn(op.outputs)) {
      is_constant_[name] = is_constant;
    }
    setup_.main().ops.push_back(op);
    return true;
  }

  // Whether `name` is a 0-D state to which each iteration adds a constant.
  bool IsCounter(const std::string& name) const {
    const auto index = static_cast<size_t>(
        std::ranges::find(body_.inputs, name) - body_.inputs.begin());
    return index < state_.size() && rewriter_.Dims(state_[index]).has_rank() &&
           rewriter_.Dims(state_[index]).empty() &&
           std::ranges::any_of(
               body_.main().ops,
               [&](const OpDesc& op) {
                 return rewriter_.Is(op, {"elementwise_add"}) &&
                        Out(op) == body_.outputs[index + 1] && In(op) == name &&
                        IsConstant(In(op, "Y")) &&
                        TypeOf(In(op, "Y")).dims().empty();
               });
  }

  // A recurrent layer multiplies each step of its input by the same weights.
  // One product of all steps reads those weights once.
  void MultiplyAllSteps(OpDesc* op) {
    // A body's attributes are still as they were written.
    const auto attr = [&](const OpDesc& of, const char* name) {
      return rewriter_.Info(of.type).schema->CheckAttrs(of.attrs).at(name);
    };
    if (!rewriter_.Is(*op, {"matmul_v2"}) || attr(*op, "trans_x") != false ||
        !IsConstant(In(*op, "Y")) || !producers_.contains(In(*op))) {
      return;
    }
    OpDesc step = *producers_.at(In(*op));
    if (!rewriter_.Is(step, {"gather"}) || step.inputs.size() != 2 ||
        attr(step, "keep_index_shape") != true || attr(step, "axis") != 0 ||
        !is_constant_.contains(In(step)) || IsConstant(In(step)) ||
        TypeOf(In(step)).dims().size() < 2 ||
        !kFloatTypes.contains(TypeOf(In(step)).dtype()) ||
        TypeOf(In(*op, "Y")).dims().size() != 2 ||
        !IsCounter(In(step, "Index"))) {
      return;
    }
    OpDesc all = *op;
    all.inputs["X"] = {In(step)};
    all.outputs["Out"] = {UnusedName(Out(*op))};
    if (!AddToSetup(all)) return;
    step.inputs["X"] = {Out(all)};
    step.outputs = op->outputs;
    *op = std::move(step);
  }

  const Rewriter& rewriter_;
  const std::vector<std::string>& state_;
  Program& body_;
  Program setup_;
  // The types of what `setup_` has.
  Graph known_;
  // Has every invariant value.
  absl::flat_hash_map<std::string, bool> is_constant_;
  absl::flat_hash_map<std::string, const OpDesc*> producers_;
  absl::flat_hash_set<std::string> names_;
};

bool HoistLoopInvariants(Program* program, Place /*place*/) {
  Rewriter rewriter(program);
  return rewriter.Run([&](OpDesc& op) {
    if (!rewriter.Is(op, {"while"}) || op.bodies.contains("setup") ||
        !AssignsOnce(*op.bodies.at("body"))) {
      return;
    }
    OpDesc loop = op;
    Program body = *op.bodies.at("body");
    bool has_changed = ShareUnchangedState(rewriter, &loop, &body);
    if (loop.inputs.contains("Shared")) {
      if (auto setup = Hoister(rewriter, loop, &body).Hoist()) {
        loop.bodies["setup"] = std::move(setup);
        has_changed = true;
      }
    }
    if (!has_changed) return;
    loop.bodies["body"] = std::make_shared<Program>(std::move(body));
    rewriter.Replace(&op, std::move(loop));
  });
}

REGISTER_PASS(hoist_loop_invariants, 160, HoistLoopInvariants);

}  // namespace
}  // namespace oarlock
