#ifndef OARLOCK_FRAMEWORK_RUNTIME_STEP_CACHE_H_
#define OARLOCK_FRAMEWORK_RUNTIME_STEP_CACHE_H_

#include <cstdint>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "oarlock/framework/runtime/execution_frame.h"

namespace oarlock {

// The launch of each step, which is prepared again only when something that it
// was prepared from has changed. In a decoder,
//
//   q = matmul_v2(x, w)
//   present = concat(past, k)
//   y = tiled_attention(q, present, v)
//
// a longer `past` reaches the concat and the attention. It reaches neither the
// matmul nor the readers of y, whose dims stay the same.
class StepCache {
 public:
  struct Entry {
    // Empty if the step has no work to do in a run.
    Launch launch = {};
    // Whether only the kernel can size some output.
    bool has_dynamic_shape = false;
    // 0 if it has not been prepared.
    int64_t prepared_at = 0;
  };

  // A value that can change while the dims of the feeds do not, as last seen.
  struct Watched {
    ValueId id;
    // Has memory if the elements matter too, and not only the dims and LoD.
    Tensor seen = {};
    bool decides_shape = false;
  };

  explicit StepCache(ExecutionFrame* frame);

  const Entry& operator[](int step) const { return entries_[step]; }

  // Makes every step stale.
  void Clear();
  // Makes the readers of `id` stale.
  void NoteChanged(ValueId id) { changed_at_[id] = ++clock_; }

  // Starts watching a value that the run has, and compares it.
  Watched& Watch(ValueId id, bool decides_shape);
  // Returns whether it has changed since the last call, and notes that.
  bool Compare(Watched& watched);

  // Prepares the step if it is stale, and returns whether it was. Its results
  // then have no memory yet; see MemoryPlanner.
  bool Refresh(int step);

 private:
  void Prepare(int step, Entry* entry);

  ExecutionFrame& frame_;
  int64_t clock_ = 0;
  std::vector<Entry> entries_;
  std::vector<int64_t> changed_at_;
  absl::node_hash_map<ValueId, Watched> watched_;
};

}  // namespace oarlock

#endif  // OARLOCK_FRAMEWORK_RUNTIME_STEP_CACHE_H_
