// Operators that cut a part out of a tensor.

#ifndef OARLOCK_PASSES_WINDOWS_H_
#define OARLOCK_PASSES_WINDOWS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/passes/rewriter.h"

namespace oarlock {

// The integers that `op` has as a constant in `slot` or, without that input, in
// `attribute`.
std::optional<std::vector<int64_t>> ConstantInts(
    const Rewriter& rewriter, const OpDesc& op, const std::string& slot,
    const std::string& attribute = "");

// A run of indexes on one axis of `source`.
struct Window {
  std::string source;
  int axis;
  int64_t start;
  int64_t size;
};

// If `name` comes from a slice, a split or a gather of one index. The axis may
// be gone from it, if the size is 1.
std::optional<Window> WindowOf(const Rewriter& rewriter,
                               const std::string& name);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_WINDOWS_H_
