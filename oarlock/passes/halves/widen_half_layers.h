#ifndef OARLOCK_PASSES_HALVES_WIDEN_HALF_LAYERS_H_
#define OARLOCK_PASSES_HALVES_WIDEN_HALF_LAYERS_H_

#include <string>

#include "absl/container/flat_hash_set.h"
#include "oarlock/passes/rewriter.h"

namespace oarlock {

inline constexpr DataTypeSet kHalfTypes = kTypes<float16, bfloat16>;

// Whether `op` adds a constant so large that a program may do that to round.
bool MayRound(const Rewriter& rewriter, const OpDesc& op);

OpDesc CastOf(const std::string& name, DataType dtype);
// A float32 copy of half `name`: a constant, or a cast before `next`.
std::string AddWidened(Rewriter& rewriter, const OpDesc& next,
                       const std::string& name);

// The pass of this name. It adds to `results` the value that ends each layer,
// which a cast now gives.
bool WidenHalfLayers(Program* program,
                     absl::flat_hash_set<std::string>* results);

}  // namespace oarlock

#endif  // OARLOCK_PASSES_HALVES_WIDEN_HALF_LAYERS_H_
