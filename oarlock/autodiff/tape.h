#ifndef OARLOCK_AUTODIFF_TAPE_H_
#define OARLOCK_AUTODIFF_TAPE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "oarlock/autodiff/expr_state.h"

namespace oarlock::internal {

// One eager call. Its node's values are `inputs` and then `results`.
struct TapeEntry {
  TapeEntry() = default;
  TapeEntry(const TapeEntry&) = delete;
  TapeEntry& operator=(const TapeEntry&) = delete;
  ~TapeEntry();

  std::shared_ptr<const Node> node;
  std::vector<Expr> inputs;
  // These are not Exprs, which would form an ownership cycle with the entry.
  std::vector<Tensor> results;
  uint64_t made_at = 0;
};

// Whether the calling thread records its calls on the tape.
bool IsRecording();
void SetRecording(bool is_recording);

// Null if no gradient can pass through the call.
std::shared_ptr<TapeEntry> Record(const std::shared_ptr<const Node>& node,
                                  const ExprInputs& inputs,
                                  std::span<const Tensor> results);
Expr ResultOf(const std::shared_ptr<TapeEntry>& entry, int index);

}  // namespace oarlock::internal

#endif  // OARLOCK_AUTODIFF_TAPE_H_
