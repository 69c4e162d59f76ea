#ifndef OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_
#define OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_

#include <deque>
#include <vector>

#include "oarlock/framework/compile/plan.h"

namespace oarlock {

// What one runner has of its own for a plan that threads share: a tensor for
// each value, and each step bound to its tensors. They never move, so a launch
// may keep pointers to them.
class ExecutionFrame {
 public:
  explicit ExecutionFrame(const Plan& plan);
  ExecutionFrame(const ExecutionFrame&) = delete;
  ExecutionFrame& operator=(const ExecutionFrame&) = delete;

  const Plan& plan() const { return plan_; }
  Tensor& tensor(ValueId id) { return tensors_[id]; }
  const Tensor& tensor(ValueId id) const { return tensors_[id]; }
  const OpCall& call(int step) const { return calls_[step]; }
  bool is_fetch(ValueId id) const { return is_fetch_[id]; }

  // Whether `step` need not run: only the shapes of its results are read, and
  // its shape rule has given those.
  bool IsSkipped(const Step& step) const;

  // Gives a result memory of its own, unless it has enough. An error names the
  // step that computes it.
  void Allocate(ValueId id);

 private:
  struct Workspace {
    Place place;
    Tensor memory = {};
  };

  // The scratch memory that all steps on `place` use in turn.
  Tensor& WorkspaceOf(Place place);

  const Plan& plan_;
  std::vector<Tensor> tensors_;
  std::vector<bool> is_fetch_;
  std::vector<OpCall> calls_;
  std::deque<Workspace> workspaces_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_
