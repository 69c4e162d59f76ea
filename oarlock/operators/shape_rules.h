// Pieces for InferShape(). Each works on dims that are named or unknown too.

#ifndef OARLOCK_OPERATORS_SHAPE_RULES_H_
#define OARLOCK_OPERATORS_SHAPE_RULES_H_

#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_registry.h"  // IWYU pragma: export

namespace oarlock {

// The shape that both broadcast to, as in NumPy. Throws if there is none.
DDim BroadcastDims(const DDim& a, const DDim& b);

// The dims of input `slot`, as far as they and `expected` tell. Throws unless
// they can be equal; Dim() stands for any size.
DDim MatchInputDim(const InferShapeContext& ctx, std::string_view slot,
                   const DDim& expected);

// Throws unless each tensor in `slot` can have one element, at any rank.
void CheckOneElement(const InferShapeContext& ctx, std::string_view slot);

// The one integer in `slot`, which DecidesShape().
SymbolicInt ReadInt(const InferShapeContext& ctx, std::string_view slot);
// The same, as the size of an axis. Throws if it is negative.
Dim ReadSize(const InferShapeContext& ctx, std::string_view slot);

// The shape that GetInputInts() gives the sizes of. Throws for a negative one.
// Without `sizes`, the rank is unknown.
DDim ShapeOf(const std::optional<std::vector<SymbolicInt>>& sizes);

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_SHAPE_RULES_H_
