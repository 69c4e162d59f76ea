#ifndef OARLOCK_PASSES_SENSITIVE_VALUES_H_
#define OARLOCK_PASSES_SENSITIVE_VALUES_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {

// The values whose last bit matters, so that a pass must not compute them in a
// way that rounds differently.
//
// They are those that lead to a step function: a floor, a rounding, a
// comparison or a cast to integers. The way there may go through any operators
// but transcendental functions, and matmuls and convolutions whose weights are
// not hand-made: their own rounding already depends on the processor.
absl::flat_hash_set<std::string> FindSensitiveValues(const Rewriter& rewriter,
                                                     const Program& program);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_SENSITIVE_VALUES_H_
