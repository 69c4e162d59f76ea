#ifndef OARLOCK_FORMATS_PADDLE_FROZEN_H_
#define OARLOCK_FORMATS_PADDLE_FROZEN_H_

#include <set>
#include <string>

#include "oarlock/framework/program.h"

namespace oarlock::formats {

// The parameters that a Paddle file keeps out of training. An export for
// inference may flag them all, which says nothing of any one of them.
class FrozenParameters {
 public:
  void Note(const VarDesc& parameter, bool is_frozen) {
    if (!kFloatTypes.contains(parameter.dtype)) return;
    if (is_frozen) names_.insert(parameter.name);
    is_any_trainable_ |= !is_frozen;
  }

  void Apply(Program* program) const {
    for (VarDesc& var : program->main().vars) {
      var.stop_gradient |= is_any_trainable_ && names_.contains(var.name);
    }
  }

 private:
  std::set<std::string> names_;
  bool is_any_trainable_ = false;
};

}  // namespace oarlock::formats

#endif  // OARLOCK_FORMATS_PADDLE_FROZEN_H_
