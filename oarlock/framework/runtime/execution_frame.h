#ifndef OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_
#define OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_

#include <deque>
#include <vector>

#include "absl/container/flat_hash_map.h"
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
  // The same for a fetch, before each run.
  void AllocateFetch(ValueId id);

  // Lets fetch `id` be computed in the memory of `feed`, if that is its earlier
  // value and the kernels allow it.
  void GrowInPlace(ValueId id, ValueId feed);
  // Call it after inferring a step's shapes. It lays out a result that grows in
  // place as its feed is, unless it has outgrown that.
  void MakeRoom(const Step& step);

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
  // From each fetch that grows in place to its feed.
  absl::flat_hash_map<ValueId, ValueId> growing_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_EXECUTION_FRAME_H_
