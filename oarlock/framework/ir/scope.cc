#include "oarlock/framework/scope.h"

#include <set>

namespace oarlock {

Scope Scope::NewScope() const {
  Scope child;
  child.parent_ = this;
  return child;
}

Tensor& Scope::Var(std::string_view name) {
  const auto var = vars_.find(name);
  return var != vars_.end() ? var->second : vars_[std::string(name)];
}

const Tensor* Scope::FindVar(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    const auto var = scope->vars_.find(name);
    if (var != scope->vars_.end()) return &var->second;
  }
  return nullptr;
}

std::vector<std::string> Scope::VarNames() const {
  std::set<std::string> names;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    for (const auto& [name, tensor] : scope->vars_) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace oarlock
