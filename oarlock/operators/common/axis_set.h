#ifndef OARLOCK_OPERATORS_COMMON_AXIS_SET_H_
#define OARLOCK_OPERATORS_COMMON_AXIS_SET_H_

#include <bitset>
#include <span>
#include <string_view>
#include <vector>

#include "oarlock/framework/op_context.h"

namespace oarlock {

using AxisSet = std::bitset<kMaxRank>;

// The axes of `dims` that an attribute lists. Throws for one that is not there,
// or is listed twice.
inline AxisSet ReadAxisSet(const OpContext& ctx, std::string_view attribute,
                           const DDim& dims) {
  AxisSet axes;
  for (const int listed : ctx.Attr<std::vector<int>>(attribute)) {
    const int axis = dims.Axis(listed);
    OARLOCK_ENFORCE(!axes[axis],
                    errors::InvalidArgument("attribute '%s' has axis %d twice",
                                            attribute, axis));
    axes.set(axis);
  }
  return axes;
}

// The same for a list, all of whose values are known.
inline AxisSet ToAxisSet(std::span<const SymbolicInt> list, const DDim& dims) {
  AxisSet axes;
  for (const SymbolicInt& listed : list) {
    const int axis = dims.Axis(*listed.value());
    OARLOCK_ENFORCE(!axes[axis],
                    errors::InvalidArgument("axis %d is listed twice", axis));
    axes.set(axis);
  }
  return axes;
}

}  // namespace oarlock

#endif  // OARLOCK_OPERATORS_COMMON_AXIS_SET_H_
