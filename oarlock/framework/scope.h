#ifndef OARLOCK_FRAMEWORK_SCOPE_H_
#define OARLOCK_FRAMEWORK_SCOPE_H_

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "oarlock/framework/tensor.h"

namespace oarlock {

// Tensors by name. What a scope lacks is looked for in its parent, so threads
// can keep their own feeds in children of one shared scope.
class Scope {
 public:
  Scope() = default;
  Scope(std::initializer_list<std::pair<const std::string, Tensor>> vars)
      : vars_(vars) {}

  // An empty child, which must not outlive this scope.
  Scope NewScope() const;

  // This scope's own tensor of that name, added if it is not there.
  Tensor& Var(std::string_view name);
  // Null if neither this scope nor an ancestor has it.
  const Tensor* FindVar(std::string_view name) const;
  // All that FindVar() finds.
  std::vector<std::string> VarNames() const;

 private:
  const Scope* parent_ = nullptr;
  std::map<std::string, Tensor, std::less<>> vars_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_SCOPE_H_
